package profile

import (
	"slices"
	"time"

	"cubby/internal/core"
)

// backOffDelays are the waits after the first and the second failed login in a row. After the third, the profile stops
// logging in, because sites lock an account at about five.
var backOffDelays = []time.Duration{time.Minute, 15 * time.Minute}

// Tasks may cause at most maxRenewals successful logins in each renewalWindow. A site may take more for an attack.
const (
	maxRenewals   = 20
	renewalWindow = 10 * time.Minute
)

// loginTrigger says who wants a login, and so which parts of the back-off apply.
type loginTrigger int

const (
	// automaticLogin is for a task or the schedule. It waits after a failure, and stops after the third.
	automaticLogin loginTrigger = iota
	// requestedLogin is the owner's. It does not wait, but it stops after the third failure.
	requestedLogin
	// forcedLogin is the owner's, with --force. Nothing stops it.
	forcedLogin
)

// hasStopped reports whether a profile has had so many failed logins that it makes no more.
func hasStopped(p core.Profile) bool { return p.FailedLogins > len(backOffDelays) }

// checkBackOff refuses a login that could lock the account. Failures with other credentials do not count.
func checkBackOff(p core.Profile, credentialsDigest string, trigger loginTrigger, at time.Time) error {
	switch {
	case trigger == forcedLogin || p.FailedLogins == 0 || p.Credentials != credentialsDigest:
		return nil
	case hasStopped(p):
		return required(p, "has stopped after %d failed logins, so as not to lock the account; "+
			"to try again, run: cubby profile login %s --force. The last: %s", p.FailedLogins, p.Name, p.Failure)
	case trigger == automaticLogin && at.Before(p.RetryAt):
		return required(p, "waits until %s before it logs in again, so as not to lock the account; "+
			"to try now, run: cubby profile login %s. The last: %s", p.RetryAt.Format(time.RFC3339), p.Name, p.Failure)
	}
	return nil
}

// failureCounter updates a profile's count of consecutive failed logins, for one attempt.
type failureCounter struct {
	// before is the profile as it was before the attempt.
	before core.Profile
	// digest is the digest of the attempt's credentials.
	digest string
}

// count counts the attempt as a failure, with no wait.
func (c failureCounter) count(p *core.Profile) {
	p.FailedLogins = 1
	if c.before.Credentials == c.digest {
		p.FailedLogins += c.before.FailedLogins
	}
	p.Credentials = c.digest
	p.RetryAt = time.Time{}
}

// begin counts the attempt before the site has answered, so that no run of crashes can lock the account.
// It sets no wait: if this record is all that remains, the server has died, and the site has refused nothing.
func (c failureCounter) begin(p *core.Profile) {
	c.count(p)
	setFailure(p, "could not log in: the server stopped before the site had answered", core.CauseInterrupted)
}

// undo reverses begin, for an attempt that the site has accepted or that the server has cancelled.
func (c failureCounter) undo(p *core.Profile) {
	p.Credentials = c.before.Credentials
	p.FailedLogins = c.before.FailedLogins
	p.RetryAt = c.before.RetryAt
	p.Failure = c.before.Failure
	p.Cause = c.before.Cause
}

// fail counts the attempt as failed, and sets the wait. If the site had accepted the credentials, then the failure is
// the host's or the site's, and never stops the profile.
func (c failureCounter) fail(p *core.Profile, at time.Time, credentialsWereGood bool) {
	c.count(p)
	if credentialsWereGood {
		p.FailedLogins = min(p.FailedLogins, len(backOffDelays))
	}
	if !hasStopped(*p) {
		p.RetryAt = at.Add(backOffDelays[p.FailedLogins-1])
	}
}

// endWaitAfterEdit lets a profile whose settings have just changed log in at once, if a setting may have been at fault.
func endWaitAfterEdit(p *core.Profile) {
	if p.Cause != "" && p.Cause != core.CauseWrongCredentials && p.Cause != core.CauseScriptFailed {
		p.RetryAt = time.Time{}
	}
}

// clearBackOff forgets a profile's failed logins, and the reason for the last.
func clearBackOff(p *core.Profile) {
	setFailure(p, "", "")
	p.FailedLogins = 0
	p.Credentials = ""
	p.RetryAt = time.Time{}
}

// checkRenewalRate refuses another login for a task, if tasks have caused too many of late.
func (j *job) checkRenewalRate() error {
	isOld := func(at time.Time) bool { return time.Since(at) > renewalWindow }
	j.state.renewals = slices.DeleteFunc(j.state.renewals, isOld)
	if len(j.state.renewals) >= maxRenewals {
		return required(j.profile, "has lost %d logins in %v, and waits; "+
			"if the site rotates its token, give the profile --exclusive or --sealed", maxRenewals, renewalWindow)
	}
	return nil
}
