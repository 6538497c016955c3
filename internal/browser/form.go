package browser

import (
	"context"
	"errors"
	"slices"
	"time"

	"cubby/internal/core"
)

// The form filler repeats three steps until the login has ended. It inspects the page (form_view.go and the scripts),
// picks a move (form_moves.go and form_buttons.go), and runs that move (form_actions.go).

const (
	// maxMoves is far above what a login with single sign-on takes.
	maxMoves = 25
	// inspectInterval is the pause between two inspections of a page.
	inspectInterval = 100 * time.Millisecond
)

// timeouts say how long a settled page may stay unchanged before the form filler draws a conclusion.
type timeouts struct {
	// nextStep is for a page that seems to be the end, and may yet ask for a code.
	nextStep time.Duration
	// reaction is for a page to react to a click before something else is tried.
	reaction time.Duration
	// field is for a page to show a form, or to navigate by itself.
	field time.Duration
	// approval is for a person to approve the login on another device.
	approval time.Duration
}

var defaultTimeouts = timeouts{
	nextStep: time.Second,
	reaction: 3 * time.Second,
	field:    10 * time.Second,
	approval: 90 * time.Second,
}

// Form is a login by user, password, one-time code or passkey, on one page or on several.
type Form struct {
	// Password is empty for a login by e-mailed code or by passkey alone. User is empty if the site asks for none.
	User, Password string
	// Code returns a one-time code that is valid now. It may block while a person is asked.
	// LogIn returns its error unchanged.
	Code func(context.Context, CodeRequest) (string, error)
	// Passkey says that the page has an authenticator that holds a passkey: see AddPasskeys.
	Passkey bool
	// Selectors name the fields that the form filler would not find by itself.
	Selectors Selectors
	// Sending is called just before the password is typed, with the URL of the frame that has the field.
	// The password can be typed only into that document. LogIn returns its error unchanged.
	Sending func(address string) error
	// IsLoginHost reports whether a page is an identity provider's. The login continues while the tab is on one.
	IsLoginHost func(address string) bool
	// MayFrame reports whether a cross-origin frame may be filled in.
	MayFrame func(address string) bool

	// timeouts is zero except in tests, which cannot wait as long as a person may take.
	timeouts timeouts
}

// CodeRequest describes a page that asks for a one-time code.
type CodeRequest struct {
	// URL is redacted: it has no query and no credentials.
	URL string
	// Sent is set if the page says that the code came by e-mail or SMS, and not from an authenticator app.
	Sent bool
	// Prompt is the page's own text, as one sanitised line of at most 200 bytes.
	Prompt string
}

// Selectors are CSS selectors for the parts of a login form. Any may be empty.
type Selectors struct {
	User     string `json:"user"`
	Password string `json:"password"`
	Code     string `json:"code"`
	Submit   string `json:"submit"`
}

// The kinds of credential. The first three are also the scripts' names for the fields.
const (
	userField         = "user"
	passwordField     = "password"
	codeField         = "code"
	passkeyCredential = "passkey"
)

// formFiller is the state of a form login in progress.
type formFiller struct {
	Form
	// main is the tab that the login began in. popup, unless nil, is a window that main opened, and the login is there.
	main, popup *formTab
	seenPopups  map[string]bool
	traffic     *traffic

	// sent has the kinds of credential that were submitted. None is sent twice.
	sent map[string]bool
	// codes are the one-time codes that were typed. codeView is the page that asked for the latest code.
	codes    []string
	codeView view
	// pressed has the keys of the buttons that were pressed. None is pressed twice.
	pressed map[string]bool
	// last is the latest submit or button press.
	last action
}

// action is a submit or a press of a button.
type action struct {
	// credential is the kind that was submitted, or "" for a button that sends none.
	credential string
	// view is what the page showed before the action.
	view view
	// usedEnter is set once the Enter key has been tried.
	usedEnter bool
}

var (
	// errLoggedIn is returned by the last move of a successful login.
	errLoggedIn = errors.New("the login has ended")
	// errNavigated says that a document could not be read or filled in, most likely because the page has navigated.
	errNavigated = errors.New("the page has navigated")
)

// LogIn logs in from a page that has loaded. It follows the site to its identity provider and back.
// Success means only that no step is left: a check must follow.
//
// A *RefusedError says that the site rejected a credential, and a *StepError that it wants what LogIn cannot do.
// If there was nothing to do, the step is StepNoForm. If the site is down, the error has core.CodeSiteUnavailable.
func (p *Page) LogIn(ctx context.Context, form Form) error {
	f := newFormFiller(form)
	main, err := followTab(ctx, p, f.traffic)
	if err != nil {
		return Explain(ctx, err)
	}
	f.main = main
	defer main.stopFollowing()
	defer f.stopFollowingPopup()

	var shown view
	for range maxMoves {
		var next move
		shown, next, err = f.awaitMove(ctx)
		if err != nil {
			return err
		}
		err = next.run(ctx)
		switch {
		case errors.Is(err, errLoggedIn) && f.popup == nil:
			return nil
		case errors.Is(err, errLoggedIn):
			f.stopFollowingPopup()
		case err != nil && !errors.Is(err, errNavigated):
			return err
		}
	}
	return f.stepError(shown, StepUnknown, "is still not the end of the login, after many steps")
}

func newFormFiller(form Form) *formFiller {
	never := func(string) bool { return false }
	if form.IsLoginHost == nil {
		form.IsLoginHost = never
	}
	if form.MayFrame == nil {
		form.MayFrame = never
	}
	if form.timeouts == (timeouts{}) {
		form.timeouts = defaultTimeouts
	}
	return &formFiller{
		Form:       form,
		traffic:    newTraffic(),
		sent:       map[string]bool{},
		pressed:    map[string]bool{},
		seenPopups: map[string]bool{},
	}
}

// tab returns the tab that the login is in now.
func (f *formFiller) tab() *formTab {
	if f.popup != nil {
		return f.popup
	}
	return f.main
}

// awaitMove returns the next move, once the page has stayed unchanged for as long as that move requires.
func (f *formFiller) awaitMove(ctx context.Context) (view, move, error) {
	deadline := time.Now().Add(loadLimit + f.timeouts.approval)
	var shown view
	var since time.Time
	var pause time.Duration
	for time.Now().Before(deadline) {
		if err := f.main.sleep(ctx, pause); err != nil {
			return shown, move{}, err
		}
		f.followPopup(ctx)
		pause = pollInterval
		if f.traffic.isAwaited() {
			since = time.Time{}
			continue
		}
		if !f.tab().isSettled() {
			continue
		}
		pause = inspectInterval
		now, err := f.inspect(ctx)
		switch {
		case core.CodeOf(err) == core.CodeInvalid:
			return shown, move{}, err
		case err != nil && f.main.hasClosed(ctx):
			return shown, move{}, f.stepError(view{address: f.main.page.URL()}, StepUnknown, "has closed its tab")
		case err != nil:
			continue
		case since.IsZero() || now.stage() != shown.stage():
			since = time.Now()
		}
		shown = now
		next := f.pickMove(shown)
		if time.Since(since) >= next.after {
			return shown, next, nil
		}
	}
	shown.address = f.tab().page.URL()
	if !f.tab().isSettled() || f.traffic.isAwaited() {
		return shown, move{}, unavailable("%s did not answer in time", Shown(shown.address))
	}
	return shown, move{}, f.stepError(shown, StepUnknown, "keeps changing, or cannot be read")
}

// hasSentSecret reports whether the site was given more than the user's name.
func (f *formFiller) hasSentSecret() bool {
	return f.sent[passwordField] || f.sent[codeField] || f.traffic.hasSeenPasskey()
}

// hasMetProvider reports whether the login has been to an identity provider, even if only by redirects.
func (f *formFiller) hasMetProvider() bool {
	return len(f.seenPopups) > 0 || f.last.view.atLoginHost || slices.ContainsFunc(f.traffic.visited(), f.IsLoginHost)
}
