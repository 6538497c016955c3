package profile

import (
	"context"
	"errors"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/supervisor"
	"cubby/internal/storage/store"
)

// job is one piece of work on a profile, which no other changes meanwhile.
type job struct {
	*Manager
	*desk
	ctx context.Context
	// profile and current are as the job found them, or last stored them. Current has no ID if there is none.
	profile core.Profile
	current core.Login
	// asked is when its caller began to wait.
	asked time.Time
	// boundBySecrets is the id of a sandbox that logs in, and may reach only its secrets' hosts.
	boundBySecrets string
}

// work waits for its place until ctx ends. A job that has begun is finished, whatever becomes of its caller: others may wait for the same login.
func (m *Manager) work(ctx context.Context, binding core.Binding, asked time.Time, do func(*job) error) error {
	return m.workThen(ctx, binding, asked, func() {}, do)
}

// workInTurn is work for a job that may use an exclusive profile's token.
func (m *Manager) workInTurn(ctx context.Context, binding core.Binding, asked time.Time, do func(*job) error) error {
	endTurn, err := m.LockProfile(ctx, binding)
	if err != nil {
		return err
	}
	return m.workThen(ctx, binding, asked, endTurn, do)
}

func (m *Manager) workThen(ctx context.Context, binding core.Binding, asked time.Time, then func(), do func(*job) error) error {
	j := &job{Manager: m, desk: m.deskOf(binding.ProfileID), asked: asked}
	release, err := take(ctx, j.working)
	if err != nil {
		then()
		return err
	}
	done := make(chan error, 1)
	if !j.begin(func() {
		err := j.run(binding, do)
		release()
		then()
		done <- err
	}) {
		release()
		then()
		return core.ErrStopping
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (j *job) begin(run func()) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.Manager.ctx.Err() != nil {
		return false
	}
	j.ctx, j.interrupt = context.WithCancelCause(j.Manager.ctx)
	interrupt := j.interrupt
	j.busy++
	j.jobs.Go(func() {
		run()
		interrupt(nil)
		j.mu.Lock()
		defer j.mu.Unlock()
		j.busy--
	})
	return true
}

func (j *job) run(binding core.Binding, do func(*job) error) (err error) {
	unlock, err := j.Fleet.Lock(j.ctx, "profile "+binding.ProfileID)
	if err != nil {
		return err
	}
	defer unlock()
	if j.profile, err = j.bound(j.ctx, binding); err == nil && j.profile.Pinned() {
		err = j.requireHome(j.ctx, j.profile)
	}
	if err == nil {
		j.current, err = j.currentLogin(j.ctx, j.profile)
	}
	if err == nil {
		err = do(j)
		j.alert()
	}
	if failure := j.Egress.CollectJars(j.ctx, binding.ProfileID); failure != nil {
		j.Logger.Error("could not remove cookies that are no longer needed", "profile", binding.Profile, "error", failure)
	}
	if err != nil && j.ctx.Err() != nil {
		return context.Cause(j.ctx)
	}
	return err
}

// alert reads the profile again, since the job may have failed at any point, or removed it.
func (j *job) alert() {
	ctx := context.WithoutCancel(j.ctx)
	p, err := j.Store.ProfileByID(ctx, j.profile.ID)
	var current core.Login
	if err == nil {
		current, err = j.currentLogin(ctx, p)
	}
	// A job that was cut short has not shown that the login cannot be renewed.
	if err == nil && j.ctx.Err() == nil {
		err = j.alertAbout(ctx, p, current)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		j.Logger.Error("could not queue a profile's webhook; its next job tries again", "profile", p.Name, "error", err)
	}
}

// alertAbout says nothing of a profile that was reset or revoked: its login does not work again until it is ready.
func (m *Manager) alertAbout(ctx context.Context, p core.Profile, current core.Login) error {
	status := View{Profile: p, Logins: []core.Login{current}}.Status()
	if status != loginRequired && status != "ready" {
		return nil
	}
	return m.Alert(ctx, p, status == loginRequired)
}

// change stores a change to the job's profile, and returns when it holds for its forks.
func (j *job) change(change store.ProfileChange) error {
	ctx := context.WithoutCancel(j.ctx)
	return j.Egress.ChangeProfile(ctx, j.profile.Tenant, j.profile.Name, func() error {
		changed, err := j.Store.ChangeProfile(ctx, j.profile.ID, change)
		if err != nil {
			return err
		}
		// A job keeps to the settings that it began with, which its generation is then known by.
		changed.ProfileSettings, changed.SealedRecipe = j.profile.ProfileSettings, j.profile.SealedRecipe
		j.profile = changed
		j.current, err = j.currentLogin(ctx, changed)
		return err
	})
}

// errand runs work in a sandbox that is gone afterwards.
func (j *job) errand(spec host.LoginSpec, work func(*supervisor.Session, *browser.Browser) error) error {
	for _, slots := range []chan struct{}{j.errandsOf(j.profile.Tenant), j.errands} {
		release, err := take(j.ctx, slots)
		if err != nil {
			return err
		}
		defer release()
	}
	spec.Profile = j.profile
	return j.host.WithLoginSandbox(j.ctx, spec, inBrowser(work))
}

// inBrowser connects an errand's work to its browser.
func inBrowser(work func(*supervisor.Session, *browser.Browser) error) func(*supervisor.Session) error {
	return func(e *supervisor.Session) error {
		b, err := browser.Connect(e.Context, e.Agent)
		if err != nil {
			return err
		}
		defer b.Close()
		return work(e, b)
	}
}
