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
	// drawGrace is how long a page that has settled has to show what the check looks for.
	drawGrace = 5 * time.Second
	// busyGrace is how long after its load a page that does not settle may pass.
	busyGrace = 3 * time.Second
)

// LoggedOutError is the outcome of a check that the site has answered, with no.
type LoggedOutError string

func (e LoggedOutError) Error() string { return string(e) }

// Unavailable is the error of a site that gave no answer that says anything of a login.
func Unavailable(why string) error {
	return core.Errorf(core.CodeSiteUnavailable, "the site is not available: %s", why)
}

func unavailable(format string, args ...any) error { return Unavailable(fmt.Sprintf(format, args...)) }

func withLoadLimit(ctx context.Context, address string) (context.Context, func()) {
	return context.WithTimeoutCause(ctx, loadLimit, unavailable("%s did not load within %v", Shown(address), loadLimit))
}

func (l loading) refused() bool {
	return l.status == http.StatusUnauthorized || l.status == http.StatusForbidden || strings.Contains(l.failure, "ERR_INVALID_AUTH_CREDENTIALS")
}

// trouble says why the site gave no usable answer, if it gave none.
func (l loading) trouble() error {
	switch {
	case isTrouble(l.status):
		return fmt.Errorf("%s answered %d", Shown(l.url), l.status)
	case l.failure != "" && l.status < http.StatusBadRequest && !l.refused():
		return fmt.Errorf("%s could not be loaded (%.80s)", Shown(l.url), tail.Clean(l.failure))
	}
	return nil
}

// outage is trouble as an error for the profile's owner.
func (l loading) outage() error {
	if err := l.trouble(); err != nil {
		return Unavailable(err.Error())
	}
	return nil
}

// Check returns no error if the page is logged in, and a LoggedOutError if it is not. Any other error says nothing of the login.
// signedOnAgain is set if the site's session had ended, and single sign-on has given this browser a new one.
func (p *Page) Check(ctx context.Context, check core.DerivedCheck, user string) (signedOnAgain bool, err error) {
	verdict, err := p.awaitVerdict(ctx, check, Subject{URL: check.URL, User: user, Selector: check.Selector})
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

// awaitVerdict waits for the page to settle: single sign-on passes through the login page,
// and an application draws what it remembers before it asks its server.
func (p *Page) awaitVerdict(ctx context.Context, check core.DerivedCheck, subject Subject) (evidence.Verdict, error) {
	ctx, cancel := withLoadLimit(ctx, check.URL)
	defer cancel()
	p.beginUncached(check.URL)
	var verdict evidence.Verdict
	var settledAt time.Time
	var failure error
	err := p.poll(ctx, func(state loading, settled bool) bool {
		if !settled && (state.loadedAt.IsZero() || time.Since(state.loadedAt) < busyGrace) {
			settledAt = time.Time{}
			return false
		}
		view, err := p.look(ctx, subject)
		if errors.Is(err, errViewMovedOn) {
			return false
		}
		failure, verdict = err, evidence.Judge(check, view)
		// The look waits for a page whose script is busy, and that script may have begun more.
		_, stillSettled := p.state()
		if settled = settled && stillSettled; settled && settledAt.IsZero() {
			settledAt = time.Now()
		}
		switch {
		case failure != nil, verdict.Passes() && !verdict.MayChange && (settled || time.Since(state.loadedAt) >= busyGrace):
			return true
		case settled && (!verdict.MayChange || time.Since(settledAt) >= drawGrace):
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

func isBadSelector(err error) bool {
	thrown, ok := errors.AsType[devtools.ScriptError](err)
	return ok && strings.Contains(string(thrown), "not a valid selector")
}
