// Package httpapi serves Cubby's REST API, and an OpenAPI document made from the same Go types.
package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"cubby/client"
	"cubby/internal/browser/drive"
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

// New returns the API's handler.
func New(c Config) http.Handler {
	presenter := errorPresenter{logger: c.Logger, ledger: c.Ledger}
	api := newRouteTable(presenter)
	conns := connector{
		records: c.Host.Records, connections: c.Auth.Connections, sandboxes: c.Host.Sandboxes, keys: c.Auth.Keys,
		tokens: c.Auth.Tokens,
	}
	addSandboxRoutes(api, c, conns)
	addTenantRoutes(api, c)
	addServerRoutes(api, c)
	live := liveHandlers{
		records: c.Host.Records, tokens: c.Auth.Tokens, sandboxes: c.Host.Sandboxes,
		connections: c.Auth.Connections, router: c.Router, host: c.Host, controls: c.Controls, profiles: c.Profiles,
		errors: presenter,
	}
	live.addRoutes(api)
	approvalHandlers{
		approvals: c.Egress.Writes.Approvals, fleet: c.Fleet, records: c.Host.Records, network: c.Host.Network,
		profiles: c.Profiles, live: live,
	}.addRoutes(api)
	sessions := sessionHandlers{sessions: c.Auth.Sessions}
	sessions.addRoutes(api)
	refusePandaStackServices(api)

	// These add to the operations that exist, so they come last.
	documentIdempotencyKey(api)
	documentFailures(api)

	proxy := portProxy{router: c.Router, tokens: c.Auth.Tokens, keys: c.Auth.Keys, connector: conns}
	return &server{
		routeTable: api, front: newFront(sessions, live, presenter), budgets: budgets{held: map[string]int{}},
		observe: c.Observe, logger: c.Logger, router: c.Router, connections: c.Auth.Connections, calls: c.Calls,
		tokens: c.Auth.Tokens, keys: c.Auth.Keys, sessions: c.Auth.Sessions, proxy: proxy, records: c.Host.Records,
	}
}

// addSandboxRoutes adds the routes that create a sandbox or work on one.
func addSandboxRoutes(api *routeTable, c Config, conns connector) {
	views := sandboxViews{
		fleet: c.Fleet, tokens: c.Auth.Tokens, controls: c.Controls, recorder: c.Recorder,
		sandboxes: c.Host.Sandboxes, records: c.Host.Records,
	}
	creator := sandboxCreator{
		fleet: c.Fleet, templates: c.Templates, profiles: c.Profiles, host: c.Host, recorder: c.Recorder,
	}
	sandboxHandlers{
		records: c.Host.Records, host: c.Host, recorder: c.Recorder, views: views, creator: creator,
		errors: api.errors,
	}.addRoutes(api)
	lifecycleHandlers{sandboxes: c.Host.Sandboxes, fleet: c.Fleet, host: c.Host, views: views}.addRoutes(api)
	forkHandlers{fleet: c.Fleet, host: c.Host, creator: creator, views: views, errors: api.errors}.addRoutes(api)
	egressHandlers{network: c.Host.Network, views: views}.addRoutes(api)
	writeHandlers{records: c.Host.Records, egress: c.Egress}.addRoutes(api)
	cookieHandlers{
		records: c.Host.Records, network: c.Host.Network, sandboxes: c.Host.Sandboxes, profiles: c.Profiles,
	}.addRoutes(api)
	commandHandlers{recorder: c.Recorder, sandboxes: c.Host.Sandboxes, errors: api.errors}.addRoutes(api)
	logHandlers{sandboxes: c.Host.Sandboxes, errors: api.errors}.addRoutes(api)
	fileHandlers{sandboxes: c.Host.Sandboxes, ledger: c.Ledger}.addRoutes(api)
	browserHandlers{
		sandboxes: c.Host.Sandboxes, controls: c.Controls, records: c.Host.Records, store: c.Store,
		profiles: c.Profiles, turns: &drive.Turns{}, network: c.Host.Network, writes: c.Egress.Writes,
	}.addRoutes(api)
	cdpHandlers{
		records: c.Host.Records, host: c.Host, tokens: c.Auth.Tokens, creator: creator, connector: conns,
		errors: api.errors, views: views,
	}.addRoutes(api)
	portHandlers{
		sandboxes: c.Host.Sandboxes, records: c.Host.Records, tokens: c.Auth.Tokens, connector: conns,
		errors: api.errors,
	}.addRoutes(api)
}

// addTenantRoutes adds the routes of what a tenant keeps apart from its sandboxes.
func addTenantRoutes(api *routeTable, c Config) {
	secretHandlers{egress: c.Egress, store: c.Store}.addRoutes(api)
	profileHandlers{profiles: c.Profiles, sandboxes: c.Host.Sandboxes}.addRoutes(api)
	interactiveHandlers{tokens: c.Auth.Tokens, profiles: c.Profiles}.addRoutes(api)
	snapshotHandlers{sandboxes: c.Host.Sandboxes, snapshots: c.Host.Snapshots}.addRoutes(api)
	volumeHandlers{volumes: c.Host.Volumes, host: c.Host}.addRoutes(api)
	recordingHandlers{fleet: c.Fleet, recorder: c.Recorder, records: c.Host.Records}.addRoutes(api)
	templateHandlers{
		fleet: c.Fleet, templates: c.Templates, errors: api.errors, schemas: api.huma.OpenAPI().Components.Schemas,
		store: c.Store,
	}.addRoutes(api)
	webhookHandlers{webhooks: c.Webhooks}.addRoutes(api)
	persistedHandlers{profiles: c.Profiles, host: c.Host, recorder: c.Recorder}.addRoutes(api)
	callHandlers{calls: c.Calls, host: c.Host}.addRoutes(api)
}

// addServerRoutes adds the routes about the server itself, its hosts and its accounts.
func addServerRoutes(api *routeTable, c Config) {
	statusHandlers{ready: c.Ready, metrics: c.Metrics}.addRoutes(api)
	hostHandlers{
		fleet: c.Fleet, hostName: c.HostName, store: c.Store, sandboxes: c.Host.Sandboxes, ledger: c.Ledger,
		pool: c.Host.Pool, bucketUse: c.BucketUse, templates: c.Templates, dataDir: c.DataDir,
	}.addRoutes(api)
	accountHandlers{keys: c.Auth.Keys, store: c.Store, egress: c.Egress}.addRoutes(api)
}
