// Package httpapi serves Cubby's REST API, and an OpenAPI document made from the same Go types.
package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host"
	"cubby/internal/host/capacity"
	"cubby/internal/host/template"
	"cubby/internal/network/egress"
	"cubby/internal/profile"
	"cubby/internal/server/console"
	"cubby/internal/server/idempotency"
	"cubby/internal/server/liveview"
	"cubby/internal/server/recording"
	"cubby/internal/server/webhook"
	"cubby/internal/storage/chunkstore"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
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
	Key       seal.Key
	Logger    *slog.Logger
	DataDir   string
	HostName  string
	// Fleet is nil for a host that is by itself.
	Fleet *fleet.Member
	Needs fleet.Needs
	// Bucket is nil for a host that has none.
	Bucket *chunkstore.Store
	// ConsoleNames are those under which a browser may sign in.
	ConsoleNames console.Names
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
	links      links
	// signing is the key of the tokens in URLs.
	signing []byte
	// These have the patterns of the routes that do so.
	streamsBody, writesOwnReply map[string]bool
}

// New returns the API's handler.
func New(config Config) http.Handler {
	s := &server{
		Config: config, mux: http.NewServeMux(), front: http.NewServeMux(), budgets: budgets{held: map[string]int{}}, links: links{open: map[*link]bool{}},
		signing: config.Key.Derive("url tokens"), streamsBody: map[string]bool{}, writesOwnReply: map[string]bool{},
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

	s.answerPeers()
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

// route describes an operation.
type route struct {
	// pattern is a method and a path.
	pattern, id, summary string
	status               int
	admin                bool
	// keyOnly keeps a sign-in to the console from making a credential that would outlast it.
	keyOnly bool
	maxBody int64
	// consumes and produces document a body that is not plain JSON.
	consumes, produces map[string]*huma.MediaType
}

func (r route) operation() huma.Operation {
	method, path, _ := strings.Cut(r.pattern, " ")
	op := huma.Operation{
		OperationID: r.id, Method: method, Path: path, Summary: r.summary, DefaultStatus: r.status,
		MaxBodyBytes: max(r.maxBody, maxBody),
		// Bodies have an idle limit instead; see patientBody.
		BodyReadTimeout: -1,
	}
	if r.admin {
		op.Description = "Needs an admin key."
	}
	if public[path] {
		op.Security = []map[string][]string{{}}
	}
	if r.produces != nil {
		op.Responses = map[string]*huma.Response{strconv.Itoa(max(r.status, http.StatusOK)): {Description: r.summary, Content: r.produces}}
	}
	return op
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

// handle adds a route. The handler gets the caller's key, and must keep to its tenant.
func handle[In, Out any](s *server, r route, handler func(context.Context, core.Key, *In) (*Out, error)) {
	huma.Register(s.huma, r.operation(), func(ctx context.Context, input *In) (*Out, error) {
		key := exchangeOf(ctx).key
		if r.admin && !key.Admin {
			return nil, s.present(ctx, core.Errorf(core.CodeForbidden, "this needs an admin key"))
		}
		if r.keyOnly && exchangeOf(ctx).session != "" {
			return nil, s.present(ctx, core.Errorf(core.CodeForbidden, "this needs the API key itself, and not a sign-in to the console"))
		}
		output, err := handler(ctx, key, input)
		if err != nil {
			return nil, s.present(ctx, err)
		}
		return output, nil
	})
}

// handleRaw adds a route whose handler writes its own reply. An error that it
// returns after the reply has begun cuts the connection, so that a part cannot pass for the whole.
func handleRaw[In any](s *server, r route, handler func(http.ResponseWriter, *http.Request, core.Key, *In) error) {
	s.streamsBody[r.pattern], s.writesOwnReply[r.pattern] = r.consumes != nil, true
	handle(s, r, func(_ context.Context, key core.Key, input *In) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			request, writer := humago.Unwrap(ctx)
			if body := exchangeOf(request.Context()).body; body != nil && r.consumes != nil {
				body.account = nil // it is streamed, not held
			}
			if err := handler(writer, request, key, input); err != nil {
				if exchangeOf(request.Context()).status != 0 {
					panic(http.ErrAbortHandler)
				}
				s.writeError(writer, request, err)
			}
		}}, nil
	})
	// Declared only now, or huma would read the body itself.
	_, path, _ := strings.Cut(r.pattern, " ")
	item := s.huma.OpenAPI().Paths[path]
	for _, op := range []*huma.Operation{item.Post, item.Put} {
		if r.consumes != nil && op != nil && op.OperationID == r.id {
			op.RequestBody = &huma.RequestBody{Required: true, Content: r.consumes}
		}
	}
}

func schemaOf[T any](s *server) *huma.Schema {
	return s.huma.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

func jsonOf[T any](s *server) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{"application/json": {Schema: schemaOf[T](s)}}
}

var rawBytes = map[string]*huma.MediaType{"application/octet-stream": {Schema: &huma.Schema{Type: "string", Format: "binary"}}}
