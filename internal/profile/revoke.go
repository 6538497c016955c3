package profile

import (
	"cmp"
	"context"
	"fmt"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/host/supervisor"
	"cubby/internal/network/gateway/mask"
	"cubby/internal/storage/store"
)

// Revoke cuts a profile's forks off at once, destroys them, logs out, and purges all that holds the login. With remove, the profile goes too.
func (m *Manager) Revoke(ctx context.Context, tenant, name string, remove bool) (Outcome, error) {
	p, err := m.named(ctx, tenant, name)
	if err != nil {
		return Outcome{}, err
	}
	// Before it has its place, so that it waits for no login.
	desk := m.deskOf(p.ID)
	m.mu.Lock()
	if desk.interrupt != nil && !p.Revoked {
		desk.interrupt(revoked(p))
	}
	for _, login := range m.interactive {
		if login.ProfileID == p.ID {
			login.end(core.Errorf(core.CodeConflict, "its profile was revoked"))
		}
	}
	m.mu.Unlock()
	if err := m.Egress.ChangeProfile(ctx, tenant, name, func() error {
		_, err := m.Store.ChangeProfile(ctx, p.ID, revocation)
		return notFound(name, err)
	}); err != nil {
		return Outcome{}, err
	}
	return m.operate(ctx, tenant, name, m.work, func(j *job, outcome *Outcome) (err error) {
		if outcome.LogoutError, err = j.revoke(); err != nil || !remove {
			return err
		}
		return j.Store.DeleteProfile(j.ctx, j.profile.ID)
	})
}

// revocation falls due, so that the schedule finishes one that a crash has cut short.
var revocation = store.ProfileChange{Amend: func(p *core.Profile) { p.Revoked, p.RefreshAt = true, now().Add(retryDelay) }}

// finishRevoking comes before anything that would give the forks of a revoked profile their network back.
func (j *job) finishRevoking() (err error) {
	if j.profile.Revoked && !j.profile.RefreshAt.IsZero() {
		_, err = j.revoke()
	}
	return err
}

func (j *job) revoke() (logoutError string, err error) {
	// Again, since a login may have ended just after the first time.
	if err := j.change(revocation); err != nil {
		return "", err
	}
	if err := j.host.PurgeProfile(j.ctx, j.profile, "its profile, "+j.profile.Name+", was revoked"); err != nil {
		return "", err
	}
	recipe, recipeErr := j.recipeOf(j.profile)
	logins, err := j.Store.Logins(j.ctx, j.profile.ID)
	if err != nil {
		return "", err
	}
	for _, login := range logins {
		if recipe.Logout == nil || login.LoggedOut {
			continue
		}
		// An older session has usually ended by itself, and its logout then fails.
		if err := j.logOut(login, recipe); login.ID == j.current.ID {
			recipeErr = err
		}
	}
	if isLoggedOut(recipeErr) {
		logoutError = recipeErr.Error()
	} else if recipeErr != nil {
		logoutError = core.Explain(recipeErr)
	}
	if err := j.ctx.Err(); err != nil {
		return "", err
	}
	j.Logger.Info("profile revoked", "profile", j.profile.Name, "tenant", j.profile.Tenant)
	return logoutError, cmp.Or(j.dropLogins(), j.Egress.CollectJars(j.ctx, j.profile.ID))
}

func (j *job) logOut(login core.Login, recipe Recipe) error {
	return j.inLogin(login, func(e *supervisor.Session, b *browser.Browser) error {
		ctx, logout := e.Context, recipe.Logout
		// No task is left, and a logout may lead to hosts that no login has used. If one were blocked, the session would live on.
		if j.profile.IsFenced() {
			if err := j.setNetwork(ctx, e, core.Network{Open: true}); err != nil {
				return err
			}
		}
		if logout.Script != nil {
			return runScript(e, logout.Script, nil, mask.Set{}, recipe.timeout())
		}
		ctx, cancel := context.WithTimeout(ctx, recipe.timeout())
		defer cancel()
		page, err := b.OpenPage(ctx, false)
		if err == nil {
			err = page.Load(ctx, logout.URL)
		}
		if err != nil || logout.Selector == "" {
			return err
		}
		found, err := page.Click(ctx, logout.Selector)
		if err == nil && !found {
			return browser.LoggedOutError(fmt.Sprintf("%s has nothing that matches %.200q", browser.Shown(page.URL()), logout.Selector))
		}
		return err
	})
}
