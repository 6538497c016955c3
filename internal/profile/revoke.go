package profile

import (
	"context"
	"fmt"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/network/gateway/mask"
)

// Revoke cuts a profile's forks off the network at once, destroys them, logs out at the site, and purges all that holds
// the login. With remove, it also deletes the profile.
func (m *Manager) Revoke(ctx context.Context, tenant, name string, remove bool) (Outcome, error) {
	p, err := m.profileNamed(ctx, tenant, name)
	if err != nil {
		return Outcome{}, err
	}
	// These two steps come before the job, so that they wait for no login.
	m.cancelWorkOn(p)
	err = m.egress.ChangeProfile(ctx, tenant, name, func() error {
		_, err := m.amend(ctx, p.ID, markRevoked)
		return explainNotFound(name, err)
	})
	if err != nil {
		return Outcome{}, err
	}
	return m.operate(ctx, tenant, name, jobLockOnly, func(j *job, outcome *Outcome) (err error) {
		outcome.LogoutError, err = j.revoke()
		if err != nil || !remove {
			return err
		}
		if err := j.store.Profiles.Delete(j.ctx, j.profile.ID); err != nil {
			return fmt.Errorf("delete the profile: %w", err)
		}
		m.forgetState(j.profile.ID)
		return nil
	})
}

// cancelWorkOn cancels a profile's running job and its interactive logins.
func (m *Manager) cancelWorkOn(p core.Profile) {
	state := m.stateOf(p.ID)
	m.mu.Lock()
	defer m.mu.Unlock()
	// The job of a profile that is revoked already may be the earlier revoke.
	if state.cancelJob != nil && !p.Revoked {
		state.cancelJob(revoked(p))
	}
	for _, login := range m.interactive {
		if login.ProfileID == p.ID {
			login.cancel(core.Errorf(core.CodeConflict, "its profile was revoked"))
		}
	}
}

// markRevoked also schedules a refresh, which finishes the revoke if a crash cuts it short.
// The revoke's last step clears that time.
func markRevoked(p *core.Profile) {
	p.Revoked = true
	p.RefreshAt = now().Add(retryDelay)
}

// finishRevoking completes a revoke that was cut short.
// It must come before anything that would give the forks of a revoked profile their network back.
func (j *job) finishRevoking() error {
	if !j.profile.Revoked || j.profile.RefreshAt.IsZero() {
		return nil
	}
	_, err := j.revoke()
	return err
}

// revoke does the slow part of a revoke. A failed logout does not stop it, and is described in logoutError.
func (j *job) revoke() (logoutError string, err error) {
	// A login may have ended, and cleared the mark, just after Manager.Revoke had set it.
	if err := j.update(markRevoked); err != nil {
		return "", err
	}
	reason := "its profile, " + j.profile.Name + ", was revoked"
	if err := j.sandboxes.PurgeProfile(j.ctx, j.profile, reason); err != nil {
		return "", err
	}
	logins, err := j.generations(j.ctx, j.profile.ID)
	if err != nil {
		return "", err
	}
	logoutError = describeLogoutError(j.logOutAll(logins))
	if err := j.ctx.Err(); err != nil {
		return "", err
	}
	j.logger.Info("profile revoked", "profile", j.profile.Name, "tenant", j.profile.Tenant)
	if err := j.dropGenerations(); err != nil {
		return "", err
	}
	return logoutError, j.egress.CollectJars(j.ctx, j.profile.ID)
}

// logOutAll logs each generation out at the site, and returns the error of the current generation alone.
// An older session has usually ended by itself, and its logout then fails.
func (j *job) logOutAll(logins []core.Login) error {
	recipe, err := j.recipeOf(j.profile)
	if err != nil || recipe.Logout == nil {
		return err
	}
	var currentErr error
	for _, login := range logins {
		if login.LoggedOut {
			continue
		}
		err := j.withGeneration(login, func(box *loginSandbox) error { return j.logOut(box, recipe) })
		if login.ID == j.current.ID {
			currentErr = err
		}
	}
	return currentErr
}

func describeLogoutError(err error) string {
	switch {
	case err == nil:
		return ""
	case isLoggedOut(err):
		return err.Error()
	}
	return core.Explain(err)
}

// logOut runs a recipe's logout in a sandbox that has a generation.
func (j *job) logOut(box *loginSandbox, recipe Recipe) error {
	logout := recipe.Logout
	// A logout may lead to hosts that no login has used, and if one were blocked, the session would live on.
	// Opening the network is safe, because no task is left.
	if j.profile.IsFenced() {
		if err := j.setNetwork(box, core.Network{Open: true}); err != nil {
			return err
		}
	}
	if logout.Script != nil {
		return runScript(box, logout.Script, nil, mask.Set{}, recipe.timeout())
	}
	ctx, cancel := context.WithTimeout(box.Context, recipe.timeout())
	defer cancel()
	page, err := box.browser.OpenPage(ctx, visibleTab)
	if err != nil {
		return err
	}
	if err := page.Load(ctx, logout.URL); err != nil {
		return err
	}
	if logout.Selector == "" {
		return nil
	}
	found, err := page.Click(ctx, logout.Selector)
	if err != nil {
		return err
	}
	if !found {
		why := fmt.Sprintf("%s has nothing that matches %.200q", browser.Shown(page.URL()), logout.Selector)
		return browser.LoggedOutError(why)
	}
	return nil
}
