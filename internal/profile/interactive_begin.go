package profile

import (
	"cmp"
	"context"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/supervisor"
	"cubby/internal/sys/syncx"
)

const (
	defaultInteractiveTimeout = 15 * time.Minute
	// maxInteractive bounds a tenant's open interactive logins, because no quota counts their sandboxes.
	maxInteractive = 8
	// outcomeRetention is how long the outcome of an interactive login can be asked for after its end.
	outcomeRetention = time.Hour
)

// InteractiveRequest says how an interactive login begins.
type InteractiveRequest struct {
	// URL is the first page. The default is the profile's form, or else its own page.
	URL     string
	Timeout time.Duration
	// Passkey keeps the login from ending by itself before the person has enrolled a passkey.
	Passkey bool
}

// BeginInteractive opens a profile's site for a person to log in to, or returns the login that is open already.
func (m *Manager) BeginInteractive(
	ctx context.Context, tenant, name string, request InteractiveRequest,
) (*Interactive, error) {
	p, err := m.profileNamed(ctx, tenant, name)
	if err != nil {
		return nil, err
	}
	if request.Passkey && !canKeepPasskeys(p) {
		return nil, invalid("a profile with --script or --keep-machine cannot keep a passkey")
	}
	request.URL, err = m.firstPage(ctx, p, request.URL)
	if err != nil {
		return nil, err
	}
	// A second call and a revoke must come to this host, to find the login.
	if err := m.pinToThisHost(ctx, p); err != nil {
		return nil, err
	}
	if p.Revoked {
		if _, err := m.runJob(ctx, jobSpec{p.Binding(), time.Now(), jobLockOnly}, (*job).finishRevoking); err != nil {
			return nil, err
		}
	}
	login, result, err := m.openInteractive(p, request)
	if err != nil {
		return nil, err
	}
	select {
	case <-login.started:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if progress, _ := login.Progress(); progress.Status == Failed && result != nil {
		return nil, <-result
	}
	return login, nil
}

// firstPage returns the page at which an interactive login begins.
func (s *services) firstPage(ctx context.Context, p core.Profile, given string) (string, error) {
	page, err := cleanURL("url", given, "")
	if err != nil {
		return "", err
	}
	recipe, err := s.recipeOf(p)
	if err != nil {
		return "", err
	}
	current, err := s.currentLogin(ctx, p)
	if err != nil {
		return "", err
	}
	if recipe.Form != nil {
		page = cmp.Or(page, recipe.Form.URL)
	}
	page = cmp.Or(page, p.StartURL, p.Check.URL, current.LandedURL, onlyAllowedPage(p.Network))
	if page == "" {
		return "", invalid("profile %s has no page to begin at; "+
			"give it a --start-url, or give this login a --url", p.Name)
	}
	return page, nil
}

// openInteractive starts an interactive login, and returns it with a channel for its final error.
// If the profile has an open login already, it returns that login and no channel.
func (m *Manager) openInteractive(p core.Profile, request InteractiveRequest) (*Interactive, <-chan error, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return nil, nil, core.ErrStopping
	}
	open := 0
	for _, other := range m.interactive {
		if other.Tenant != p.Tenant || other.hasEnded() {
			continue
		}
		if other.ProfileID == p.ID {
			return other, nil, nil
		}
		open++
	}
	if open >= maxInteractive {
		return nil, nil, core.Errorf(core.CodeQuotaExceeded,
			"%d logins by hand are open, which is the limit; finish or cancel one", open)
	}
	ctx, cancel := context.WithCancelCause(m.ctx)
	login := &Interactive{
		ID:        core.NewID("il"),
		Binding:   p.Binding(),
		Tenant:    p.Tenant,
		ExpiresAt: now().Add(cmp.Or(request.Timeout, defaultInteractiveTimeout)),
		cancel:    cancel,
		started:   make(chan struct{}),
		finished:  syncx.NewSignal(),
		progress:  Progress{Status: Waiting},
		changed:   make(chan struct{}),
	}
	m.interactive[login.ID] = login
	result := make(chan error, 1)
	m.goroutines.Go(func() {
		defer cancel(nil)
		// Other hosts find the login by this lock. An error means that the database is down, which fails the login too.
		unlock, err := m.fleet.TryLock(ctx, login.ID)
		if err != nil {
			unlock = func() {}
		}
		result <- m.runInteractive(ctx, login, p, request)
		time.AfterFunc(outcomeRetention, func() {
			unlock()
			m.forgetInteractive(login.ID)
		})
	})
	return login, result, nil
}

// runInteractive runs an interactive login in a new login sandbox, until the login ends.
func (m *Manager) runInteractive(
	ctx context.Context, login *Interactive, p core.Profile, request InteractiveRequest,
) error {
	markStarted := sync.OnceFunc(func() { close(login.started) })
	defer markStarted()
	// The person must be able to reach any identity provider. A fenced profile learns its hosts from the start page.
	spec := host.LoginSpec{Profile: p, Network: core.Network{Open: p.IsFenced()}}
	err := m.sandboxes.WithLoginSandbox(ctx, spec, func(session *supervisor.Session) error {
		login.sandboxID = session.ID
		watcher := &interactiveWatcher{manager: m, login: login, session: session, request: request}
		return watcher.run(p, markStarted)
	})
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	m.logIfInternal(ctx, err)
	login.setProgress(Progress{Status: Failed, Message: login.explain(err)})
	return err
}

func (m *Manager) forgetInteractive(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.interactive, id)
}

// Interactive returns one of a tenant's interactive logins.
func (m *Manager) Interactive(tenant, id string) (*Interactive, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	login := m.interactive[id]
	if login == nil || login.Tenant != tenant {
		return nil, core.Errorf(core.CodeNotFound,
			"there is no login by hand %.80q; one is forgotten an hour after its end, and when the server stops", id)
	}
	return login, nil
}
