package profile

import (
	"context"
	"log/slog"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/supervisor"
	"cubby/internal/network/egress"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// Config is what a manager works with.
type Config struct {
	Store     *store.Store
	Key       seal.Key
	Egress    *egress.Manager
	Logger    *slog.Logger
	Sandboxes Sandboxes
	Templates Templates
	Network   Network
	Fleet     Fleet
	// Connect is ConnectToChromium, except in tests.
	Connect ConnectFunc
	// Alert is told after each job whether the profile needs a person.
	Alert func(ctx context.Context, p core.Profile, loginRequired bool) error
	// AskForCode is told when a login begins to wait for a one-time code.
	AskForCode func(ctx context.Context, p core.Profile) error
}

// Sandboxes makes and destroys the sandboxes and snapshots of profiles.
type Sandboxes interface {
	// Validate refuses a spec from which no sandbox could be made.
	Validate(spec host.Spec) error
	// CreateFromLogin forks a generation's snapshot, calls Manager.EnsureLoggedIn for the fork, and returns that call's
	// error. If the snapshot has just been collected, the error is store.ErrNotFound.
	CreateFromLogin(ctx context.Context, spec host.Spec, snapshotID string, renewed bool) (core.Sandbox, error)
	// WithLoginSandbox calls work with a new login sandbox, and deletes the sandbox afterwards.
	WithLoginSandbox(ctx context.Context, spec host.LoginSpec, work func(*supervisor.Session) error) error
	// PurgeProfile destroys every sandbox and snapshot that descends from a profile, except its own generations.
	PurgeProfile(ctx context.Context, profile core.Profile, reason string) error
	// Collect removes the snapshots that nothing refers to.
	Collect()
}

// Templates describes the templates that profiles are built on.
type Templates interface {
	// TemplateGeneration returns an id that changes whenever the template is rebuilt.
	TemplateGeneration(ctx context.Context, tenant, name string) (string, error)
	// RequireBrowser refuses a template that does not exist, or that has no resident browser.
	RequireBrowser(ctx context.Context, tenant, name string) error
}

// Network reads and changes what a sandbox may reach.
type Network interface {
	// Policies returns a sandbox's own policy and its profile's.
	Policies(ctx context.Context, tenant, id string) (egress.Policies, error)
	// SetNetwork replaces a sandbox's own policy at once.
	SetNetwork(ctx context.Context, tenant, id string, next core.Network) (core.Network, error)
}

// Fleet keeps two hosts from working on one profile at once.
type Fleet interface {
	Lock(ctx context.Context, name string) (unlock func(), err error)
	TryLock(ctx context.Context, name string) (unlock func(), err error)
	// Draining reports whether this host is giving its work to other hosts.
	Draining() bool
}

// services is the Config, with the helpers that need nothing else. It has no state and no context, so the manager,
// its jobs and its guest checks all share one.
type services struct {
	store      *store.Store
	key        seal.Key
	egress     *egress.Manager
	logger     *slog.Logger
	sandboxes  Sandboxes
	templates  Templates
	policies   Network
	fleet      Fleet
	connect    ConnectFunc
	alert      func(ctx context.Context, p core.Profile, loginRequired bool) error
	askForCode func(ctx context.Context, p core.Profile) error
}

func newServices(config Config) *services {
	return &services{
		store:      config.Store,
		key:        config.Key,
		egress:     config.Egress,
		logger:     config.Logger,
		sandboxes:  config.Sandboxes,
		templates:  config.Templates,
		policies:   config.Network,
		fleet:      config.Fleet,
		connect:    config.Connect,
		alert:      config.Alert,
		askForCode: config.AskForCode,
	}
}
