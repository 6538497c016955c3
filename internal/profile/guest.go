package profile

import (
	"context"
	"errors"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/supervisor"
)

// maxRenewalsPerCheck lets a guest that is logged out try the profile's newer generation, and then a new login.
const maxRenewalsPerCheck = 2

// guestCheck is one check of the login of a task's sandbox. It is not a job, and starts a job if it needs a new login.
// If the profile is exclusive, the sandbox holds the exclusive lock.
type guestCheck struct {
	*services
	manager *Manager
	ctx     context.Context
	guest   supervisor.Guest
	began   time.Time
	profile core.Profile
	// login is the profile's current generation.
	login core.Login
	// tag names the generation that the guest says it has.
	tag string
	// renewed is set once the guest has been given another session.
	renewed bool
	// foundLoggedOut is set once the guest's session has been found to have ended.
	foundLoggedOut bool
	// pagesHeld is set for a guest whose tabs can send no request until its login has been checked.
	pagesHeld bool
}

func (m *Manager) newGuestCheck(ctx context.Context, guest supervisor.Guest) (*guestCheck, error) {
	began := time.Now()
	p, err := m.profileOf(ctx, guest.Binding)
	if err != nil {
		return nil, err
	}
	if p.Revoked {
		return nil, revoked(p)
	}
	login, err := m.currentLogin(ctx, p)
	if err != nil {
		return nil, err
	}
	// The guest may have slept through a change of the check's settings.
	if login.ID != "" && lacksCheck(p, login) && !guest.SkipCheck {
		login, err = m.runJob(ctx, jobSpec{guest.Binding, began, jobLockOnly}, (*job).ensureUpToDate)
		if err != nil {
			return nil, err
		}
	}
	return &guestCheck{
		services: m.services, manager: m, ctx: ctx, guest: guest, began: began, profile: p, login: login,
	}, nil
}

func (c *guestCheck) plan() plan { return planOf(c.profile, c.login) }

// stillLoggedOutError says that a good generation's cookies and storage do not log a guest in.
type stillLoggedOutError struct{ error }

func (e stillLoggedOutError) Unwrap() error { return e.error }

func isStillLoggedOut(err error) bool {
	_, is := errors.AsType[stillLoggedOutError](err)
	return is
}

// checkAndRenew checks the guest's login. If the guest is logged out, it is given the profile's newer generation,
// if there is one, and then a new login.
func (c *guestCheck) checkAndRenew() (core.LoginStatus, error) {
	status, err := c.askSite()
	for renewals := 0; isLoggedOut(err); renewals++ {
		c.foundLoggedOut = true
		if loginIDOf(c.tag) == c.login.ID {
			c.distrustCheck()
		}
		if renewals == maxRenewalsPerCheck {
			return "", stillLoggedOutError{required(c.profile,
				"has a good login, but sandbox %s is logged out even with that (%v); reset the sandbox",
				c.guest.ID, err)}
		}
		if err := c.renewGuest(); err != nil {
			return "", err
		}
		status, err = c.askSite()
	}
	if status == core.LoginValid && c.renewed {
		status = core.LoginRenewed
	}
	return status, err
}

// renewGuest gives the guest a generation that is logged in.
func (c *guestCheck) renewGuest() error {
	next, err := c.reportLogout()
	if err != nil {
		return err
	}
	if err := c.ctx.Err(); err != nil {
		return err
	}
	if err := c.give(next); err != nil {
		return err
	}
	c.renewed = true
	return nil
}

// reportLogout has a job look into the guest's generation, and returns the generation that is current afterwards.
// The report is never a confirmed one, because a task may have tampered with its guest.
func (c *guestCheck) reportLogout() (core.Login, error) {
	return c.manager.renew(c.ctx, c.guest.Binding, c.began, logoutReport{loginID: loginIDOf(c.tag)})
}

// give installs a generation in the guest.
func (c *guestCheck) give(login core.Login) error {
	// A rebuild has the same session as the generation that it replaces, so it is no renewal.
	had := loginIDOf(c.tag)
	if had != "" && had != login.ID && login.Source != core.FromRebuild {
		c.renewed = true
	}
	c.login = login
	c.tag = tagOf(login)
	return c.install(c.ctx, c.guest.Agent, login, c.plan().rules)
}

// recordPassed lets later forks trust that the current generation passed its check at a time.
func (c *guestCheck) recordPassed(at time.Time) {
	c.warnIfFailed(c.store.Logins.SetCheckResult(c.ctx, c.login.ID, at, false))
}

// distrustCheck makes the next fork of the current generation run a check of its own.
func (c *guestCheck) distrustCheck() {
	c.warnIfFailed(c.store.Logins.DistrustCheck(c.ctx, c.login.ID))
}

// warnIfFailed logs the error of a step that the check's outcome does not depend on.
func (c *guestCheck) warnIfFailed(err error) {
	if err != nil && c.ctx.Err() == nil {
		c.logger.Warn("could not record a login's check", "profile", c.profile.Name, "error", err)
	}
}
