package browser

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"cubby/internal/guest/devtools"
	"cubby/internal/guest/wire"
	"cubby/internal/sandbox"
	"cubby/internal/tail"
)

const (
	// loadLimit leaves room for an emulated guest on a busy host.
	loadLimit = 2 * time.Minute
	// selectorGrace is how long a page that has settled has to show the selector.
	selectorGrace = 5 * time.Second
	// busyGrace is how long after its load a page that does not settle may show it.
	busyGrace = 3 * time.Second
)

// Check tells a live login from a dead one.
type Check struct {
	URL       string
	LoginPage wire.LoginPage
	Selector  string
	// ByForm takes a password field for a sign of being logged out.
	ByForm bool
}

// LoggedOutError is the outcome of a check that the site has answered, with no.
type LoggedOutError string

func (e LoggedOutError) Error() string { return string(e) }

func loggedOut(format string, args ...any) error { return LoggedOutError(fmt.Sprintf(format, args...)) }

func unavailable(format string, args ...any) error {
	return sandbox.Errorf(sandbox.CodeSiteUnavailable, "the site is not available: "+format, args...)
}

func withLoadLimit(ctx context.Context, address string) (context.Context, func()) {
	return context.WithTimeoutCause(ctx, loadLimit, unavailable("%s did not load within %v", Shown(address), loadLimit))
}

func (l loading) refused() bool {
	return l.status == http.StatusUnauthorized || l.status == http.StatusForbidden || strings.Contains(l.failure, "ERR_INVALID_AUTH_CREDENTIALS")
}

// outage returns an error if the site gave no answer that says anything of a login.
func (l loading) outage() error {
	switch {
	case isTrouble(l.status):
		return unavailable("%s answered %d", Shown(l.url), l.status)
	case l.failure != "" && l.status < http.StatusBadRequest && !l.refused():
		return unavailable("%s could not be loaded (%.80s)", Shown(l.url), tail.Clean(l.failure))
	}
	return nil
}

const hasMatch = `(selector) => document.querySelector(selector) !== null`

// Check returns nil if the page is logged in, and a LoggedOutError if it is not. Any other error says nothing of the login.
func (p *Page) Check(ctx context.Context, check Check) error {
	ctx, cancel := withLoadLimit(ctx, check.URL)
	defer cancel()
	// An answer that the browser has kept proves nothing.
	p.Tell("Network.setBypassServiceWorker", devtools.Params{"bypass": true})
	p.Tell("Network.setCacheDisabled", devtools.Params{"cacheDisabled": true})
	p.begin(check.URL)
	var verdict error
	var settledAt time.Time
	err := p.poll(ctx, func(state loading, settled bool) (decided bool) {
		if !settled {
			settledAt = time.Time{}
		} else if settledAt.IsZero() {
			settledAt = time.Now()
		}
		decided, verdict = p.judge(ctx, check, state, settledAt)
		return decided
	})
	if err != nil {
		return err
	}
	return verdict
}

// judge waits for a page to settle: single sign-on passes through the login page, and an app draws what it remembers before it asks its server.
func (p *Page) judge(ctx context.Context, check Check, state loading, settledAt time.Time) (decided bool, verdict error) {
	settled := !settledAt.IsZero()
	switch {
	case !settled && (check.Selector == "" || state.loadedAt.IsZero() || time.Since(state.loadedAt) < busyGrace):
		return false, nil
	case check.LoginPage.Matches(state.url):
		return settled, loggedOut("%s led to the login page, %s", Shown(check.URL), Shown(state.url))
	case state.outage() != nil:
		return settled, state.outage()
	case state.refused():
		return settled, loggedOut("%s answered %d", Shown(state.url), max(state.status, http.StatusUnauthorized))
	case check.Selector != "":
		return p.judgeBySelector(ctx, check.Selector, state, settledAt)
	case state.status >= http.StatusBadRequest:
		return true, unavailable("%s answered %d; if that lasts, correct the profile's check", Shown(state.url), state.status)
	case !check.ByForm:
		return true, nil
	case state.unauthorized:
		return true, loggedOut("a request of %s was answered with 401", Shown(state.url))
	}
	// An error means that the page has moved on.
	asks, err := p.asksForPassword(ctx)
	if asks {
		return true, loggedOut("%s asks for a password", Shown(state.url))
	}
	return err == nil, nil
}

func (p *Page) judgeBySelector(ctx context.Context, selector string, state loading, settledAt time.Time) (decided bool, verdict error) {
	var found bool
	err := p.Call(ctx, hasMatch, selector, &found)
	if isBadSelector(err) {
		return true, sandbox.Errorf(sandbox.CodeInvalid, "the check's selector, %.200q, is not valid CSS", selector)
	}
	if found || err != nil || settledAt.IsZero() {
		return found, nil //nolint:nilerr // the page has moved on, and is looked at again
	}
	switch asks, _ := p.asksForPassword(ctx); { // a page that has moved on has not settled next time
	case !asks && time.Since(settledAt) < selectorGrace:
		return false, nil
	case !asks && state.troubled && !state.unauthorized:
		return true, unavailable("the requests of %s met a server's error", Shown(state.url))
	}
	return true, loggedOut("%s has nothing that matches %.200q", Shown(state.url), selector)
}

func isBadSelector(err error) bool {
	thrown, ok := errors.AsType[devtools.ScriptError](err)
	return ok && strings.Contains(string(thrown), "not a valid selector")
}
