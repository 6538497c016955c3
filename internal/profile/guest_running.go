package profile

import (
	"context"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
)

// Renew implements host.Logins.
func (m *Manager) Renew(ctx context.Context, guest supervisor.Guest) (core.LoginStatus, error) {
	c, err := m.newGuestCheck(ctx, guest)
	if err != nil {
		return "", err
	}
	// This comes first, because the sandbox may be deleted before its check has ended.
	c.distrustCheck()
	return c.checkRunning()
}

// Recheck implements host.Logins.
func (m *Manager) Recheck(ctx context.Context, guest supervisor.Guest) (supervisor.Recheck, error) {
	c, err := m.newGuestCheck(ctx, guest)
	if err != nil {
		return supervisor.Recheck{}, err
	}
	if c.profile.Check.None {
		return supervisor.Recheck{Status: core.LoginUnchecked}, nil
	}
	if err := guest.Agent.SetLogin(ctx, wire.Login{AdoptTaskChanges: true}, webstate.State{}); err != nil {
		return supervisor.Recheck{}, err
	}
	status, checkErr := c.checkRunning()
	cannotReachCheck := checkErr == nil && status == core.LoginUnchecked
	// A login sandbox can check in the guest's place, but an exclusive profile's token must stay with the lock's holder.
	if cannotReachCheck && !c.profile.Exclusive {
		_, checkErr = c.reportLogout()
	}
	outcome := supervisor.Recheck{Status: status, Lost: c.foundLoggedOut}
	// A jar is renewed for all forks at once, so this guest's check may have passed with a newer login than its task had.
	if !outcome.Lost && (c.login.JarID != "" || cannotReachCheck) {
		latest, err := m.profileOf(ctx, guest.Binding)
		if err != nil {
			return outcome, err
		}
		outcome.Lost = latest.LostAt.After(guest.LoggedInSince)
	}
	if checkErr != nil {
		return outcome, checkErr
	}
	if c.foundLoggedOut {
		c.warnIfFailed(c.showStartPage())
	}
	return outcome, nil
}

// checkRunning checks the login of a guest that a task is using, and renews the login if need be.
func (c *guestCheck) checkRunning() (core.LoginStatus, error) {
	seen, err := c.guest.Agent.TakeLogout(c.ctx)
	if err != nil {
		return "", err
	}
	c.tag = seen.Tag
	c.foundLoggedOut = seen.LoggedOut
	if c.profile.Exclusive {
		// The read makes the agent give the resident browser the newest token.
		if _, err := c.guest.Agent.ReadLogin(c.ctx); err != nil {
			return "", err
		}
	}
	// The gateway uses the current generation's jar, so the guest needs the rest of that generation.
	if c.login.JarID != "" && c.tag != tagOf(c.login) {
		if err := c.give(c.login); err != nil {
			return "", err
		}
	}
	status, err := c.checkAndRenew()
	return unlessUnchecked(status, c.profile, c.login), err
}
