package httpapi

import (
	"context"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/sys/version"
)

// route describes an operation.
type route struct {
	// pattern is a method and a path.
	pattern, id, summary string
	// resource decides which host of a fleet serves the route, and whether that wakes a sandbox.
	resource resource
	status   int

	// public routes need no credential.
	public bool
	admin  bool
	// keyOnly keeps a sign-in to the console from making a credential that would outlast the sign-in.
	keyOnly    bool
	queryToken queryToken

	maxBody int64
	// consumes and produces document a body that is not plain JSON. A body that consumes describes is streamed.
	consumes, produces map[string]*huma.MediaType
	// writesOwnReply is set by handleRaw.
	writesOwnReply bool
}

// routeTable has the API's routes, and the OpenAPI document that describes them.
type routeTable struct {
	mux  *http.ServeMux
	huma huma.API
	// routes has the declared routes by their patterns, and matcher has the same patterns.
	routes  map[string]route
	matcher *http.ServeMux
	errors  errorPresenter
}

func newRouteTable(presenter errorPresenter) *routeTable {
	spec := huma.DefaultConfig("Cubby", version.String())
	spec.Info.Description = "A disposable microVM for each browser-agent task."
	// No links in replies, and no page that loads scripts from elsewhere.
	spec.CreateHooks, spec.DocsPath, spec.SchemasPath = nil, "", ""
	spec.RejectUnknownQueryParameters = true
	spec.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}}
	spec.Security = []map[string][]string{{"key": {}}}
	spec.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[client.Proxy](), reflect.TypeFor[proxyInEitherForm]())
	spec.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[createBody](), reflect.TypeFor[client.CreateRequest]())
	mux := http.NewServeMux()
	return &routeTable{
		mux: mux, huma: humago.New(mux, spec), routes: map[string]route{}, matcher: http.NewServeMux(), errors: presenter,
	}
}

func (r route) operation() huma.Operation {
	method, path, _ := strings.Cut(r.pattern, " ")
	op := huma.Operation{
		OperationID: r.id, Method: method, Path: path, Summary: r.summary, DefaultStatus: r.status,
		MaxBodyBytes: max(r.maxBody, maxBody),
		// Bodies have an idle limit instead; see requestBody.
		BodyReadTimeout: -1,
	}
	if r.admin {
		op.Description = "Needs an admin key."
	}
	if r.public {
		op.Security = []map[string][]string{{}}
	}
	if r.produces != nil {
		status := strconv.Itoa(max(r.status, http.StatusOK))
		op.Responses = map[string]*huma.Response{status: {Description: r.summary, Content: r.produces}}
	}
	return op
}

// declare enters a route in the table. It panics if the route does not say which host is to serve it.
func (api *routeTable) declare(r route) {
	if r.resource.target == nil {
		panic("the route " + r.pattern + " has no resource")
	}
	api.routes[r.pattern] = r
	api.matcher.HandleFunc(r.pattern, func(http.ResponseWriter, *http.Request) {})
}

// match returns a request's route, and sets the request's path values. The pattern is empty if nothing matches.
func (api *routeTable) match(r *http.Request) route {
	_, pattern := api.mux.Handler(r)
	declared, found := api.routes[pattern]
	if !found {
		// The OpenAPI document and the refusals of PandaStack's other services have no declaration.
		return route{pattern: pattern, resource: anyHost}
	}
	// A ServeMux sets the path values only when it serves. The matcher's handlers do nothing.
	api.matcher.ServeHTTP(&bufferedReply{header: http.Header{}}, r)
	return declared
}

// isPublic reports whether a path needs no credential, whatever the method.
func (api *routeTable) isPublic(path string) bool { return api.routes["GET "+path].public }

// handle adds a route. The handler gets the caller's key, and must keep to its tenant.
func handle[In, Out any](api *routeTable, r route, handler func(context.Context, core.Key, *In) (*Out, error)) {
	api.declare(r)
	huma.Register(api.huma, r.operation(), func(ctx context.Context, input *In) (*Out, error) {
		key := exchangeOf(ctx).key
		if r.admin && !key.Admin {
			return nil, api.errors.present(ctx, core.Errorf(core.CodeForbidden, "this needs an admin key"))
		}
		if r.keyOnly && exchangeOf(ctx).session != nil {
			return nil, api.errors.present(ctx, core.Errorf(core.CodeForbidden,
				"this needs the API key itself, and not a sign-in to the console"))
		}
		output, err := handler(ctx, key, input)
		if err != nil {
			return nil, api.errors.present(ctx, err)
		}
		return output, nil
	})
}

// handleRaw adds a route whose handler writes its own reply. An error that it
// returns after the reply has begun cuts the connection, so that a part cannot pass for the whole.
func handleRaw[In any](
	api *routeTable, r route, handler func(http.ResponseWriter, *http.Request, core.Key, *In) error,
) {
	r.writesOwnReply = true
	handle(api, r, func(_ context.Context, key core.Key, input *In) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			request, writer := humago.Unwrap(ctx)
			if body := exchangeOf(request.Context()).body; body != nil && r.consumes != nil {
				body.account = nil // the body is streamed, not held
			}
			if err := handler(writer, request, key, input); err != nil {
				if exchangeOf(request.Context()).status != 0 {
					panic(http.ErrAbortHandler)
				}
				api.errors.writeError(writer, request, err)
			}
		}}, nil
	})
	// Declared only now, or huma would read the body itself.
	_, path, _ := strings.Cut(r.pattern, " ")
	item := api.huma.OpenAPI().Paths[path]
	for _, op := range []*huma.Operation{item.Post, item.Put} {
		if r.consumes != nil && op != nil && op.OperationID == r.id {
			op.RequestBody = &huma.RequestBody{Required: true, Content: r.consumes}
		}
	}
}
