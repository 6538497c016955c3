package profile

import (
	"fmt"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
)

// refreshFailed is the summary of a refresh's failure.
const refreshFailed = "could not be refreshed"

// refreshIfDue is the schedule's job. An edit makes a profile due at once, so the job first works out the real time.
func (j *job) refreshIfDue() error {
	if j.profile.Revoked {
		_, err := j.revoke()
		return err
	}
	at, expiring, err := j.nextRefresh()
	if err != nil {
		return err
	}
	if at.IsZero() || at.After(now()) {
		return j.reschedule(time.Time{})
	}
	// Even a login waits for an exclusive profile's task, because some sites end a session when the next begins.
	if j.profile.Exclusive {
		unlock, isFree := j.state.exclusiveLock.TryAcquire()
		if !isFree {
			return nil // the profile is due again after the retry delay
		}
		defer unlock()
	}
	refresh := j.refreshByVisit
	if j.profile.CanLogIn() {
		refresh = j.refreshByLogin
	}
	refreshErr := refresh(expiring)
	if refreshErr == nil || j.ctx.Err() != nil {
		return refreshErr
	}
	retryAt := later(now().Add(retryDelayOf(j.profile)), j.profile.RetryAt)
	if err := j.reschedule(retryAt); err != nil {
		return err
	}
	return refreshErr
}

// refreshByLogin logs in, unless the cause of the refresh is expiring cookies that the login does not need.
func (j *job) refreshByLogin(expiring []webstate.Cookie) error {
	sealed, err := j.currentSealedCookies()
	if err != nil {
		return err
	}
	// Most cookies that expire soon are no part of the login, and a rebuild without them shows that.
	// That rebuild copies the jar, so it is not tried if the running forks rotate the cookies in theirs.
	canTryWithout := len(expiring) > 0 && !j.profile.KeepMachine && !sealed.Rotates &&
		hasCheck(j.profile, j.current) && !needsLogin(j.profile, j.current)
	if canTryWithout {
		err := j.rebuild(expiring...)
		if !isLoginFailure(err) {
			return j.recordFailure(refreshFailed, err)
		}
	}
	return j.logIn(automaticLogin)
}

// refreshByVisit is for a profile that cannot log in. Its rebuild visits the site, which extends a sliding session.
func (j *job) refreshByVisit(expiring []webstate.Cookie) error {
	err := j.rebuild()
	if isLoginFailure(err) {
		return j.markLoggedOut(err)
	}
	if err != nil {
		return j.recordFailure(refreshFailed, err)
	}
	state, err := j.wholeState(j.ctx, j.current)
	if err != nil {
		return err
	}
	// If the visit has not extended a cookie, another visit would not either.
	notExtended := filter(expiring, func(old webstate.Cookie) bool {
		return !slices.ContainsFunc(state.Cookies, func(c webstate.Cookie) bool {
			return c.Key() == old.Key() && c.Expires > old.Expires+1
		})
	})
	j.current.IgnoredExpiries = appendNames(j.current.IgnoredExpiries, notExtended)
	if err := j.store.Logins.SetIgnoredExpiries(j.ctx, j.current.ID, j.current.IgnoredExpiries); err != nil {
		return fmt.Errorf("store the cookies whose expiry is ignored: %w", err)
	}
	return j.reschedule(time.Time{})
}

// reschedule stores the time of the profile's next refresh, if it has one. That is notBefore at the earliest.
func (j *job) reschedule(notBefore time.Time) error {
	at, _, err := j.nextRefresh()
	if err != nil {
		return err
	}
	if !at.IsZero() {
		at = later(at, notBefore)
	}
	return j.update(func(p *core.Profile) {
		// A revoked profile's time is for finishing the revoke.
		if !p.Revoked {
			p.RefreshAt = at
		}
	})
}

// nextRefresh is the function nextRefresh for the current generation. The time is zero if a refresh could not succeed.
func (j *job) nextRefresh() (at time.Time, expiring []webstate.Cookie, err error) {
	needsPerson := j.current.LoggedOut
	if j.profile.CanLogIn() {
		needsPerson = hasStopped(j.profile)
	}
	if j.current.ID == "" || needsPerson {
		return time.Time{}, nil, nil
	}
	state, err := j.wholeState(j.ctx, j.current)
	if err != nil {
		return time.Time{}, nil, err
	}
	at, expiring = nextRefresh(j.profile, j.current, state.Cookies)
	return at, expiring, nil
}
