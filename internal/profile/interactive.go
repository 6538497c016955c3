package profile

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/supervisor"
)

const (
	defaultInteractiveTimeout = 15 * time.Minute
	// maxInteractive bounds a tenant's logins by hand at one time, since no quota counts their sandboxes.
	maxInteractive = 8
	// outcomeRetention is how long one that has ended can still be asked about.
	outcomeRetention = time.Hour
)

// InteractiveStatus is how far a login by hand has come. Clients see it, so a name never changes.
type InteractiveStatus string

// The statuses. The last two are final.
const (
	Waiting  InteractiveStatus = "waiting"
	Checking InteractiveStatus = "checking"
	Done     InteractiveStatus = "done"
	Failed   InteractiveStatus = "failed"
)

// Progress is a login by hand as it is now.
type Progress struct {
	Status InteractiveStatus `json:"status"`
	// Message says why it has failed, or why its latest check has.
	Message    string `json:"message,omitempty"`
	Generation int    `json:"-"`
}

// Ended reports whether the status is final.
func (p Progress) Ended() bool { return p.Status == Done || p.Status == Failed }

// Interactive is a login by hand. It lives only in memory, and is safe for concurrent use.
type Interactive struct {
	ID string
	core.Binding
	Tenant    string
	ExpiresAt time.Time

	end context.CancelCauseFunc
	// sandboxID is set before started closes. No caller of the API learns it, or a command could read what is typed.
	sandboxID string
	started   chan struct{}
	finish    chan struct{}
	touched   atomic.Bool

	mu       sync.Mutex
	progress Progress
	changed  chan struct{}
}

// SandboxID names the sandbox that the person is to see.
func (l *Interactive) SandboxID() string { return l.sandboxID }

// Progress also returns a channel that closes when that has changed.
func (l *Interactive) Progress() (Progress, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.progress, l.changed
}

func (l *Interactive) explain(err error) string {
	if l.sandboxID == "" {
		return core.Explain(err)
	}
	return strings.ReplaceAll(core.Explain(err), l.sandboxID, l.ID)
}

func (l *Interactive) hasEnded() bool {
	progress, _ := l.Progress()
	return progress.Ended()
}

func (l *Interactive) report(progress Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.progress.Ended() {
		close(l.changed)
		l.progress, l.changed = progress, make(chan struct{})
	}
}

// Await returns when it has ended, or ctx has.
func (l *Interactive) Await(ctx context.Context) Progress {
	for {
		progress, changed := l.Progress()
		if progress.Ended() || ctx.Err() != nil {
			return progress
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Cancel ends it, and keeps nothing.
func (l *Interactive) Cancel() {
	l.end(core.Errorf(core.CodeConflict, "the login was cancelled"))
}

// Touch notes that the person has done something.
func (l *Interactive) Touch() { l.touched.Store(true) }

// Finish is the person's word that they are logged in.
func (l *Interactive) Finish() {
	select {
	case l.finish <- struct{}{}:
	default:
	}
}

// InteractiveRequest says how a login by hand begins.
type InteractiveRequest struct {
	// URL is the first page. Without it, that is the profile's own.
	URL     string
	Timeout time.Duration
	// Passkey keeps the login from ending by itself before the person has enrolled one.
	Passkey bool
}

// takesPasskeys reports whether a profile's logins could use a passkey, and keep it from its forks.
func takesPasskeys(p core.Profile) bool { return p.Method != core.ByScript && !p.KeepMachine }

// BeginInteractive opens a profile's site for a person to log in to, or returns the login that is open already.
func (m *Manager) BeginInteractive(ctx context.Context, tenant, name string, request InteractiveRequest) (*Interactive, error) {
	p, err := m.named(ctx, tenant, name)
	if err == nil && request.Passkey && !takesPasskeys(p) {
		err = invalid("a profile with --script or --keep-machine cannot keep a passkey")
	}
	if err == nil {
		request.URL, err = m.firstPage(ctx, p, request.URL)
	}
	if err == nil {
		err = m.requireHome(ctx, p) // so that a second call, and a revoke, find it
	}
	if err == nil && p.Revoked {
		err = m.work(ctx, p.Binding(), time.Now(), (*job).finishRevoking)
	}
	if err != nil {
		return nil, err
	}
	l, failed, err := m.openInteractive(p, request)
	if err != nil {
		return nil, err
	}
	select {
	case <-l.started:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if progress, _ := l.Progress(); progress.Status == Failed && failed != nil {
		return nil, <-failed
	}
	return l, nil
}

func (m *Manager) firstPage(ctx context.Context, p core.Profile, given string) (string, error) {
	given, err := cleanURL("url", given, "")
	recipe, recipeErr := m.recipeOf(p)
	current, loginErr := m.currentLogin(ctx, p)
	if recipe.Form != nil {
		given = cmp.Or(given, recipe.Form.URL)
	}
	if given = cmp.Or(given, p.StartURL, p.Check.URL, current.LandedURL, onlyAllowedPage(p.Network)); err == nil && given == "" {
		err = invalid("profile %s has no page to begin at; give it a --start-url, or give this login a --url", p.Name)
	}
	return given, cmp.Or(err, recipeErr, loginErr)
}

// openInteractive returns no channel for a login that was open already.
func (m *Manager) openInteractive(p core.Profile, request InteractiveRequest) (l *Interactive, failed <-chan error, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return nil, nil, core.ErrStopping
	}
	open := 0
	for _, other := range m.interactive {
		if other.Tenant == p.Tenant && !other.hasEnded() {
			if open++; other.ProfileID == p.ID {
				return other, nil, nil
			}
		}
	}
	if open >= maxInteractive {
		return nil, nil, core.Errorf(core.CodeQuotaExceeded, "%d logins by hand are open, which is the limit; finish or cancel one", open)
	}
	ctx, cancel := context.WithCancelCause(m.ctx)
	l = &Interactive{
		ID: core.NewID("il"), Binding: p.Binding(), Tenant: p.Tenant, ExpiresAt: now().Add(cmp.Or(request.Timeout, defaultInteractiveTimeout)),
		end: cancel, started: make(chan struct{}), finish: make(chan struct{}, 1), progress: Progress{Status: Waiting}, changed: make(chan struct{}),
	}
	m.interactive[l.ID] = l
	outcome := make(chan error, 1)
	m.jobs.Go(func() {
		defer cancel(nil)
		// Other hosts find it by this. If that fails, the database is down, and the login fails too.
		unclaim, err := m.Fleet.TryLock(ctx, l.ID)
		if err != nil {
			unclaim = func() {}
		}
		outcome <- m.attend(ctx, l, p, request)
		time.AfterFunc(outcomeRetention, func() {
			unclaim()
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.interactive, l.ID)
		})
	})
	return l, outcome, nil
}

func (m *Manager) attend(ctx context.Context, l *Interactive, p core.Profile, request InteractiveRequest) error {
	start := sync.OnceFunc(func() { close(l.started) })
	defer start()
	// A person steers it, through whatever provider the site has. What a fenced profile's forks reach is learnt from the start page.
	spec := host.LoginSpec{Profile: p, Network: core.Network{Open: p.IsFenced()}}
	err := m.host.WithLoginSandbox(ctx, spec, func(e *supervisor.Session) error {
		l.sandboxID = e.ID
		return (&attendance{Manager: m, login: l, errand: e, request: request}).run(p, start)
	})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		m.report(ctx, err)
		l.report(Progress{Status: Failed, Message: l.explain(err)})
	}
	return err
}

// Interactive returns one of a tenant's logins by hand.
func (m *Manager) Interactive(tenant, id string) (*Interactive, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.interactive[id]; l != nil && l.Tenant == tenant {
		return l, nil
	}
	return nil, core.Errorf(core.CodeNotFound, "there is no login by hand %.80q; one is forgotten an hour after its end, and when the server stops", id)
}
