package profile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/host/supervisor"
	"cubby/internal/storage/store"
)

// screenshotLimit is how long a failure waits for its picture.
const screenshotLimit = 45 * time.Second

// RequiredError is a login that cannot be renewed. Its code is sandbox.CodeLoginRequired.
type RequiredError struct {
	error
	Profile       string
	Cause         core.LoginCause
	HasScreenshot bool
}

func (e *RequiredError) Unwrap() error { return e.error }

func required(p core.Profile, format string, args ...any) error {
	err := core.Errorf(core.CodeLoginRequired, "profile %s %s", p.Name, fmt.Sprintf(format, args...))
	return &RequiredError{error: err, Profile: p.Name, Cause: p.Cause, HasScreenshot: p.HasScreenshot}
}

func revoked(p core.Profile) error {
	return required(p, "has been revoked; to use it again, import cookies or run: cubby profile login %s", p.Name)
}

// refusal is a login or a check that has failed in a way that only its owner can mend, with what the browser showed.
type refusal struct {
	cause core.LoginCause
	// reason ends with the remedy, if there is one.
	reason     string
	screenshot []byte
}

func (r *refusal) Error() string { return r.reason }

func refuse(cause core.LoginCause, format string, args ...any) error {
	return &refusal{cause: cause, reason: fmt.Sprintf(format, args...)}
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*refusal](err)
	return refused
}

func isLoggedOut(err error) bool {
	_, out := errors.AsType[browser.LoggedOutError](err)
	return out
}

// witness turns a browser's no into a refusal with a picture. It adds the hosts that the errand was kept from, a likely cause of any failure.
func (j *job) witness(e *supervisor.Session, b *browser.Browser, err error) error {
	if isLoggedOut(err) {
		err = refuse(core.CauseLoggedOut, "%v", err)
	}
	if core.CodeOf(err) == core.CodeSiteUnavailable {
		return core.Errorf(core.CodeSiteUnavailable, "%v%s", err, j.blockedIn(e))
	}
	refused, isRefused := errors.AsType[*refusal](err)
	if !isRefused {
		return err
	}
	// For the others, the cause is known, and a blocked font would only distract from it.
	switch refused.cause {
	case core.CauseLoggedOut, core.CauseStepNotUnderstood, core.CauseNoCheck, core.CauseScriptFailed:
		refused.reason += j.blockedIn(e)
	}
	ctx, cancel := context.WithTimeout(e.Context, screenshotLimit)
	defer cancel()
	refused.screenshot = b.Screenshot(ctx)
	return refused
}

// fail records why a job has failed, for its profile's owner and for those who are waiting. It returns what they are told.
func (j *job) fail(doing string, err error) error {
	if err == nil || j.ctx.Err() != nil {
		return err
	}
	var change store.ProfileChange
	reason, cause := core.Explain(err), core.LoginCause("")
	refused, isRefused := errors.AsType[*refusal](err)
	if isRefused {
		reason, cause = refused.reason, refused.cause
		if len(refused.screenshot) > 0 {
			change.SealedScreenshot = j.Key.Seal("screenshot "+j.profile.ID, refused.screenshot)
		}
	} else if core.CodeOf(err) == core.CodeSiteUnavailable {
		cause = core.CauseSiteUnavailable
	}
	change.Amend = func(p *core.Profile) { p.Failure, p.Cause, p.HasScreenshot = doing+": "+reason, cause, false }
	if storeErr := j.change(change); storeErr != nil {
		return errors.Join(err, storeErr)
	}
	if core.CodeOf(err) == core.CodeInternal && !isRefused {
		j.Logger.Error("a profile's job failed", "profile", j.profile.Name, "tenant", j.profile.Tenant, "error", err)
	} else {
		// Without the reason, which has a page's or a script's words.
		j.Logger.Warn("profile "+doing, "profile", j.profile.Name, "tenant", j.profile.Tenant, "cause", cause)
	}
	if isRefused {
		return required(j.profile, "%s", j.profile.Failure)
	}
	return err
}

// Screenshot returns a PNG of the page at which a profile's latest login or check failed.
func (m *Manager) Screenshot(ctx context.Context, tenant, name string) ([]byte, error) {
	p, err := m.named(ctx, tenant, name)
	if err != nil {
		return nil, err
	}
	sealed, err := m.Store.Screenshot(ctx, p.ID)
	if errors.Is(err, store.ErrNotFound) {
		return nil, core.Errorf(core.CodeNotFound, "profile %s has no screenshot; it keeps one only while its latest login or check has failed", name)
	}
	if err != nil {
		return nil, err
	}
	return m.Key.Open("screenshot "+p.ID, sealed)
}
