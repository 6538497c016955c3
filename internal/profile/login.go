package profile

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/sys/tail"
)

// attempt is one automatic login, by a form or a script.
type attempt struct {
	*job
	recipe      Recipe
	credentials credentials
	passkeys    passkeySet
	draft       *draft

	// network is what the login may reach once it has the password.
	network core.Network
	// isOpen is set while the login can reach any host.
	isOpen bool

	counter failureCounter
	// counted is set once the site is about to be given a credential.
	counted bool
	// accepted is set once the site seems to have taken all the credentials.
	accepted bool

	// checkMayOverrule is set if what looks like a refused password may be a password field on the page after the form.
	checkMayOverrule bool
	// suspectedFailure is that refusal. The attempt goes on, and reports it only if a later step fails.
	suspectedFailure error
	// blockedHint and firstDropped help to explain a failed check. They name the hosts that the login could not reach,
	// and the first entry of its state that held a secret.
	blockedHint, firstDropped string
}

// logIn logs in, and publishes the result as a new generation. If it fails, the current generation stays.
func (j *job) logIn(trigger loginTrigger) error {
	// The callers that were waiting during a failed login share its error.
	if j.state.loginFailedAt.After(j.requestedAt) {
		return j.state.loginErr
	}
	if !j.profile.CanLogIn() {
		return required(j.profile, "has no way to log in by itself, and %s; "+
			"run: cubby profile login %s --interactive, or: cubby profile import %[2]s FILE",
			cmp.Or(j.profile.Failure, "no login that it can use"), j.profile.Name)
	}
	a, err := j.newAttempt()
	if err != nil {
		return j.recordFailedLogin(err)
	}
	if err := checkBackOff(j.profile, a.credentials.digest, trigger, now()); err != nil {
		return err
	}
	if err := a.run(); err != nil {
		err = a.maskSecrets(err)
		return j.recordFailedLogin(errors.Join(err, a.countFailure(err)))
	}
	return nil
}

// recordFailedLogin stores a login's error, and keeps it for the callers that are waiting.
func (j *job) recordFailedLogin(err error) error {
	err = j.recordFailure("could not log in", err)
	if j.ctx.Err() == nil {
		j.state.loginErr = err
		j.state.loginFailedAt = time.Now()
	}
	return err
}

func (j *job) newAttempt() (*attempt, error) {
	recipe, err := j.recipeOf(j.profile)
	if err != nil {
		return nil, err
	}
	passkeys, err := j.usablePasskeys(j.profile)
	if err != nil {
		return nil, err
	}
	// A profile that only a person has logged in uses the form at which the passkey was enrolled.
	if j.profile.Method == core.ByCookies {
		recipe.Form = &Form{URL: passkeys.FormURL, NoPassword: true}
	}
	secrets, err := j.credentialsOf(j.ctx, j.profile.Tenant, recipe)
	if code := core.CodeOf(err); code == core.CodeSecretNotFound || code == core.CodeInvalid {
		return nil, failure(core.CauseWrongCredentials, "%v", err)
	}
	if err != nil {
		return nil, err
	}
	counter := failureCounter{before: j.profile, digest: secrets.digest}
	return &attempt{job: j, recipe: recipe, credentials: secrets, passkeys: passkeys, counter: counter}, nil
}

func (a *attempt) run() (err error) {
	a.draft, err = a.newDraft(core.FromLogin)
	if err != nil {
		return err
	}
	defer a.draft.release()
	a.draft.User = a.profile.User
	if err := a.logInAndBuild(); err != nil {
		if a.suspectedFailure != nil {
			return a.suspectedFailure
		}
		return a.explainFailedCheck(err)
	}
	return a.publish(a.draft)
}

// logInAndBuild logs in in one sandbox, and builds the draft in another, unless the profile keeps the first machine.
func (a *attempt) logInAndBuild() error {
	before, after := a.loginNetworks()
	a.network = after
	a.isOpen = before.Open
	err := a.withLoginSandbox(host.LoginSpec{Network: before}, func(box *loginSandbox) error {
		box.boundBySecrets = a.credentials.hosts != nil
		if err := a.submitCredentials(box); err != nil {
			return err
		}
		if err := a.readSession(box); err != nil {
			return err
		}
		if !a.keepsMachine() {
			return nil
		}
		if err := a.setNetwork(box, a.keptMachineNetwork()); err != nil {
			return err
		}
		return a.checkAndCapture(box, a.draft)
	})
	if err != nil || a.keepsMachine() {
		return err
	}
	return a.build(a.draft)
}

// submitCredentials runs the script, or fills in the form.
func (a *attempt) submitCredentials(box *loginSandbox) error {
	logIn := a.logInByForm
	if a.recipe.Script != nil {
		logIn = a.logInByScript
	}
	if err := logIn(box); err != nil {
		err = a.addDiagnostics(box, err)
		if !isLoginFailure(err) || !a.checkMayOverrule {
			return err
		}
		a.suspectedFailure = err
		return nil
	}
	// The site has not seen an HTTP Basic login yet. The check sends it first.
	if a.draft.basic != nil {
		return nil
	}
	// From here on, a crash is no failed login.
	a.accepted = true
	return a.update(a.counter.undo)
}

// readSession gives the draft the sandbox's cookies and storage, and the hosts that the login has used.
func (a *attempt) readSession(box *loginSandbox) error {
	hosts, err := a.hostsUsedBy(box, time.Time{})
	if err != nil {
		return err
	}
	a.draft.loginHosts = hosts
	a.blockedHint = a.blockedHostsHintFor(box)
	state, err := box.Agent.ReadLogin(box.Context)
	if err != nil {
		return err
	}
	a.draft.state, a.firstDropped = withoutSecrets(state, a.credentials.scrubbed)
	return nil
}

// keepsMachine reports whether the machine that logs in is captured.
// It is not after an HTTP Basic login, of which that machine holds nothing.
func (a *attempt) keepsMachine() bool { return a.profile.KeepMachine && a.draft.basic == nil }

// countAttempt must be called before the site is given a credential.
func (a *attempt) countAttempt() error {
	if a.counted {
		return nil
	}
	a.counted = true
	return a.update(a.counter.begin)
}

// countFailure stores what the attempt's error means for the back-off.
func (a *attempt) countFailure(err error) error {
	switch {
	case !a.counted:
		return nil
	case a.ctx.Err() != nil && !isLoginFailure(err):
		return a.update(a.counter.undo)
	}
	credentialsWereGood := a.accepted && !isLoginFailure(err)
	return a.update(func(p *core.Profile) { a.counter.fail(p, now(), credentialsWereGood) })
}

// maskSecrets removes the login's secrets from an error's message.
func (a *attempt) maskSecrets(err error) error {
	if failed, isFailure := errors.AsType[*loginFailure](err); isFailure {
		failed.reason = a.credentials.masked.Text(failed.reason)
		return failed
	}
	if masked := a.credentials.masked.Text(err.Error()); masked != err.Error() {
		return core.Errorf(core.CodeOf(err), "%s", masked)
	}
	return err
}

// explainFailedCheck rewords the failure of the check that has followed a login. It leaves other errors alone.
func (a *attempt) explainFailedCheck(err error) error {
	failed, isFailure := errors.AsType[*loginFailure](err)
	if !isFailure {
		return err
	}
	switch {
	case a.draft.basic != nil && failed.cause == core.CauseLoggedOut:
		failed.cause = core.CauseWrongCredentials
		failed.reason = "the site did not take the user and password as an HTTP login: " +
			failed.reason + correctCredentialsHint
	case a.accepted && failed.cause == core.CauseLoggedOut:
		failed.reason = "the login ended, but its check failed: " + failed.reason + a.lostSessionHint()
	case a.accepted:
		failed.reason += a.blockedHint + droppedEntryHint(a.firstDropped)
	}
	return err
}

// lostSessionHint gives the likeliest reason why a login that the site has accepted fails its check.
func (a *attempt) lostSessionHint() string {
	switch {
	case a.blockedHint != "":
		return a.blockedHint
	case a.profile.KeepMachine:
		return "; if a reload of the site's page logs out, no check can judge its login, and it needs --no-check"
	case a.firstDropped != "":
		return droppedEntryHint(a.firstDropped)
	case len(a.draft.state.LeftOut) > 0:
		return "; if the login is in what could not be carried over, it needs --keep-machine: " +
			a.draft.state.LeftOut[0]
	}
	return "; if the site keeps its login only in the page's memory, it needs --keep-machine"
}

// droppedEntryHint names the entry that withoutSecrets has dropped, if any.
func droppedEntryHint(entry string) string {
	if entry == "" {
		return ""
	}
	return fmt.Sprintf("; the %.80s was left behind, since it holds one of the login's secrets", tail.Clean(entry))
}
