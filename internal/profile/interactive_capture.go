package profile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"cubby/internal/browser"
	"cubby/internal/gateway/mask"
	"cubby/internal/guest/wire"
	"cubby/internal/host"
	"cubby/internal/sandbox"
)

const (
	lookInterval = 500 * time.Millisecond
	// maxGuesses bounds the checks that nobody has asked for. Each takes a sandbox.
	maxGuesses = 20
)

var errBlind = errors.New("the check passes without a login")

// attendance waits for a person to be logged in, and captures that.
type attendance struct {
	*Manager
	login    *Interactive
	errand   *host.Errand
	onlooker *browser.Onlooker
}

func (a *attendance) run(p sandbox.Profile, address string, started func()) error {
	ctx := a.errand.Context
	b, err := browser.ConnectToWatch(ctx, a.errand.Agent, wire.BrowserPort)
	if err != nil {
		return err
	}
	defer b.Close()
	if a.onlooker, err = b.LookOn(ctx, address, nil, false); err != nil {
		return err
	}
	started()
	guesses := maxGuesses
	// With no page of its own to check, any step of the login would pass for its end.
	if p.StartURL+p.Check.URL == "" || p.KeepMachine {
		guesses = 0
	}
	expired := time.After(time.Until(a.login.ExpiresAt))
	for seen, tried := "", ""; !a.login.hasEnded(); {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-b.Root().Ended():
			return cmp.Or(context.Cause(ctx), sandbox.Errorf(sandbox.CodeGuestFailed, "the login's browser has crashed; begin again"))
		case <-expired:
			return sandbox.Errorf(sandbox.CodeConflict, "nobody logged in before the link expired; begin again")
		case <-a.login.finish:
			a.login.report(Progress{Status: Checking})
			if err := a.capture(true); err != nil {
				a.report(ctx, err)
				a.login.report(Progress{Status: Waiting, Message: a.login.explain(err) + a.blockedHosts(ctx, p.Tenant, a.errand.ID)})
			}
		case <-time.After(lookInterval):
			if guesses == 0 || !a.login.touched.Load() {
				continue
			}
			before := seen
			if seen = a.arrival(p); seen == "" {
				tried = ""
			} else if seen == before && seen != tried {
				a.login.report(Progress{Status: Checking})
				if tried, guesses = seen, guesses-1; errors.Is(a.capture(false), errBlind) {
					guesses = 0
				}
				a.login.report(Progress{Status: Waiting})
			}
		}
	}
	return nil
}

// arrival describes where the person is, if they have come to rest on the profile's own site, past its login page.
func (a *attendance) arrival(p sandbox.Profile) string {
	check, urls := planOf(p, sandbox.Login{}).check, a.onlooker.Resting(a.errand.Context)
	if !slices.ContainsFunc(urls, func(address string) bool {
		return !check.LoginPage.Matches(address) && slices.Equal(sitesOf(nil, address), sitesOf(nil, check.URL))
	}) {
		return ""
	}
	return strings.Join(urls, " ")
}

// capture tries the person's cookies and storage in another sandbox, so that a check which comes too early disturbs nothing.
func (a *attendance) capture(asked bool) error {
	e := a.errand
	return a.work(e.Context, a.login.Binding, time.Now(), func(j *job) error {
		// A login that is cancelled must not come into service.
		interrupt := j.interrupt
		defer context.AfterFunc(e.Context, func() { interrupt(context.Cause(e.Context)) })()
		d, err := j.newDraft(sandbox.FromHand)
		if err != nil {
			return err
		}
		defer d.discard()
		landed := a.onlooker.Resting(e.Context)
		state, err := e.Agent.ReadLogin(e.Context)
		if err != nil {
			return err
		}
		secrets := typedSecrets(a.onlooker.Passwords())
		var dropped string
		d.state, dropped = withoutSecrets(state, secrets)
		if d.Spare = nil; j.profile.StartURL+j.profile.Check.URL == "" {
			if len(landed) == 0 {
				return required(j.profile, "is not logged in yet: the page asks for a password or a code")
			}
			d.LandedURL = secrets.Text(landed[0])
		}
		if j.profile.KeepMachine {
			err = inBrowser(func(e *host.Errand, b *browser.Browser) error { return j.finish(e, b, &d) })(e)
		} else {
			err = j.build(&d)
		}
		if refused, ok := errors.AsType[*refusal](err); ok {
			return required(j.profile, "is not logged in yet: %s", secrets.Text(refused.reason+leftBehind(dropped)))
		}
		if err == nil && d.Blind && !asked {
			err = errBlind
		}
		if err = cmp.Or(err, context.Cause(e.Context)); err == nil {
			err = j.commit(d, "")
		}
		if err == nil {
			a.login.report(Progress{Status: Done, Generation: j.current.Number})
		}
		return err
	})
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
