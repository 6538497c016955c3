package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"cubby/internal/core"
)

// Status is the reply to a health check.
type Status struct {
	Status string `json:"status" enum:"ok"`
}

// statusHandlers serves the health checks and the metrics.
type statusHandlers struct {
	ready   func() error
	metrics http.Handler
}

func (h statusHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "GET /healthz", id: "getHealth", resource: anyHost, public: true,
		summary: "Say that the server is up",
	}, func(context.Context, core.Key, *none) (*body[Status], error) { return reply(Status{"ok"}, nil) })
	handle(api, route{
		pattern: "GET /readyz", id: "getReadiness", resource: anyHost, public: true,
		summary: "Say whether the browser template is ready; 503 with progress until then",
	}, func(context.Context, core.Key, *none) (*body[Status], error) {
		return reply(Status{"ok"}, h.ready())
	})
	handleRaw(api, route{
		pattern: "GET /metrics", id: "getMetrics", resource: anyHost, admin: true,
		produces: map[string]*huma.MediaType{"text/plain": {Schema: &huma.Schema{Type: "string"}}},
		summary:  "Metrics for Prometheus",
	}, func(w http.ResponseWriter, r *http.Request, _ core.Key, _ *none) error {
		h.metrics.ServeHTTP(w, r)
		return nil
	})
}
