// Package profile keeps logins alive: it logs in, checks before a sandbox is handed over, renews, and revokes.
//
// A profile has a few generations, each a snapshot with the cookies and storage that went into it.
// All that adds or drops one goes through Manager.work, one job at a time for each profile.
// What a task's guest says is never believed beyond that guest: a clean sandbox confirms it.
package profile

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/network/egress"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// turnLimit is how long a sandbox of an exclusive profile waits for the one that is running.
const turnLimit = 15 * time.Minute

// Config is what a manager works with, beside its host.
type Config struct {
	Store  *store.Store
	Key    seal.Key
	Egress *egress.Manager
	Logger *slog.Logger
	Fleet  Fleet
	// Alert is told after each job whether the profile needs a person.
	Alert func(ctx context.Context, p core.Profile, loginRequired bool) error
	// AskForCode is told when a login begins to wait for a one-time code.
	AskForCode func(ctx context.Context, p core.Profile) error
}

// Fleet keeps two hosts from working on one profile at once.
type Fleet interface {
	Lock(ctx context.Context, name string) (unlock func(), err error)
	TryLock(ctx context.Context, name string) (unlock func(), err error)
	Draining() bool
}

// Manager is safe for concurrent use.
type Manager struct {
	Config
	host   *host.Host
	ctx    context.Context
	stop   context.CancelCauseFunc
	jobs   sync.WaitGroup
	homing sync.Mutex
	// startedAt bounds the checks that are trusted: the last server may have died before it had saved a rotated token.
	startedAt time.Time
	// errands bounds the sandboxes that log in, which no quota does. One tenant may have half of it.
	errands chan struct{}

	mu      sync.Mutex
	desks   map[string]*desk
	tenants map[string]chan struct{}
	busy    int
	// interactive has the logins by hand, by id.
	interactive map[string]*Interactive
}

// desk is what is known of a profile only in memory.
type desk struct {
	// Each of these has room for one. Whoever needs both takes turn first.
	turn, working chan struct{}
	// interrupt ends the job in progress. The manager's lock guards it.
	interrupt context.CancelCauseFunc

	// These are the job's. failure lets all who waited for one login share its outcome.
	failure  error
	failedAt time.Time
	lastCode string
	// renewals are the times of the latest logins that a task has caused.
	renewals []time.Time
}

// New returns a manager that does nothing until it is given to a host.
func New(h *host.Host, config Config) *Manager {
	m := &Manager{Config: config, host: h, desks: map[string]*desk{}, tenants: map[string]chan struct{}{}, errands: make(chan struct{}, max(8, 2*runtime.NumCPU()))}
	m.interactive, m.startedAt = map[string]*Interactive{}, now()
	m.ctx, m.stop = context.WithCancelCause(context.Background())
	return m
}

// Close ends the jobs in progress, and must come before the host's.
func (m *Manager) Close() {
	m.mu.Lock()
	m.stop(core.ErrStopping)
	m.mu.Unlock()
	m.jobs.Wait()
}

// Busy reports whether a job is in progress.
func (m *Manager) Busy() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.busy > 0
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

func (m *Manager) deskOf(id string) *desk {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.desks[id] == nil {
		m.desks[id] = &desk{turn: make(chan struct{}, 1), working: make(chan struct{}, 1)}
	}
	return m.desks[id]
}

func (m *Manager) errandsOf(tenant string) chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tenants[tenant] == nil {
		m.tenants[tenant] = make(chan struct{}, cap(m.errands)/2)
	}
	return m.tenants[tenant]
}

func take(ctx context.Context, slots chan struct{}) (release func(), err error) {
	select {
	case slots <- struct{}{}:
		return sync.OnceFunc(func() { <-slots }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// LockProfile implements host.Logins.
func (m *Manager) LockProfile(ctx context.Context, binding core.Binding) (release func(), err error) {
	p, err := m.bound(ctx, binding)
	if err == nil && p.Pinned() {
		err = m.requireHome(ctx, p)
	}
	if err != nil || !p.Exclusive {
		return func() {}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, turnLimit, core.Errorf(core.CodeProfileBusy,
		"profile %s is exclusive, and other sandboxes have had it for %v; delete or hibernate the one that is running", p.Name, turnLimit))
	defer cancel()
	return take(ctx, m.deskOf(p.ID).turn)
}

// requireHome makes this host the one that has a profile in its memory, unless another is.
func (m *Manager) requireHome(ctx context.Context, p core.Profile) error {
	if p.Host == m.Store.HostName() {
		return nil
	}
	m.homing.Lock()
	defer m.homing.Unlock()
	p, err := m.Store.ProfileByID(ctx, p.ID)
	if err == nil && p.Host == "" {
		// First, since guests can use its jars as soon as it is here.
		var logins []core.Login
		logins, err = m.Store.Logins(ctx, p.ID)
		for _, login := range logins {
			m.Egress.ForgetJar(login.JarID)
			// Its last host may have died before it had saved a rotated token.
			if err == nil && login.JarID != "" {
				err = m.Store.DistrustCheck(ctx, login.ID)
			}
		}
		if err == nil {
			p.Host, err = m.Store.PinProfile(ctx, p.ID)
		}
	}
	if err == nil && p.Host != m.Store.HostName() {
		return core.Errorf(core.CodeNotReady, "profile %s has just gone to host %s; try again", p.Name, p.Host)
	}
	return err
}

func notFound(name string, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return core.Errorf(core.CodeProfileNotFound, "there is no profile %.80q; see yours with: cubby profile list", name)
	}
	return err
}

func (m *Manager) named(ctx context.Context, tenant, name string) (core.Profile, error) {
	p, err := m.Store.Profile(ctx, tenant, name)
	return p, notFound(name, err)
}

func (m *Manager) bound(ctx context.Context, binding core.Binding) (core.Profile, error) {
	p, err := m.Store.ProfileByID(ctx, binding.ProfileID)
	return p, notFound(binding.Profile, err)
}

// currentLogin returns one with no ID if there is none.
func (m *Manager) currentLogin(ctx context.Context, p core.Profile) (core.Login, error) {
	login, err := m.Store.CurrentLogin(ctx, p.ID)
	if errors.Is(err, store.ErrNotFound) {
		return core.Login{}, nil
	}
	return login, err
}
