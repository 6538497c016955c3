package profile

import (
	"context"
	"errors"
	"strings"

	"cubby/internal/browser"
	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/network/gateway/web"
)

// correctCredentialsHint ends the message of a failure that the user's name or the password has caused.
const correctCredentialsHint = "; to correct them, run cubby profile set with --new-password or --user"

// formLogin is an attempt that goes through a site's login pages with the form filler of package browser.
type formLogin struct {
	*attempt
	box   *loginSandbox
	page  Page
	route *loginRoute
	// passwordURL is where the password was typed, once it has been.
	passwordURL string
	// passwordWasSent keeps a second call of the form filler from sending the password again.
	// Within one call, the form filler sees to that itself.
	passwordWasSent bool
}

func (a *attempt) logInByForm(box *loginSandbox) error {
	timeout := a.recipe.timeout()
	tooLong := failure(core.CauseStepNotUnderstood,
		"the form login did not end within %v; allow longer with --login-timeout", timeout)
	ctx, cancel := context.WithTimeoutCause(box.Context, timeout, tooLong)
	defer cancel()
	page, err := box.browser.OpenPage(ctx, visibleTab)
	if err != nil {
		return err
	}
	f := &formLogin{attempt: a, box: box, page: page, route: newLoginRoute(a.recipe.Form.URL, ownPage(a.profile))}
	loginErr := f.walk(ctx)
	if loginErr == nil {
		return nil
	}
	// A blocked page explains any other error.
	if err := a.requireReachable(box, browser.Bare(page.URL())); err != nil {
		return err
	}
	return f.explain(loginErr)
}

// walk goes from the form to the page at which the login ends.
func (f *formLogin) walk(ctx context.Context) error {
	if err := f.installPasskeys(ctx); err != nil {
		return err
	}
	if err := f.openForm(ctx); err != nil {
		return err
	}
	f.draft.formURL = f.recipe.Form.URL
	f.draft.SignInURL = browser.Bare(f.page.URL())
	if scheme := f.page.Challenge(); scheme != "" {
		return f.useHTTPLogin(scheme)
	}
	// This is needed after an error too, because the check may overrule the error.
	defer f.recordLanding()
	err := f.fillIn(ctx)
	// Some sites use a passkey as their page loads, and so never show a form. The check finds out.
	stuck, isStuck := errors.AsType[*browser.StepError](err)
	mayHaveUsedPasskey := isStuck && stuck.Step == browser.StepNoForm && f.hasPasskeys()
	if err != nil && !mayHaveUsedPasskey {
		return err
	}
	f.passwordWasSent = f.passwordURL != ""
	return f.continueToOwnPage(ctx)
}

func (f *formLogin) recordLanding() {
	f.draft.LandedURL = f.credentials.masked.Text(browser.Bare(f.page.URL()))
	f.draft.loginOrigins = f.route.loginOrigins()
}

func (f *formLogin) openForm(ctx context.Context) error {
	err := f.page.Load(ctx, f.recipe.Form.URL)
	f.route.recordFirstPage(f.page.URL())
	return err
}

func (f *formLogin) hasPasskeys() bool { return len(f.passkeys.Keys) > 0 }

func (f *formLogin) password() string { return f.credentials.values[passwordKey] }

func (f *formLogin) installPasskeys(ctx context.Context) error {
	if !f.hasPasskeys() {
		return nil
	}
	if err := f.reserveSignatures(f.ctx, f.profile.ID); err != nil {
		return err
	}
	_, err := f.page.AddPasskeys(ctx, f.passkeys.Keys)
	return err
}

// fillIn tries a passkey alone first, because after a password the site may ask for what only a person has.
func (f *formLogin) fillIn(ctx context.Context) error {
	if !f.hasPasskeys() {
		return f.runFiller(ctx, f.password())
	}
	if err := f.countAttempt(); err != nil {
		return err
	}
	err := f.runFiller(ctx, "")
	_, isStuck := errors.AsType[*browser.StepError](err)
	_, isRefused := errors.AsType[*browser.RefusedError](err)
	if f.password() == "" || (!isStuck && !isRefused) {
		return err
	}
	if err := f.openForm(ctx); err != nil {
		return err
	}
	return f.runFiller(ctx, f.password())
}

func (f *formLogin) runFiller(ctx context.Context, password string) error {
	return f.page.LogIn(ctx, browser.Form{
		User:        f.recipe.Form.User,
		Password:    password,
		Passkey:     f.hasPasskeys(),
		Selectors:   f.recipe.Form.Selectors,
		Code:        f.oneTimeCode,
		Sending:     f.beforePassword,
		IsLoginHost: f.route.isLoginHost,
		MayFrame:    func(address string) bool { return f.mayFillFrame(f.page, address) },
	})
}

// beforePassword is called just before the password is typed into the page or frame at an address.
func (f *formLogin) beforePassword(address string) error {
	if f.passwordWasSent {
		return failure(core.CauseLoggedOut, "%s asks for the password a second time", browser.Shown(address))
	}
	if err := f.admitPasswordOrigin(evidence.OriginOf(address)); err != nil {
		return err
	}
	if err := f.restrictNetwork(f.box, address); err != nil {
		return err
	}
	f.passwordURL = browser.Bare(f.page.URL())
	f.draft.SignInURL = f.passwordURL
	f.route.recordCredentialRequest(append(f.page.Origins(), evidence.OriginOf(address)))
	return f.countAttempt()
}

// oneTimeCode makes a code from the TOTP seed, or else waits for a person to give the code that the site has sent.
func (f *formLogin) oneTimeCode(ctx context.Context, request browser.CodeRequest) (string, error) {
	f.route.recordCredentialRequest(f.page.Origins())
	if err := f.countAttempt(); err != nil {
		return "", err
	}
	text := strings.TrimSpace(f.credentials.values[totpKey])
	if text == "" || request.Sent {
		request.Prompt = f.credentials.masked.Text(request.Prompt)
		return f.awaitCode(ctx, request)
	}
	seed, err := parseSeed(text)
	if err != nil {
		return "", failure(core.CauseWrongCredentials, "%v", err)
	}
	code, err := seed.nextCode(ctx, f.state.lastCode)
	if err != nil {
		return "", err
	}
	f.state.lastCode = code
	return code, nil
}

// continueToOwnPage loads the owner's page if the login has ended elsewhere.
// An identity provider may ask for consent only on the way to that page.
func (f *formLogin) continueToOwnPage(ctx context.Context) error {
	own := ownPage(f.profile)
	if own == "" || f.route.isOwn(f.page.URL()) {
		return nil
	}
	f.route.leaveForm()
	if err := f.page.Load(ctx, own); err != nil {
		return err
	}
	if !f.route.isLoginHost(f.page.URL()) {
		return nil
	}
	return f.runFiller(ctx, f.password())
}

// useHTTPLogin prepares an HTTP Basic login, which the gateway keeps. No browser is given the password, not even this
// one. The check shows whether the password is right.
func (f *formLogin) useHTTPLogin(scheme string) error {
	address, user := browser.Bare(f.page.URL()), f.recipe.Form.User
	if scheme != "basic" {
		return failure(core.CauseStepNotUnderstood,
			"%s asks for an HTTP login by %s, and Cubby has only Basic; log in with a --script",
			browser.Shown(address), scheme)
	}
	if f.password() == "" || strings.Contains(user, ":") {
		return failure(core.CauseWrongCredentials,
			"%s asks for an HTTP login, which needs a password, and a user with no colon%s",
			browser.Shown(address), correctCredentialsHint)
	}
	if err := f.beforePassword(address); err != nil {
		return err
	}
	f.draft.basic = &web.BasicLogin{Origin: evidence.OriginOf(address), User: user, Password: f.password()}
	f.draft.LandedURL = address
	f.draft.SignInURL = ""
	f.draft.formURL = ""
	return nil
}

// explain gives an error of the form filler its cause and its remedy.
func (f *formLogin) explain(err error) error {
	if refused, isRefused := errors.AsType[*browser.RefusedError](err); isRefused {
		hasLeftForm := f.passwordURL != f.draft.LandedURL
		canCheck := ownPage(f.profile) != "" && !f.profile.Check.None
		f.checkMayOverrule = refused.What == "password" && hasLeftForm && canCheck
		return failure(core.CauseWrongCredentials, "%v%s", err, f.remedyForRefused(refused.What))
	}
	if stuck, isStuck := errors.AsType[*browser.StepError](err); isStuck {
		return failure(core.CauseStepNotUnderstood,
			"the login stopped at a step (%s): %v; %s", stuck.Step, err, f.remedyForStep(stuck.Step))
	}
	return err
}

func (f *formLogin) interactiveCommand() string {
	return "cubby profile login " + f.profile.Name + " --interactive"
}

func (f *formLogin) remedyForRefused(credential string) string {
	switch credential {
	case "code":
		return "; check the TOTP seed and this host's clock, or the code that was given"
	case "passkey":
		return "; enrol another with: " + f.interactiveCommand() + " --passkey"
	}
	return correctCredentialsHint
}

func (f *formLogin) remedyForStep(step string) string {
	switch step {
	case browser.StepNoForm, browser.StepField, browser.StepSubmit:
		return "check --form, name the fields with --user-selector, --password-selector and --submit-selector, " +
			"or run: " + f.interactiveCommand()
	case browser.StepFrame:
		return "add the frame's host to --allow or --login-host"
	}
	remedy := "a person can pass it with: " + f.interactiveCommand()
	if step == browser.StepUnknown && f.route.isLoginHost(f.page.URL()) && ownPage(f.profile) == "" {
		remedy += "; or if " + hostOf(f.page.URL()) + " is the site itself, name its page with --start-url"
	}
	return remedy
}
