package profile

import (
	"context"
	"errors"
	"slices"
	"time"

	"cubby/internal/browser/cookies"
	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/gateway/mask"
)

// capture makes the person's login the current generation, if it passes its check.
// The check runs in another sandbox, so that a capture which comes too early disturbs nothing.
func (w *interactiveWatcher) capture() error {
	ctx := w.session.Context
	_, err := w.manager.runJob(ctx, jobSpec{w.login.Binding, time.Now(), jobLockOnly}, func(j *job) error {
		// A login that is cancelled must not be published.
		stop := context.AfterFunc(ctx, func() { j.cancel(context.Cause(ctx)) })
		defer stop()
		d, err := j.newDraft(core.FromHand)
		if err != nil {
			return err
		}
		defer d.release()
		if err := w.buildDraft(j, d); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := j.addPasskeys(w.enrolledPasskeys(), w.request.URL); err != nil {
			return err
		}
		if err := j.publish(d); err != nil {
			return err
		}
		w.login.setProgress(Progress{Status: Done, Generation: j.current.Number})
		return nil
	})
	return err
}

// buildDraft gives a draft the person's cookies and storage, checks them, and takes the snapshot.
func (w *interactiveWatcher) buildDraft(j *job, d *draft) error {
	route := w.route(j.profile)
	landedURL, err := w.landingPage(j.profile, route)
	// If the owner has named a page, the check can do without the landing page.
	if err != nil && ownPage(j.profile) == "" {
		return err
	}
	// An enrolment ends in the account's security settings, perhaps on its recovery codes, which no fork should show.
	if len(w.enrolledPasskeys()) > 0 && landedURL != "" {
		landedURL = evidence.OriginOf(landedURL) + "/"
	}
	state, err := w.session.Agent.ReadLogin(w.session.Context)
	if err != nil {
		return err
	}
	passwords := w.typedPasswords()
	state, firstDropped := withoutSecrets(state, passwords)
	d.state = state
	d.IgnoredExpiries = nil
	d.LandedURL = passwords.Text(landedURL)
	d.formURL = w.request.URL
	d.loginOrigins = route.loginOrigins()
	if j.profile.IsFenced() {
		d.state = ownPartOfDraft(d, j.profile)
	}

	if j.profile.KeepMachine {
		err = j.withBrowser(w.session, func(box *loginSandbox) error { return j.checkAndCapture(box, d) })
	} else {
		err = j.build(d)
	}
	if failed, isFailure := errors.AsType[*loginFailure](err); isFailure {
		reason := passwords.Text(failed.reason + droppedEntryHint(firstDropped))
		return required(j.profile, "is not logged in yet: %s", reason)
	}
	return err
}

// route returns what the person's way through the login has shown of the site's identity provider.
func (w *interactiveWatcher) route(p core.Profile) *loginRoute {
	route := newLoginRoute(w.request.URL, ownPage(p))
	for _, address := range w.observer.PasswordURLs() {
		route.recordFirstPage(address)
		route.recordCredentialRequest([]string{evidence.OriginOf(address)})
	}
	return route
}

// landingPage returns the page at which the person's login has ended.
func (w *interactiveWatcher) landingPage(p core.Profile, route *loginRoute) (string, error) {
	urls := w.observer.Resting(w.session.Context)
	if len(urls) == 0 {
		return "", required(p, "is not logged in yet: the page asks for a password or a code")
	}
	for _, address := range urls {
		if !route.isLoginHost(address) {
			return address, nil
		}
	}
	return "", required(p, "is not logged in yet: the page is still at %s; "+
		"if that is the site itself, name its page with --start-url", hostOf(urls[0]))
}

// typedPasswords returns what the person has typed into password fields, in each spelling that a page may store.
func (w *interactiveWatcher) typedPasswords() mask.Set {
	var spellings []string
	for _, password := range w.observer.Passwords() {
		spellings = append(spellings, spellingsToScrub(password)...)
	}
	return mask.New(spellings...)
}

// ownPartOfDraft returns the part of a draft's state that is from the profile's sites, and from the sites that asked
// for a password. The person may have visited other sites too.
func ownPartOfDraft(d *draft, p core.Profile) webstate.State {
	pages := slices.Concat(d.loginOrigins, []string{ownPage(p), p.FormOrigin, d.formURL, d.LandedURL})
	sites := slices.Concat(View{Profile: p}.Sites(), sameSiteAs(pages...))
	own := cookies.File{State: d.state}.Only(sites).State
	own.LeftOut = d.state.LeftOut
	return own
}
