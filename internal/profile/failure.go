package profile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// screenshotTimeout is how long a failure waits for its screenshot.
const screenshotTimeout = 45 * time.Second

// RequiredError says that a login cannot be renewed. Its code is core.CodeLoginRequired.
type RequiredError struct {
	error
	Profile       string
	Cause         core.LoginCause
	HasScreenshot bool
}

func (e *RequiredError) Unwrap() error { return e.error }

// required returns a RequiredError. Its message is "profile NAME", followed by the formatted text.
func required(p core.Profile, format string, args ...any) error {
	err := core.Errorf(core.CodeLoginRequired, "profile %s %s", p.Name, fmt.Sprintf(format, args...))
	return &RequiredError{error: err, Profile: p.Name, Cause: p.Cause, HasScreenshot: p.HasScreenshot}
}

func revoked(p core.Profile) error {
	return required(p, "has been revoked; to use it again, import cookies or run: cubby profile login %s", p.Name)
}

func invalid(format string, args ...any) error {
	return core.Errorf(core.CodeInvalid, format, args...)
}

// loginFailure is a failed login or check that only the profile's owner can put right. An outage is not one.
// It stays inside the package: recordFailure stores it, and turns it into a RequiredError.
type loginFailure struct {
	cause core.LoginCause
	// reason ends with the remedy, if there is one.
	reason     string
	screenshot []byte
}

func (f *loginFailure) Error() string { return f.reason }

// failure returns a loginFailure.
func failure(cause core.LoginCause, format string, args ...any) error {
	return &loginFailure{cause: cause, reason: fmt.Sprintf(format, args...)}
}

func isLoginFailure(err error) bool {
	_, is := errors.AsType[*loginFailure](err)
	return is
}

func isLoggedOut(err error) bool {
	_, is := errors.AsType[browser.LoggedOutError](err)
	return is
}

// addDiagnostics completes the error of a login or a check, while its sandbox still exists. It turns a logout into a
// loginFailure, attaches a screenshot, and names the hosts that were blocked, which are a likely cause.
func (j *job) addDiagnostics(box *loginSandbox, err error) error {
	if isLoggedOut(err) {
		err = failure(core.CauseLoggedOut, "%v", err)
	}
	if core.CodeOf(err) == core.CodeSiteUnavailable {
		return core.Errorf(core.CodeSiteUnavailable, "%v%s", err, j.blockedHostsHintFor(box))
	}
	failed, isFailure := errors.AsType[*loginFailure](err)
	if !isFailure {
		return err
	}
	// The other causes are certain, and a blocked font would only distract from them.
	switch failed.cause {
	case core.CauseLoggedOut, core.CauseStepNotUnderstood, core.CauseNoCheck, core.CauseScriptFailed:
		failed.reason += j.blockedHostsHintFor(box)
	}
	ctx, cancel := context.WithTimeout(box.Context, screenshotTimeout)
	defer cancel()
	failed.screenshot = box.browser.Screenshot(ctx)
	return failed
}

// recordFailure stores why a job has failed, for the profile's owner, and returns the error for the job's callers.
// Summary goes before the reason, as in "could not log in". It stores nothing for nil, or for a cancelled job.
func (j *job) recordFailure(summary string, err error) error {
	if err == nil || j.ctx.Err() != nil {
		return err
	}
	var change store.ProfileChange
	var cause core.LoginCause
	reason := core.Explain(err)
	failed, isFailure := errors.AsType[*loginFailure](err)
	if isFailure {
		reason, cause = failed.reason, failed.cause
		if len(failed.screenshot) > 0 {
			change.SealedScreenshot = j.key.Seal(screenshotPurpose(j.profile.ID), failed.screenshot)
		}
	} else if core.CodeOf(err) == core.CodeSiteUnavailable {
		cause = core.CauseSiteUnavailable
	}
	change.Amend = func(p *core.Profile) { setFailure(p, summary+": "+reason, cause) }
	if storeErr := j.commit(change); storeErr != nil {
		return errors.Join(err, storeErr)
	}

	if core.CodeOf(err) == core.CodeInternal && !isFailure {
		j.logger.Error("a profile's job failed", "profile", j.profile.Name, "tenant", j.profile.Tenant, "error", err)
	} else {
		// The reason is not logged, because it quotes a page or a script.
		j.logger.Warn("profile "+summary, "profile", j.profile.Name, "tenant", j.profile.Tenant, "cause", cause)
	}
	if isFailure {
		return required(j.profile, "%s", j.profile.Failure)
	}
	return err
}

// setFailure replaces a profile's latest failure, and drops the screenshot of the previous failure.
func setFailure(p *core.Profile, message string, cause core.LoginCause) {
	p.Failure = message
	p.Cause = cause
	p.HasScreenshot = false
}

func screenshotPurpose(profileID string) string { return "screenshot " + profileID }

// Screenshot returns a PNG of the page at which a profile's latest login or check failed.
func (m *Manager) Screenshot(ctx context.Context, tenant, name string) ([]byte, error) {
	p, err := m.profileNamed(ctx, tenant, name)
	if err != nil {
		return nil, err
	}
	sealed, err := m.store.Profiles.Screenshot(ctx, p.ID)
	if errors.Is(err, store.ErrNotFound) {
		return nil, core.Errorf(core.CodeNotFound,
			"profile %s has no screenshot; it keeps one only while its latest login or check has failed", name)
	}
	if err != nil {
		return nil, fmt.Errorf("read the profile's screenshot: %w", err)
	}
	return m.key.Open(screenshotPurpose(p.ID), sealed)
}
