package profile

import (
	"context"
	"slices"
	"strings"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
)

const (
	// watchInterval is how often the watcher looks where the person is.
	watchInterval = 500 * time.Millisecond
	// maxAutomaticCaptures bounds the captures that the person has not asked for. Each takes a sandbox.
	maxAutomaticCaptures = 20
)

// interactiveWatcher follows an interactive login, and captures it once the person is logged in.
type interactiveWatcher struct {
	manager  *Manager
	login    *Interactive
	session  *supervisor.Session
	request  InteractiveRequest
	observer *browser.Onlooker
	// knownPasskeys are the passkeys that the profile had at the start.
	knownPasskeys []browser.Passkey

	automaticCapturesLeft int
	// lastLocation is where the person was at the last look, and triedLocation is where a capture was last tried.
	lastLocation, triedLocation string
}

// run opens the first page, calls markStarted, and returns when the login has ended.
func (w *interactiveWatcher) run(p core.Profile, markStarted func()) error {
	ctx := w.session.Context
	b, err := browser.ConnectToWatch(ctx, w.session.Agent, wire.BrowserPort)
	if err != nil {
		return err
	}
	defer b.Close()
	if err := w.openFirstPage(b, p); err != nil {
		return err
	}
	markStarted()
	// Without a check of a page that the owner has named, any step of the login would pass for its end.
	if ownPage(p) != "" && !p.KeepMachine && !p.Check.None {
		w.automaticCapturesLeft = maxAutomaticCaptures
	}
	expired := time.After(time.Until(w.login.ExpiresAt))
	for !w.login.hasEnded() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-b.Root().Ended():
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return core.Errorf(core.CodeGuestFailed, "the login's browser has crashed; begin again")
		case <-expired:
			return core.Errorf(core.CodeConflict, "nobody logged in before the link expired; begin again")
		case <-w.login.finished:
			w.captureOnRequest()
		case <-time.After(watchInterval):
			w.captureIfArrived(p)
		}
	}
	return nil
}

func (w *interactiveWatcher) openFirstPage(b *browser.Browser, p core.Profile) error {
	ctx := w.session.Context
	passkeys, err := w.manager.usablePasskeys(p)
	if err != nil {
		return err
	}
	w.knownPasskeys = passkeys.Keys
	if len(w.knownPasskeys) > 0 {
		if err := w.manager.reserveSignatures(ctx, p.ID); err != nil {
			return err
		}
	}
	w.observer, err = b.LookOn(ctx, w.request.URL, w.knownPasskeys, canKeepPasskeys(p))
	return err
}

// captureOnRequest captures the login of a person who says that they are done. If that fails, it tells them why.
func (w *interactiveWatcher) captureOnRequest() {
	w.login.setProgress(Progress{Status: Checking})
	err := w.capture()
	if err == nil {
		return
	}
	ctx := w.session.Context
	w.manager.logIfInternal(ctx, err)
	message := w.login.explain(err) + w.manager.blockedHostsHint(ctx, w.login.Tenant, w.session.ID)
	w.login.setProgress(Progress{Status: Waiting, Message: message})
}

// captureIfArrived tries a capture if the person has stayed on the same pages of the site for two looks in a row.
func (w *interactiveWatcher) captureIfArrived(p core.Profile) {
	awaitsPasskey := w.request.Passkey && len(w.enrolledPasskeys()) == 0
	if w.automaticCapturesLeft == 0 || !w.login.touched.Load() || awaitsPasskey {
		return
	}
	previous := w.lastLocation
	w.lastLocation = w.locationOnSite(p)
	if w.lastLocation == "" {
		w.triedLocation = ""
		return
	}
	if w.lastLocation != previous || w.lastLocation == w.triedLocation {
		return
	}
	w.triedLocation = w.lastLocation
	w.automaticCapturesLeft--
	w.login.setProgress(Progress{Status: Checking})
	_ = w.capture() // the person has not said that they are done, so a failure is not worth showing
	w.login.setProgress(Progress{Status: Waiting})
}

// locationOnSite returns the URLs of the person's tabs, if those have come to rest and one is on the profile's own
// site, past its login page. Otherwise it returns "".
func (w *interactiveWatcher) locationOnSite(p core.Profile) string {
	loginPage := planOf(p, core.Login{}).rules.Page
	isPastLogin := func(address string) bool {
		return !loginPage.Matches(address) && browser.SiteOf(address) == browser.SiteOf(ownPage(p))
	}
	urls := w.observer.Resting(w.session.Context)
	if !slices.ContainsFunc(urls, isPastLogin) {
		return ""
	}
	return strings.Join(urls, " ")
}

// enrolledPasskeys returns the passkeys that the person has enrolled during this login.
func (w *interactiveWatcher) enrolledPasskeys() []browser.Passkey {
	return newPasskeys(w.observer.Passkeys(), w.knownPasskeys)
}
