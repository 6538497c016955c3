// Package httpapi serves Cubby's REST API, and an OpenAPI document made from the same Go types.
package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"cubby/client"
	"cubby/internal/host"
	"cubby/internal/host/capacity"
	"cubby/internal/host/template"
	"cubby/internal/network/egress"
	"cubby/internal/profile"
	"cubby/internal/server/auth"
	"cubby/internal/server/idempotency"
	"cubby/internal/server/liveview"
	"cubby/internal/server/recording"
	"cubby/internal/server/webhook"
	"cubby/internal/storage/store"
	"cubby/internal/sys/version"
)

// The most that a JSON body may hold. A command's has room for its stdin.
const (
	maxBody     = 1 << 20
	maxExecBody = 16 << 20
)

// Config is what the API serves.
type Config struct {
	Host      *host.Host
	Profiles  *profile.Manager
	Templates *template.Catalog
	Store     *store.Store
	Ledger    *capacity.Ledger
	Egress    *egress.Manager
	Calls     *idempotency.Journal
	Controls  *liveview.Controls
	Recorder  *recording.Recorder
	Webhooks  *webhook.Sender
	Auth      auth.Service
	Logger    *slog.Logger
	DataDir   string
	HostName  string
	// Fleet and Router are a fleet.Member and a fleet.Router, or a standalone.Fleet and a fleet.NoRouter.
	Fleet  Fleet
	Router Router
	// BucketUse describes this host's use of its bucket. It returns nil for a host that has none.
	BucketUse func(context.Context) (*client.BucketUse, error)
	// Ready returns why the server is not ready, or nil.
	Ready   func() error
	Metrics http.Handler
	// Observe is told of each finished request.
	Observe func(route string, status int, elapsed time.Duration)
}

type server struct {
	Config
	// mux has the API, and front the pages and what only they use.
	mux, front *http.ServeMux
	huma       huma.API
	budgets    budgets
	// routes has the declared routes by their patterns, and matcher has the same patterns.
	routes  map[string]route
	matcher *http.ServeMux
}

// New returns the API's handler.
func New(config Config) http.Handler {
	s := &server{
		Config: config, mux: http.NewServeMux(), front: http.NewServeMux(), budgets: budgets{held: map[string]int{}},
		routes: map[string]route{}, matcher: http.NewServeMux(),
	}
	spec := huma.DefaultConfig("Cubby", version.String())
	spec.Info.Description = "A disposable microVM for each browser-agent task."
	// No links in replies, and no page that loads scripts from elsewhere.
	spec.CreateHooks, spec.DocsPath, spec.SchemasPath = nil, "", ""
	spec.RejectUnknownQueryParameters = true
	spec.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}}
	spec.Security = []map[string][]string{{"key": {}}}
	spec.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[client.Proxy](), reflect.TypeFor[proxyInEitherForm]())
	spec.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[createBody](), reflect.TypeFor[client.CreateRequest]())
	s.huma = humago.New(s.mux, spec)

	s.addServerRoutes()
	s.addHostRoutes()
	s.addSandboxRoutes()
	s.addLifecycleRoutes()
	s.addEgressRoutes()
	s.addSecretRoutes()
	s.addProfileRoutes()
	s.addCookieRoutes()
	s.addSnapshotRoutes()
	s.addForkRoutes()
	s.addVolumeRoutes()
	s.addCommandRoutes()
	s.addTerminalRoute()
	s.addFileRoutes()
	s.addBrowserRoutes()
	s.addDownloadRoutes()
	s.addCDPRoutes()
	s.addPortRoutes()
	s.addLiveRoutes()
	s.addInteractiveRoutes()
	s.addRecordingRoutes()
	s.addWebhookRoutes()
	s.addSessionRoutes()
	s.addFrontRoutes()
	s.addTemplateRoutes()
	s.addAccountRoutes()
	s.addPandaStackRoutes()
	s.addCallRoutes() // last, since it adds to every POST
	s.documentFailures()
	return s
}

// body is a JSON request or reply.
type body[T any] struct{ Body T }

// none is no input, or no reply.
type none struct{}

func reply[T any](value T, err error) (*body[T], error) {
	if err != nil {
		return nil, err
	}
	return &body[T]{value}, nil
}

// convertAll never returns nil, which would be null in JSON.
func convertAll[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func schemaOf[T any](s *server) *huma.Schema {
	return s.huma.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

func jsonOf[T any](s *server) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{"application/json": {Schema: schemaOf[T](s)}}
}

var rawBytes = map[string]*huma.MediaType{"application/octet-stream": {Schema: &huma.Schema{Type: "string", Format: "binary"}}}
