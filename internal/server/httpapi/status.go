package httpapi

import (
	"context"
	"net/http"
	"os"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/server/hostsetup"
	"cubby/internal/sys/disk"
	"cubby/internal/sys/version"
)

// Status is the reply to a health check.
type Status struct {
	Status string `json:"status" enum:"ok"`
}

func (s *server) addServerRoutes() {
	handle(s, route{
		pattern: "GET /healthz", id: "getHealth", resource: anyHost, public: true,
		summary: "Say that the server is up",
	}, func(context.Context, core.Key, *none) (*body[Status], error) { return reply(Status{"ok"}, nil) })
	handle(s, route{
		pattern: "GET /readyz", id: "getReadiness", resource: anyHost, public: true,
		summary: "Say whether the browser template is ready; 503 with progress until then",
	}, func(context.Context, core.Key, *none) (*body[Status], error) {
		return reply(Status{"ok"}, s.Ready())
	})
	handle(s, route{
		pattern: "GET /v1/host", id: "getHost", resource: anyHost,
		summary: "Describe the host and its isolation",
	}, s.getHost)
	handleRaw(s, route{
		pattern: "GET /metrics", id: "getMetrics", resource: anyHost, admin: true,
		produces: map[string]*huma.MediaType{"text/plain": {Schema: &huma.Schema{Type: "string"}}},
		summary:  "Metrics for Prometheus",
	}, func(w http.ResponseWriter, r *http.Request, _ core.Key, _ *none) error {
		s.Metrics.ServeHTTP(w, r)
		return nil
	})
}

func (s *server) getHost(ctx context.Context, key core.Key, _ *none) (*body[client.Host], error) {
	info, err := s.Templates.DriverInfo(ctx)
	if err != nil {
		return nil, err
	}
	shown := client.Host{
		Name: s.HostName, Version: version.String(), Kernel: machine.HostKernel(),
		Driver: info.Driver, Isolation: string(info.Isolation), IsolationNote: info.Note,
		Capabilities: client.Capabilities(info.Capabilities),
	}
	if !key.Admin {
		return reply(shown, nil)
	}
	setup := hostsetup.Read(os.DirFS("/"))
	setup.VMM, setup.WhyNotFirecracker, shown.Setup = info.VMM, info.WhyNotPreferred, &setup
	place, err := disk.Describe(s.DataDir)
	shown.Storage = &client.Storage{DataDir: s.DataDir, FileSystem: place.FileSystem, Durable: place.Durable, FreeMB: place.Free >> 20}
	return reply(shown, err)
}
