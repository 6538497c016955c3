package profile

import (
	"context"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
	"cubby/internal/storage/store"
)

// Renew implements host.Logins.
func (m *Manager) Renew(ctx context.Context, guest supervisor.Guest) (core.LoginStatus, error) {
	v, err := m.visit(ctx, guest)
	if err != nil {
		return "", err
	}
	// At once, since this sandbox may be gone before anything is known.
	v.distrust()
	return v.checkRunning()
}

// Recheck implements host.Logins.
func (m *Manager) Recheck(ctx context.Context, guest supervisor.Guest) (supervisor.Recheck, error) {
	v, err := m.visit(ctx, guest)
	if err != nil {
		return supervisor.Recheck{}, err
	}
	if v.profile.Check.None {
		return supervisor.Recheck{Status: core.LoginUnchecked}, nil
	}
	if err := v.Agent.SetLogin(ctx, wire.Login{AdoptTaskChanges: true}, webstate.State{}); err != nil {
		return supervisor.Recheck{}, err
	}
	status, err := v.checkRunning()
	cannotReachCheck := err == nil && status == core.LoginUnchecked
	// A clean sandbox can look in its place. An exclusive profile's token must stay with the one that has the turn.
	if cannotReachCheck && !v.profile.Exclusive {
		_, err = v.renew(ctx, v.Binding, v.asked, loginIn(v.tag), false)
	}
	outcome := supervisor.Recheck{Status: status, Lost: v.foundEnded}
	// What the gateway holds is renewed for all forks at once, so this one's check may have passed with another login than its task had.
	if !outcome.Lost && (v.login.JarID != "" || cannotReachCheck) {
		latest, readErr := m.bound(ctx, guest.Binding)
		if readErr != nil {
			return outcome, readErr
		}
		outcome.Lost = latest.LostAt.After(guest.LoggedInSince)
	}
	if err == nil && v.foundEnded {
		v.note(v.showStartPage(planOf(v.profile, v.login)))
	}
	return outcome, err
}

// checkRunning checks the login of a guest that a task is using, and renews it if need be.
func (v *visit) checkRunning() (core.LoginStatus, error) {
	seen, err := v.Agent.TakeLogout(v.ctx)
	if err != nil {
		return "", err
	}
	v.tag, v.foundEnded = seen.Tag, seen.LoggedOut
	if v.profile.Exclusive {
		// Reading gives the resident browser the newest token.
		if _, err := v.Agent.ReadLogin(v.ctx); err != nil {
			return "", err
		}
	}
	if v.login.JarID != "" && v.tag != tagOf(v.login) {
		if err := v.give(v.login); err != nil {
			return "", err
		}
	}
	status, err := v.checkAndRenew()
	return vouchedAs(status, v.profile, v.login), err
}

// distrust has the next fork of the generation in service make a check of its own.
func (v *visit) distrust() {
	v.note(v.Store.DistrustCheck(v.ctx, v.login.ID))
}

// noteLoss records that the session of a profile's generation in service has been found to have ended.
func (m *Manager) noteLoss(ctx context.Context, profileID string) error {
	_, err := m.Store.ChangeProfile(ctx, profileID, store.ProfileChange{Amend: func(p *core.Profile) { p.LostAt = now() }})
	return err
}

// noteIfEnded comes before another session takes the place of the one in service. The gateway gives running forks
// the new login at once, so afterwards nothing could show whether their tasks had been logged out.
func (j *job) noteIfEnded() error {
	if j.current.JarID == "" || j.current.LoggedOut || j.profile.Exclusive || needsLogin(j.profile, j.current) {
		return nil
	}
	forks, err := j.Store.BoundSandboxes(j.ctx, j.profile.ID)
	if err != nil || len(forks) == 0 {
		return err
	}
	if isRefusal(j.inspect(j.current)) {
		return j.noteCheck(j.current, true)
	}
	return nil // a site that is down says nothing
}
