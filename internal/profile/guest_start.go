package profile

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
)

// staleForkError says that a fresh fork is logged out, or is of a generation that has been replaced.
// The host deletes the fork, and passes the error to Manager.Create, which renews the login and forks again.
type staleForkError struct {
	report logoutReport
	cause  error
}

func (e *staleForkError) Error() string { return "its login had ended: " + e.cause.Error() }

// EnsureLoggedIn implements host.Logins.
func (m *Manager) EnsureLoggedIn(ctx context.Context, guest supervisor.Guest) (core.LoginStatus, error) {
	c, err := m.newGuestCheck(ctx, guest)
	if err != nil {
		return "", err
	}
	if guest.Fresh && !c.profile.Exclusive {
		return c.checkFreshFork()
	}
	status, err := c.checkRestored()
	if err != nil && guest.SkipCheck {
		return core.LoginRequired, c.releasePages()
	}
	// A kept machine's login may be in its memory, which only a new fork can get.
	if isStillLoggedOut(err) && guest.Fresh && c.profile.KeepMachine {
		return "", &staleForkError{cause: err}
	}
	return status, err
}

// checkFreshFork checks a guest that no task has touched. It leaves a renewal to Manager.Create, because a new fork is
// cleaner than a repaired one, and because the login may need the memory that this fork holds.
func (c *guestCheck) checkFreshFork() (core.LoginStatus, error) {
	if c.login.SnapshotID != c.guest.Origin.SnapshotID {
		return "", &staleForkError{cause: errors.New("it had just been replaced")}
	}
	if c.guest.Cold {
		// The guest was booted from the snapshot's disk, so its browser has neither the login nor the page.
		if err := c.give(c.login); err != nil {
			return "", err
		}
		if err := c.showStartPage(); err != nil {
			return "", err
		}
	} else if c.mayTrustLastCheck() {
		return unlessUnchecked(core.LoginValid, c.profile, c.login), nil
	}
	began := now()
	status, err := c.askSite()
	if isLoggedOut(err) {
		return "", &staleForkError{
			report: logoutReport{loginID: c.login.ID, confirmed: c.hasOnlyProfileSettings()},
			cause:  fmt.Errorf("%w%s", err, c.blockedHostsHint(c.ctx, c.guest.Tenant, c.guest.ID)),
		}
	}
	if status == core.LoginValid {
		c.recordPassed(began)
	}
	return unlessUnchecked(status, c.profile, c.login), err
}

// hasOnlyProfileSettings reports whether the guest's creator has given it nothing that could have logged it out.
func (c *guestCheck) hasOnlyProfileSettings() bool {
	guest := c.guest
	return reflect.ValueOf(guest.Network).IsZero() && guest.Proxy.Server == "" && len(guest.Volumes) == 0 &&
		guest.Browser == c.profile.Browser
}

// mayTrustLastCheck reports whether the generation's latest check is recent enough for a fresh fork.
func (c *guestCheck) mayTrustLastCheck() bool {
	checkedAt := c.login.CheckedAt
	isRecent := time.Since(checkedAt) < c.profile.Check.MaxAge && checkedAt.After(c.manager.startedAt)
	isRefreshOverdue := !c.profile.RefreshAt.IsZero() && time.Now().After(c.profile.RefreshAt)
	return isRecent && !isRefreshOverdue
}

// checkRestored checks a guest whose login may be older than the profile's, and renews the login in place.
// That is any guest that has run before, and every fork of an exclusive profile.
func (c *guestCheck) checkRestored() (core.LoginStatus, error) {
	seen, err := c.guest.Agent.TakeLogout(c.ctx)
	if err != nil {
		return "", err
	}
	c.tag = seen.Tag
	c.pagesHeld = true
	if err := c.updateGuest(); err != nil {
		return core.LoginUnchecked, err
	}
	status := core.LoginUnchecked
	if !c.guest.SkipCheck {
		status, err = c.checkAndRenew()
		if err != nil {
			return status, err
		}
	}
	if err := c.releasePages(); err != nil {
		return "", err
	}
	if status == core.LoginUnchecked && !c.guest.Fresh {
		return status, nil
	}
	if c.guest.Fresh && status == core.LoginValid {
		c.recordPassed(now())
	}
	if c.profile.Exclusive {
		// The check may have rotated the token, and a crash must not lose the new token.
		c.warnIfFailed(c.writeBack(c.ctx, c.guest.Agent, c.login, c.plan()))
	}
	if c.guest.Fresh || c.renewed {
		err = c.showStartPage()
	}
	return unlessUnchecked(status, c.profile, c.login), err
}

// updateGuest gives the guest the current generation if its own cannot be used, and else only the current rules.
func (c *guestCheck) updateGuest() error {
	// A token that forks share, or that passes from task to task, is good only in its newest form.
	isShared := c.profile.Exclusive || c.login.JarID != ""
	needsCurrent := isShared || c.tag == "" || predatesReset(c.tag, c.profile)
	if needsCurrent && c.login.ID != "" && c.tag != tagOf(c.login) {
		return c.give(c.login)
	}
	rules := c.plan().rules
	return c.guest.Agent.SetLogin(c.ctx, wire.Login{Rules: &rules}, webstate.State{})
}

// releasePages lets a restored guest's open pages reach the site. The agent has held their requests since the capture.
func (c *guestCheck) releasePages() error {
	return c.guest.Agent.SetLogin(c.ctx, wire.Login{ReleasePages: true}, webstate.State{})
}
