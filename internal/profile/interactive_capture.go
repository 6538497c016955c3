package profile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"cubby/internal/browser"
	"cubby/internal/browser/cookies"
	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
	"cubby/internal/network/gateway/mask"
)

const (
	lookInterval = 500 * time.Millisecond
	// maxGuesses bounds the checks that nobody has asked for. Each takes a sandbox.
	maxGuesses = 20
)

// attendance waits for a person to be logged in, and captures that.
type attendance struct {
	*Manager
	login    *Interactive
	errand   *supervisor.Session
	request  InteractiveRequest
	onlooker *browser.Onlooker
	// passkeys are those that the profile had at the start.
	passkeys []browser.Passkey
}

func (a *attendance) run(p core.Profile, started func()) error {
	ctx := a.errand.Context
	b, err := browser.ConnectToWatch(ctx, a.errand.Agent, wire.BrowserPort)
	if err != nil {
		return err
	}
	defer b.Close()
	if err := a.lookOn(ctx, b, p); err != nil {
		return err
	}
	started()
	guesses := maxGuesses
	// With no page of its own to check, or no check, any step of the login would pass for its end.
	if ownPage(p) == "" || p.KeepMachine || p.Check.None {
		guesses = 0
	}
	expired := time.After(time.Until(a.login.ExpiresAt))
	for seen, tried := "", ""; !a.login.hasEnded(); {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-b.Root().Ended():
			return cmp.Or(context.Cause(ctx), core.Errorf(core.CodeGuestFailed, "the login's browser has crashed; begin again"))
		case <-expired:
			return core.Errorf(core.CodeConflict, "nobody logged in before the link expired; begin again")
		case <-a.login.finish:
			a.login.report(Progress{Status: Checking})
			if err := a.capture(); err != nil {
				a.report(ctx, err)
				a.login.report(Progress{Status: Waiting, Message: a.login.explain(err) + a.blockedHosts(ctx, p.Tenant, a.errand.ID)})
			}
		case <-time.After(lookInterval):
			if guesses == 0 || !a.login.touched.Load() || (a.request.Passkey && len(a.enrolled()) == 0) {
				continue
			}
			before := seen
			if seen = a.arrival(p); seen == "" {
				tried = ""
			} else if seen == before && seen != tried {
				a.login.report(Progress{Status: Checking})
				tried, guesses = seen, guesses-1
				_ = a.capture() // the person has not said that they are done
				a.login.report(Progress{Status: Waiting})
			}
		}
	}
	return nil
}

func (a *attendance) lookOn(ctx context.Context, b *browser.Browser, p core.Profile) error {
	ring, err := a.usablePasskeys(p)
	if err != nil {
		return err
	}
	if a.passkeys = ring.Keys; len(a.passkeys) > 0 {
		if err := a.reserveSignatures(ctx, p.ID); err != nil {
			return err
		}
	}
	a.onlooker, err = b.LookOn(ctx, a.request.URL, a.passkeys, takesPasskeys(p))
	return err
}

func (a *attendance) enrolled() []browser.Passkey {
	return newPasskeys(a.onlooker.Passkeys(), a.passkeys)
}

// route is what the person's way has shown of the site's provider.
func (a *attendance) route(p core.Profile) *loginRoute {
	route := newLoginRoute(a.request.URL, ownPage(p))
	for _, address := range a.onlooker.PasswordURLs() {
		route.noteFirstPage(address)
		route.noteCredential([]string{evidence.OriginOf(address)})
	}
	return route
}

// landing returns the page at which the person's login has ended.
func (a *attendance) landing(p core.Profile, route *loginRoute) (string, error) {
	resting := a.onlooker.Resting(a.errand.Context)
	if len(resting) == 0 {
		return "", required(p, "is not logged in yet: the page asks for a password or a code")
	}
	at := slices.IndexFunc(resting, func(address string) bool { return !route.isLoginHost(address) })
	if at < 0 {
		return "", required(p, "is not logged in yet: the page is still at %s; if that is the site itself, name its page with --start-url", hostOf(resting[0]))
	}
	return resting[at], nil
}

// arrival describes where the person is, if they have come to rest on the profile's own site, past its login page.
func (a *attendance) arrival(p core.Profile) string {
	loginPage, urls := planOf(p, core.Login{}).rules.Page, a.onlooker.Resting(a.errand.Context)
	if !slices.ContainsFunc(urls, func(address string) bool {
		return !loginPage.Matches(address) && browser.SiteOf(address) == browser.SiteOf(ownPage(p))
	}) {
		return ""
	}
	return strings.Join(urls, " ")
}

// capture tries the person's cookies and storage in another sandbox, so that a check which comes too early disturbs nothing.
func (a *attendance) capture() error {
	e := a.errand
	return a.work(e.Context, a.login.Binding, time.Now(), func(j *job) error {
		// A login that is cancelled must not come into service.
		interrupt := j.interrupt
		defer context.AfterFunc(e.Context, func() { interrupt(context.Cause(e.Context)) })()
		d, err := j.newDraft(core.FromHand)
		if err != nil {
			return err
		}
		defer d.discard()
		route := a.route(j.profile)
		landed, err := a.landing(j.profile, route)
		if err != nil && ownPage(j.profile) == "" {
			return err
		}
		state, err := e.Agent.ReadLogin(e.Context)
		if err != nil {
			return err
		}
		secrets := typedSecrets(a.onlooker.Passwords())
		var dropped string
		d.state, dropped = withoutSecrets(state, secrets)
		// An enrolment ends among the account's security settings, perhaps on its recovery codes, which no fork should have open.
		if len(a.enrolled()) > 0 && landed != "" {
			landed = evidence.OriginOf(landed) + "/"
		}
		d.IgnoredExpiries, d.LandedURL = nil, secrets.Text(landed)
		d.formURL, d.loginOrigins = a.request.URL, route.loginOrigins()
		if j.profile.IsFenced() {
			d.state = ownPartByHand(d, View{Profile: j.profile})
		}
		if j.profile.KeepMachine {
			err = inBrowser(func(e *supervisor.Session, b *browser.Browser) error { return j.finish(e, b, &d) })(e)
		} else {
			err = j.build(&d)
		}
		if refused, ok := errors.AsType[*refusal](err); ok {
			return required(j.profile, "is not logged in yet: %s", secrets.Text(refused.reason+leftBehind(dropped)))
		}
		if err = cmp.Or(err, context.Cause(e.Context)); err == nil {
			err = j.keepPasskeys(a.enrolled(), a.request.URL)
		}
		if err == nil {
			err = j.commit(d, "")
		}
		if err == nil {
			a.login.report(Progress{Status: Done, Generation: j.current.Number})
		}
		return err
	})
}

// ownPartByHand leaves out what a person's browser has from other sites than the profile's and those that asked for a password.
func ownPartByHand(d draft, view View) webstate.State {
	pages := slices.Concat(d.loginOrigins, []string{ownPage(view.Profile), view.FormOrigin, d.formURL, d.LandedURL})
	own := cookies.File{State: d.state}.Only(slices.Concat(view.Sites(), sameSiteAs(pages...))).State
	own.LeftOut = d.state.LeftOut
	return own
}

func typedSecrets(passwords []string) mask.Set {
	var spellings []string
	for _, password := range passwords {
		if len(password) >= minScrubbed {
			spellings = append(spellings, scriptSpellings(password)...)
		}
	}
	return mask.New(spellings...)
}
