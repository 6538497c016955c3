package profile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"cubby/internal/browser"
	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/host/supervisor"
	"cubby/internal/network/gateway/web"
)

const correctCredentials = "; to correct them, run cubby profile set with --new-password or --user"

// formLogin is an attempt's way through a site's login pages.
type formLogin struct {
	*attempt
	sandbox *supervisor.Session
	page    *browser.Page
	route   *loginRoute
	// passwordURL is where the password was typed, once it has been.
	passwordURL string
	// passwordIsSpent is set once the form filler has returned with the password sent. Within one call it guards that itself.
	passwordIsSpent bool
}

func (a *attempt) logInByForm(ctx context.Context, e *supervisor.Session, b *browser.Browser) error {
	page, err := b.OpenPage(ctx, false)
	if err != nil {
		return err
	}
	f := &formLogin{attempt: a, sandbox: e, page: page, route: newLoginRoute(a.recipe.Form.URL, ownPage(a.profile))}
	err = f.run(ctx)
	if err == nil {
		return nil
	}
	if blocked := a.blockedPage(e.Context, e.ID, browser.Bare(page.URL())); blocked != nil {
		return blocked
	}
	return f.explain(err)
}

func (f *formLogin) run(ctx context.Context) error {
	if err := f.addPasskeys(ctx); err != nil {
		return err
	}
	if err := f.open(ctx); err != nil {
		return err
	}
	f.draft.formURL, f.draft.SignInURL = f.recipe.Form.URL, browser.Bare(f.page.URL())
	if scheme := f.page.Challenge(); scheme != "" {
		return f.useHTTPLogin(scheme)
	}
	err := f.fillIn(ctx)
	// Some sites use a passkey as their page loads, and so never show a form. The check finds out.
	if stuck, ok := errors.AsType[*browser.StepError](err); ok && stuck.Step == browser.StepNoForm && len(f.passkeys.Keys) > 0 {
		err = nil
	}
	f.passwordIsSpent = f.passwordURL != ""
	if err == nil {
		err = f.goOnToOwnPage(ctx)
	}
	f.draft.LandedURL = f.hidden.Text(browser.Bare(f.page.URL()))
	f.draft.loginOrigins = f.route.loginOrigins()
	return err
}

func (f *formLogin) open(ctx context.Context) error {
	err := f.page.Load(ctx, f.recipe.Form.URL)
	f.route.noteFirstPage(f.page.URL())
	return err
}

func (f *formLogin) addPasskeys(ctx context.Context) error {
	if len(f.passkeys.Keys) == 0 {
		return nil
	}
	if err := f.reserveSignatures(f.ctx, f.profile.ID); err != nil {
		return err
	}
	_, err := f.page.AddPasskeys(ctx, f.passkeys.Keys)
	return err
}

// fillIn tries a passkey alone first, since after a password the site may ask for what only a person has.
func (f *formLogin) fillIn(ctx context.Context) error {
	password := f.values["password"]
	if len(f.passkeys.Keys) == 0 {
		return f.page.LogIn(ctx, f.form(password))
	}
	if err := f.count(); err != nil {
		return err
	}
	err := f.page.LogIn(ctx, f.form(""))
	_, isStuck := errors.AsType[*browser.StepError](err)
	_, isRefused := errors.AsType[*browser.RefusedError](err)
	if password == "" || (!isStuck && !isRefused) {
		return err
	}
	if err := f.open(ctx); err != nil {
		return err
	}
	return f.page.LogIn(ctx, f.form(password))
}

func (f *formLogin) form(password string) browser.Form {
	given := f.recipe.Form
	return browser.Form{
		User: given.User, Password: password, Passkey: len(f.passkeys.Keys) > 0, Selectors: given.Selectors,
		Code: f.code, Sending: f.sending, IsLoginHost: f.route.isLoginHost,
		MayFrame: func(address string) bool { return f.mayFrame(f.page, address) },
	}
}

// sending comes just before the password is typed into a page.
func (f *formLogin) sending(address string) error {
	if f.passwordIsSpent {
		return refuse(core.CauseLoggedOut, "%s asks for the password a second time", browser.Shown(address))
	}
	if err := f.admitPasswordOrigin(evidence.OriginOf(address)); err != nil {
		return err
	}
	if err := f.closeNetwork(f.sandbox, address); err != nil {
		return err
	}
	f.passwordURL = browser.Bare(f.page.URL())
	f.draft.SignInURL = f.passwordURL
	f.route.noteCredential(append(f.page.Origins(), evidence.OriginOf(address)))
	return f.count()
}

// code makes one from the seed, or else waits for a person to give the one that was sent.
func (f *formLogin) code(ctx context.Context, request browser.CodeRequest) (string, error) {
	f.route.noteCredential(f.page.Origins())
	if err := f.count(); err != nil {
		return "", err
	}
	text := strings.TrimSpace(f.values["totp"])
	if text == "" || request.Sent {
		request.Prompt = f.hidden.Text(request.Prompt)
		return f.awaitCode(ctx, request)
	}
	codes, err := parseSeed(text)
	if err != nil {
		return "", refuse(core.CauseWrongCredentials, "%v", err)
	}
	f.lastCode, err = codes.next(ctx, f.lastCode)
	return f.lastCode, err
}

// goOnToOwnPage loads the owner's page if the login has ended elsewhere, since the provider may ask for consent only on the way there.
func (f *formLogin) goOnToOwnPage(ctx context.Context) error {
	own := ownPage(f.profile)
	if own == "" || f.route.isOwn(f.page.URL()) {
		return nil
	}
	f.route.leaveForm()
	if err := f.page.Load(ctx, own); err != nil || !f.route.isLoginHost(f.page.URL()) {
		return err
	}
	return f.page.LogIn(ctx, f.form(f.values["password"]))
}

// useHTTPLogin has the gateway keep the password. No browser is given it, not even this one: the check shows whether it is right.
func (f *formLogin) useHTTPLogin(scheme string) error {
	address, password := browser.Bare(f.page.URL()), f.values["password"]
	if scheme != "basic" {
		return refuse(core.CauseStepNotUnderstood, "%s asks for an HTTP login by %s, and Cubby has only Basic; log in with a --script",
			browser.Shown(address), scheme)
	}
	if password == "" || strings.Contains(f.recipe.Form.User, ":") {
		return refuse(core.CauseWrongCredentials, "%s asks for an HTTP login, which needs a password, and a user with no colon%s",
			browser.Shown(address), correctCredentials)
	}
	if err := f.sending(address); err != nil {
		return err
	}
	f.draft.basic = &web.BasicLogin{Origin: evidence.OriginOf(address), User: f.recipe.Form.User, Password: password}
	f.draft.LandedURL, f.draft.SignInURL, f.draft.formURL = address, "", ""
	return nil
}

// explain gives a failure of the form filler its cause and its remedy.
func (f *formLogin) explain(err error) error {
	byHand := "cubby profile login " + f.profile.Name + " --interactive"
	if refused, ok := errors.AsType[*browser.RefusedError](err); ok {
		f.checkMayOverrule = refused.What == "password" && f.passwordURL != f.draft.LandedURL && ownPage(f.profile) != "" && !f.profile.Check.None
		remedy := map[string]string{"code": "; check the TOTP seed and this host's clock, or the code that was given", "passkey": "; enrol another with: " + byHand + " --passkey"}
		return refuse(core.CauseWrongCredentials, "%v%s", err, cmp.Or(remedy[refused.What], correctCredentials))
	}
	stuck, isStuck := errors.AsType[*browser.StepError](err)
	if !isStuck {
		return err
	}
	remedy := "a person can pass it with: " + byHand
	switch {
	case slices.Contains([]string{browser.StepNoForm, browser.StepField, browser.StepSubmit}, stuck.Step):
		remedy = "check --form, name the fields with --user-selector, --password-selector and --submit-selector, or run: " + byHand
	case stuck.Step == browser.StepFrame:
		remedy = "add the frame's host to --allow or --login-host"
	case stuck.Step == browser.StepUnknown && f.route.isLoginHost(f.page.URL()) && ownPage(f.profile) == "":
		remedy += "; or if " + hostOf(f.page.URL()) + " is the site itself, name its page with --start-url"
	}
	return refuse(core.CauseStepNotUnderstood, "the login stopped at a step (%s): %v; %s", stuck.Step, err, remedy)
}
