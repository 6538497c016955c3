package profile

import (
	"slices"
	"time"

	"cubby/internal/core"
)

// waits follow each failed login in a row. After the last there are no more: sites lock an account at about five.
var waits = []time.Duration{time.Minute, 15 * time.Minute}

// urge is who wants a login.
type urge int

const (
	// byItself is a task's need, or the schedule's.
	byItself urge = iota
	// onRequest does not wait, but stops where byItself does.
	onRequest
	forced
)

// mayLogIn refuses a login that could lock the account. New credentials start afresh.
func mayLogIn(p core.Profile, digest string, why urge, at time.Time) error {
	switch {
	case why == forced || p.FailedLogins == 0 || p.Credentials != digest:
		return nil
	case p.FailedLogins > len(waits):
		return required(p, "has stopped after %d failed logins, so as not to lock the account; to try again, run: cubby profile login %s --force. The last: %s",
			p.FailedLogins, p.Name, p.Failure)
	case why == byItself && at.Before(p.RetryAt):
		return required(p, "waits until %s before it logs in again, so as not to lock the account; to try now, run: cubby profile login %s. The last: %s",
			p.RetryAt.Format(time.RFC3339), p.Name, p.Failure)
	}
	return nil
}

// tally is a profile's failed logins in a row, as they were before an attempt.
type tally struct {
	before core.Profile
	// digest is that of the attempt's credentials.
	digest string
}

func (t tally) earlierFailures() int {
	if t.before.Credentials != t.digest {
		return 0
	}
	return t.before.FailedLogins
}

// begin counts an attempt before the site has answered, so that no run of crashes can lock the account.
// It sets no wait: if the count is all that remains, the server has stopped, and the site has refused nothing.
func (t tally) begin(p *core.Profile) {
	p.Credentials, p.FailedLogins, p.RetryAt = t.digest, t.earlierFailures()+1, time.Time{}
	p.Failure, p.Cause, p.HasScreenshot = "could not log in: the server stopped before the site had answered", core.CauseInterrupted, false
}

// withdraw takes begin back, for an attempt that the site has accepted, or that the server has called off.
func (t tally) withdraw(p *core.Profile) {
	p.Credentials, p.FailedLogins, p.RetryAt = t.before.Credentials, t.before.FailedLogins, t.before.RetryAt
	p.Failure, p.Cause = t.before.Failure, t.before.Cause
}

// fail counts an attempt as failed, and sets the wait. An excused one, which is the host's fault or the site's, never stops the profile.
func (t tally) fail(p *core.Profile, at time.Time, excused bool) {
	p.Credentials, p.FailedLogins, p.RetryAt = t.digest, t.earlierFailures()+1, time.Time{}
	if excused {
		p.FailedLogins = min(p.FailedLogins, len(waits))
	}
	if p.FailedLogins <= len(waits) {
		p.RetryAt = at.Add(waits[p.FailedLogins-1])
	}
}

// endWaitForSettings lets a profile whose settings have just been changed log in at once, if a setting may have been at fault.
func endWaitForSettings(p *core.Profile) {
	if p.Cause != "" && p.Cause != core.CauseWrongCredentials && p.Cause != core.CauseScriptFailed {
		p.RetryAt = time.Time{}
	}
}

// mayRenew refuses more logins, good ones too, than a site would take kindly.
func (j *job) mayRenew() error {
	const most, window = 20, 10 * time.Minute
	j.renewals = slices.DeleteFunc(j.renewals, func(at time.Time) bool { return time.Since(at) > window })
	if len(j.renewals) >= most {
		return required(j.profile, "has lost %d logins in %v, and waits; if the site rotates its token, give the profile --exclusive or --sealed", most, window)
	}
	return nil
}

func forgetFailures(p *core.Profile) {
	p.Failure, p.Cause, p.HasScreenshot = "", "", false
	p.FailedLogins, p.Credentials, p.RetryAt = 0, "", time.Time{}
}
