package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"cubby/internal/browser"
	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/supervisor"
	"cubby/internal/storage/store"
	"cubby/internal/sys/tail"
)

// attempt is one login.
type attempt struct {
	*job
	credentials
	recipe   Recipe
	passkeys passkeyRing
	// network is what it may reach with the password. While isOpen, it has typed none, and reaches any host.
	network core.Network
	isOpen  bool
	draft   draft
	tally   tally
	// blocked ends a sentence with the hosts that the login was kept from, if any.
	blocked string
	// checkMayOverrule is set if what looks like the form's refusal may be a field of the page behind it.
	checkMayOverrule bool
	// counted is set once the site is about to be given a credential, and accepted once it seems to have taken them all.
	counted, accepted bool
}

// logIn makes a new generation the profile's. If that fails, the old one stays in service.
func (j *job) logIn(why urge) error {
	if j.failedAt.After(j.asked) {
		return j.failure
	}
	if !j.profile.CanLogIn() {
		return required(j.profile, "has no way to log in by itself, and %s; run: cubby profile login %s --interactive, or: cubby profile import %[2]s FILE",
			cmp.Or(j.profile.Failure, "no login that it can use"), j.profile.Name)
	}
	a, err := j.newAttempt()
	if err == nil {
		if err := mayLogIn(j.profile, a.digest, why, now()); err != nil {
			return err
		}
		err = a.settleCount(a.hide(a.run()))
	}
	err = j.fail("could not log in", err)
	if err != nil && j.ctx.Err() == nil {
		j.failure, j.failedAt = err, time.Now()
	}
	return err
}

func (j *job) newAttempt() (a *attempt, err error) {
	a = &attempt{job: j}
	if a.recipe, err = j.recipeOf(j.profile); err != nil {
		return nil, err
	}
	if a.passkeys, err = j.usablePasskeys(j.profile); err != nil {
		return nil, err
	}
	// A profile that a person has logged in has no form but the one at which the passkey was enrolled.
	if j.profile.Method == core.ByCookies {
		a.recipe.Form = &Form{URL: a.passkeys.FormURL, NoPassword: true}
	}
	a.credentials, err = j.credentialsOf(j.ctx, j.profile.Tenant, a.recipe)
	if code := core.CodeOf(err); code == core.CodeSecretNotFound || code == core.CodeInvalid {
		return nil, refuse(core.CauseWrongCredentials, "%v", err)
	}
	a.tally = tally{before: j.profile, digest: a.digest}
	return a, err
}

// count comes just before the site is given a credential.
func (a *attempt) count() error {
	if a.counted {
		return nil
	}
	a.counted = true
	return a.change(store.ProfileChange{Amend: a.tally.begin})
}

// accept notes that the site seems to have taken the credentials, so that a crash from here on is no failed login.
func (a *attempt) accept() error {
	a.accepted = true
	return a.change(store.ProfileChange{Amend: a.tally.withdraw})
}

// settleCount stores what an attempt's outcome means for the back-off, and returns that outcome.
func (a *attempt) settleCount(outcome error) error {
	if outcome == nil || !a.counted {
		return outcome
	}
	amend := func(p *core.Profile) { a.tally.fail(p, now(), a.accepted && !isRefusal(outcome)) }
	if a.ctx.Err() != nil && !isRefusal(outcome) {
		amend = a.tally.withdraw
	}
	return errors.Join(outcome, a.change(store.ProfileChange{Amend: amend}))
}

// hide masks the secrets in all that is said of the attempt.
func (a *attempt) hide(err error) error {
	if refused, ok := errors.AsType[*refusal](err); ok {
		refused.reason = a.hidden.Text(refused.reason)
		return refused
	}
	if err != nil && a.hidden.Text(err.Error()) != err.Error() {
		return core.Errorf(core.CodeOf(err), "%s", a.hidden.Text(err.Error()))
	}
	return err
}

func (a *attempt) run() (err error) {
	if a.draft, err = a.newDraft(core.FromLogin); err != nil {
		return err
	}
	defer a.draft.discard()
	a.draft.User = a.profile.User
	var atFirst core.Network
	atFirst, a.network = a.loginNetworks()
	a.isOpen = atFirst.Open
	var dropped string
	var doubt error
	err = a.errand(host.LoginSpec{Network: atFirst}, func(e *supervisor.Session, b *browser.Browser) error {
		if a.hosts != nil {
			a.boundBySecrets = e.ID
		}
		err := a.witness(e, b, a.logInWith(e, b))
		switch {
		case isRefusal(err) && a.checkMayOverrule:
			doubt = err
		case err != nil:
			return err
		case a.draft.basic == nil:
			if err := a.accept(); err != nil {
				return err
			}
		}
		if a.draft.loginHosts, err = a.hostsUsedBy(e, time.Time{}); err != nil {
			return err
		}
		a.blocked = a.blockedIn(e)
		state, err := e.Agent.ReadLogin(e.Context)
		a.draft.state, dropped = withoutSecrets(state, a.unkept)
		if err != nil || !a.keepsMachine() {
			return err
		}
		if err := a.setNetwork(e.Context, e, a.keptMachineNetwork()); err != nil {
			return err
		}
		return a.finish(e, b, &a.draft)
	})
	if err == nil && !a.keepsMachine() {
		err = a.build(&a.draft)
	}
	if doubt != nil && err != nil {
		return doubt
	}
	if err != nil {
		return a.explainFailedCheck(err, dropped)
	}
	return a.commit(a.draft, "")
}

// keepsMachine is false for an HTTP login, of which the machine that found it has nothing.
func (a *attempt) keepsMachine() bool { return a.profile.KeepMachine && a.draft.basic == nil }

// explainFailedCheck rewords the refusal of a check that followed a login.
func (a *attempt) explainFailedCheck(err error, dropped string) error {
	refused, isRefused := errors.AsType[*refusal](err)
	switch {
	case !isRefused:
	case a.draft.basic != nil && refused.cause == core.CauseLoggedOut:
		refused.cause = core.CauseWrongCredentials
		refused.reason = "the site did not take the user and password as an HTTP login: " + refused.reason + correctCredentials
	case a.accepted && refused.cause == core.CauseLoggedOut:
		refused.reason = "the login ended, but its check failed: " + refused.reason + cmp.Or(a.blocked, a.hint(dropped))
	case a.accepted:
		refused.reason += a.blocked + leftBehind(dropped)
	}
	return err
}

func (a *attempt) hint(dropped string) string {
	switch {
	case a.profile.KeepMachine:
		return "; if a reload of the site's page logs out, no check can judge its login, and it needs --no-check"
	case dropped != "":
		return leftBehind(dropped)
	case len(a.draft.state.LeftOut) > 0:
		return "; if the login is in what could not be carried over, it needs --keep-machine: " + a.draft.state.LeftOut[0]
	}
	return "; if the site keeps its login only in the page's memory, it needs --keep-machine"
}

func leftBehind(dropped string) string {
	if dropped == "" {
		return ""
	}
	return fmt.Sprintf("; the %.80s was left behind, since it holds one of the login's secrets", tail.Clean(dropped))
}

func (a *attempt) logInWith(e *supervisor.Session, b *browser.Browser) error {
	if a.recipe.Script != nil {
		return a.logInByScript(e, b)
	}
	limit := a.recipe.timeout()
	tooLong := refuse(core.CauseStepNotUnderstood, "the form login did not end within %v; allow longer with --login-timeout", limit)
	ctx, cancel := context.WithTimeoutCause(e.Context, limit, tooLong)
	defer cancel()
	return a.logInByForm(ctx, e, b)
}
