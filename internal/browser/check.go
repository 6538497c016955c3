package browser

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/sys/tail"
)

const (
	// loadLimit leaves room for an emulated guest on a busy host.
	loadLimit = 2 * time.Minute
	// renderGrace is how long a settled page has to show what the check looks for.
	renderGrace = 5 * time.Second
	// busyGrace is the time after its load from which a page that has not settled can pass a check.
	busyGrace = 3 * time.Second
)

// LoggedOutError says that the site answered a check, and that the browser is not logged in.
type LoggedOutError string

func (e LoggedOutError) Error() string { return string(e) }

// Unavailable returns the error for a site whose response, if any, says nothing about the login.
func Unavailable(why string) error {
	return core.Errorf(core.CodeSiteUnavailable, "the site is not available: %s", why)
}

func unavailable(format string, args ...any) error { return Unavailable(fmt.Sprintf(format, args...)) }

func withLoadLimit(ctx context.Context, address string) (context.Context, func()) {
	cause := unavailable("%s did not load within %v", Shown(address), loadLimit)
	return context.WithTimeoutCause(ctx, loadLimit, cause)
}

// refused reports whether the site denied access to the document.
func (l loadState) refused() bool {
	return l.status == http.StatusUnauthorized || l.status == http.StatusForbidden ||
		strings.Contains(l.failure, "ERR_INVALID_AUTH_CREDENTIALS")
}

// loadError says why the site gave no usable response, or returns nil if it gave one.
func (l loadState) loadError() error {
	switch {
	case isServerError(l.status):
		return fmt.Errorf("%s answered %d", Shown(l.url), l.status)
	case l.failure != "" && l.status < http.StatusBadRequest && !l.refused():
		return fmt.Errorf("%s could not be loaded (%.80s)", Shown(l.url), tail.Clean(l.failure))
	}
	return nil
}

// outage returns loadError as an error for the profile's owner.
func (l loadState) outage() error {
	if err := l.loadError(); err != nil {
		return Unavailable(err.Error())
	}
	return nil
}

// Check returns nil if the page is logged in, and a LoggedOutError if it is not. Any other error says nothing about
// the login. signedOnAgain is set if the site's session had ended, and single sign-on has started a new session.
func (p *Page) Check(ctx context.Context, check core.DerivedCheck, user string) (signedOnAgain bool, err error) {
	verdict, err := p.awaitVerdict(ctx, check, subjectOf(check, user))
	switch {
	case err != nil:
		return false, err
	case verdict.Outcome == evidence.Unavailable:
		return false, Unavailable(verdict.Why)
	case !verdict.Passes():
		return false, LoggedOutError(verdict.Why)
	}
	return verdict.Outcome == evidence.SignedOnAgain, nil
}

// awaitVerdict loads the check's page, and judges it once it has settled. An earlier view would mislead: single sign-on
// passes through the login page, and an application renders cached data before it asks its server.
func (p *Page) awaitVerdict(ctx context.Context, check core.DerivedCheck, subject Subject) (evidence.Verdict, error) {
	ctx, cancel := withLoadLimit(ctx, check.URL)
	defer cancel()
	p.beginUncached(check.URL)
	var verdict evidence.Verdict
	var settledAt time.Time
	var failure error
	err := p.poll(ctx, func(state loadState, settled bool) bool {
		if !settled && (state.loadedAt.IsZero() || time.Since(state.loadedAt) < busyGrace) {
			settledAt = time.Time{}
			return false
		}
		view, err := p.inspect(ctx, subject)
		if errors.Is(err, errNavigated) {
			return false
		}
		if err != nil {
			failure = err
			return true
		}
		verdict = evidence.Judge(check, view)
		// The inspection waits for a busy script, and that script may have started more requests.
		_, stillSettled := p.state()
		settled = settled && stillSettled
		if settled && settledAt.IsZero() {
			settledAt = time.Now()
		}
		if verdict.Passes() && !verdict.MayChange && (settled || time.Since(state.loadedAt) >= busyGrace) {
			return true
		}
		if settled && (!verdict.MayChange || time.Since(settledAt) >= renderGrace) {
			return true
		}
		time.Sleep(viewInterval)
		return false
	})
	if err != nil {
		return verdict, err
	}
	return verdict, failure
}

// IsBadSelector reports whether a script failed because it was given a selector that is not valid CSS.
func IsBadSelector(err error) bool {
	thrown, ok := errors.AsType[devtools.ScriptError](err)
	return ok && strings.Contains(string(thrown), "not a valid selector")
}
