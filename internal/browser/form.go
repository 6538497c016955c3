package browser

import (
	"context"
	"errors"
	"slices"
	"time"

	"cubby/internal/core"
)

// The form filler repeats three things until the login has ended: it looks at the page (form_view.go, and the scripts),
// picks a move (form_moves.go and form_buttons.go), and makes that move (form_actions.go).

const (
	// maxMoves is far above what a login with single sign-on takes.
	maxMoves = 25
	// lookInterval is the pause between two looks at a page that is waited for.
	lookInterval = 100 * time.Millisecond
)

// patience is how long a page that has settled may stay as it is before the form filler concludes something from that.
type patience struct {
	// nextStep is for a page that seems to be the end, and may yet ask for a code.
	nextStep time.Duration
	// reaction is for a page to answer a click before something else is tried.
	reaction time.Duration
	// field is for a page to show a form, or to move on by itself.
	field time.Duration
	// approval is for a person to approve the login on another device.
	approval time.Duration
}

var defaultPatience = patience{nextStep: time.Second, reaction: 3 * time.Second, field: 10 * time.Second, approval: 90 * time.Second}

// Form is a login by user, password, one-time code or passkey, on one page or on several.
type Form struct {
	// Password is empty for a login by e-mailed code or by passkey alone. User is empty if the site asks for none.
	User, Password string
	// Code returns a one-time code that is good now. It may block while a person is asked. LogIn returns its error as it is.
	Code func(context.Context, CodeRequest) (string, error)
	// Passkey says that the page has an authenticator that holds a passkey: see AddPasskeys.
	Passkey bool
	// Selectors name the fields that would not be found without.
	Selectors Selectors
	// Sending is called just before the password is typed, with the URL of the frame that has the field.
	// The password can land only in that document. LogIn returns its error as it is.
	Sending func(address string) error
	// IsLoginHost reports whether a page is an identity provider's. The login is not over while the tab is there.
	IsLoginHost func(address string) bool
	// MayFrame reports whether a frame of another origin than its page's may be filled in.
	MayFrame func(address string) bool

	// patience is zero but in tests, which cannot wait as long as a person may take.
	patience patience
}

// CodeRequest describes a page that asks for a one-time code.
type CodeRequest struct {
	// URL is bare: see Bare.
	URL string
	// Sent is set if the page says that the code came by e-mail or SMS, and not from an authenticator app.
	Sent bool
	// Prompt is the page's own words, as one clean line of at most 200 bytes.
	Prompt string
}

// Selectors are CSS, or empty.
type Selectors struct {
	User     string `json:"user"`
	Password string `json:"password"`
	Code     string `json:"code"`
	Submit   string `json:"submit"`
}

// The kinds of credential. The first three are also the scripts' names for the fields.
const (
	userField, passwordField, codeField = "user", "password", "code"
	passkeyCredential                   = "passkey"
)

// filling is a form login in progress.
type filling struct {
	Form
	// main is the tab that the login began in. popup, unless nil, is a window that it has opened, which is followed instead.
	main, popup *formTab
	seenPopups  map[string]bool
	traffic     *traffic

	// sent has the kinds of credential that were submitted. None is sent twice.
	sent map[string]bool
	// codes are those that were typed, and codeView is the page that asked for the latest.
	codes    []string
	codeView view
	// pressed has the keys of the buttons that were pressed. None is pressed twice.
	pressed map[string]bool
	// last is the latest thing that was done to a page.
	last action
}

// action is a submit or a press of a button.
type action struct {
	// credential is the kind that was submitted, or "" for a button that sends none.
	credential string
	// view is what the page showed before.
	view view
	// usedEnter is set once the Enter key has been tried.
	usedEnter bool
}

var (
	// errLoggedIn ends the moves of a login that has gone well.
	errLoggedIn = errors.New("the login has ended")
	// errMovedOn says that a document could not be read or filled in, most likely since the page has navigated.
	errMovedOn = errors.New("the page has moved on")
)

// LogIn logs in from a page that has loaded. It follows the site to its identity provider and back.
// Success means only that no step is left: a check must follow.
//
// A *RefusedError says that the site did not take a credential, and a *StepError that it wants what LogIn cannot do.
// If there was nothing to do, the step is StepNoForm. If the site is down, the error has sandbox.CodeSiteUnavailable.
func (p *Page) LogIn(ctx context.Context, form Form) error {
	f := newFilling(form)
	main, err := followTab(ctx, p, f.traffic)
	if err != nil {
		return Explain(ctx, err)
	}
	f.main = main
	defer main.leave()
	defer f.leavePopup()

	var shown view
	for range maxMoves {
		var next move
		shown, next, err = f.awaitMove(ctx)
		if err != nil {
			return err
		}
		err = next.make(ctx)
		switch {
		case errors.Is(err, errLoggedIn) && f.popup == nil:
			return nil
		case errors.Is(err, errLoggedIn):
			f.leavePopup()
		case err != nil && !errors.Is(err, errMovedOn):
			return err
		}
	}
	return f.stepError(shown, StepUnknown, "is still not the end of the login, after many steps")
}

func newFilling(form Form) *filling {
	never := func(string) bool { return false }
	if form.IsLoginHost == nil {
		form.IsLoginHost = never
	}
	if form.MayFrame == nil {
		form.MayFrame = never
	}
	if form.patience == (patience{}) {
		form.patience = defaultPatience
	}
	return &filling{
		Form: form, traffic: newTraffic(),
		sent: map[string]bool{}, pressed: map[string]bool{}, seenPopups: map[string]bool{},
	}
}

// tab returns the one that the login is in now.
func (f *filling) tab() *formTab {
	if f.popup != nil {
		return f.popup
	}
	return f.main
}

// awaitMove returns the move that the page calls for, once the page has stayed as it is for as long as that move asks.
func (f *filling) awaitMove(ctx context.Context) (view, move, error) {
	deadline := time.Now().Add(loadLimit + f.patience.approval)
	var shown view
	var since time.Time
	for pause := time.Duration(0); time.Now().Before(deadline); {
		err := f.main.sleep(ctx, pause)
		if err != nil {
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
		pause = lookInterval
		now, err := f.look(ctx)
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
func (f *filling) hasSentSecret() bool {
	return f.sent[passwordField] || f.sent[codeField] || f.traffic.hasSeenPasskey()
}

// hasMetProvider reports whether the login has been to an identity provider, even if only by redirects.
func (f *filling) hasMetProvider() bool {
	return len(f.seenPopups) > 0 || f.last.view.atLoginHost || slices.ContainsFunc(f.traffic.visited(), f.IsLoginHost)
}
