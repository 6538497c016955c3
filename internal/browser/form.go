package browser

import (
	"cmp"
	"context"
	_ "embed"
	"strings"
	"time"

	"cubby/internal/guest/devtools"
	"cubby/internal/sandbox"
	"cubby/internal/tail"
)

//go:embed form.js
var formScript string

const (
	// fieldGrace is how long a page that has settled has to show a field, or to move on from one that was sent.
	fieldGrace = 10 * time.Second
	// nextStepGrace is how long a page with no field has to ask for a one-time code.
	nextStepGrace = time.Second
)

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

// fields is what a page shows.
type fields struct {
	User, Password, Code bool
	Alert                string
}

// filling is a form login in progress. Nothing is ever sent twice.
type filling struct {
	*Page
	Form
	sent fields
}

// LogIn fills in the form on a page that has loaded. A LoggedOutError says that the site did not take it.
// Success means only that the form has gone: a check must follow.
func (p *Page) LogIn(ctx context.Context, form Form) error {
	f := &filling{Page: p, Form: form}
	for {
		shown, err := f.awaitStep(ctx)
		if err != nil {
			return err
		}
		state, _ := p.state()
		switch {
		case f.sent.Password && !shown.Password && !shown.Code:
			return state.outage()
		case shown.Password && !f.sent.Password:
			err = f.sendPassword(ctx, shown)
		case shown.Code && f.sent.Password && !f.sent.Code:
			err = f.sendCode(ctx)
		case shown.User && !f.sent.User && !f.sent.Password:
			f.sent.User = true
			err = cmp.Or(f.typeInto(ctx, "user", f.User), f.submit(ctx))
		case state.troubled:
			return unavailable("the requests of %s met a server's error", Shown(state.url))
		default:
			return cmp.Or(state.outage(), f.describeRefusal(shown, state.url))
		}
		if err != nil {
			return err
		}
	}
}

func (f *filling) describeRefusal(shown fields, address string) error {
	said := ""
	if alert := tail.Clean(strings.ReplaceAll(shown.Alert, f.Password, "***")); alert != "" {
		said = ", and says: " + alert[:min(len(alert), 200)]
	}
	switch {
	case f.sent.Code:
		return loggedOut("%s did not take the one-time code%s", Shown(address), said)
	case f.sent.Password:
		return loggedOut("%s did not take the user and password%s", Shown(address), said)
	case f.sent.User:
		return loggedOut("%s asked for no password after the user%s", Shown(address), said)
	}
	return loggedOut("%s shows no login form; name its fields with selectors, or log in with a script", Shown(address))
}

// awaitStep returns what the page shows once that calls for the next step, or has stayed as it is for long enough.
func (f *filling) awaitStep(ctx context.Context) (shown fields, err error) {
	first, _ := f.state()
	calmSince := time.Now()
	pollErr := f.poll(ctx, func(state loading, settled bool) bool {
		if shown, err = (fields{}), nil; settled {
			err = f.script(ctx, "look", &shown)
		}
		if sandbox.CodeOf(err) == sandbox.CodeInvalid {
			return true
		}
		if !settled || err != nil {
			calmSince = time.Now()
			return false
		}
		switch {
		case shown.Password && !f.sent.Password, shown.Code && f.sent.Password && !f.sent.Code, shown.User && f.sent == fields{}:
			return true
		case f.sent.Password && !shown.Password && !shown.Code:
			return f.sent.Code || time.Since(calmSince) > nextStepGrace
		case f.sent.Password && state.requestID != first.requestID: // the form has come back
			return time.Since(calmSince) > nextStepGrace
		}
		return time.Since(calmSince) > fieldGrace
	})
	return shown, cmp.Or(pollErr, err)
}

func (f *filling) sendPassword(ctx context.Context, shown fields) error {
	if shown.User && f.User != "" {
		if err := f.typeInto(ctx, "user", f.User); err != nil {
			return err
		}
	}
	if shown.Code && f.Code != nil {
		if err := f.typeCode(ctx); err != nil {
			return err
		}
	}
	if err := f.Sending(f.URL()); err != nil {
		return err
	}
	if err := f.typeInto(ctx, "password", f.Password); err != nil {
		return err
	}
	f.sent.Password = true
	return f.submit(ctx)
}

func (f *filling) sendCode(ctx context.Context) error {
	if f.Code == nil {
		return loggedOut("%s asks for a one-time code, and the profile has no TOTP seed", Shown(f.URL()))
	}
	if err := f.typeCode(ctx); err != nil {
		return err
	}
	// Many forms send the code by themselves at its last digit, and a second time would be refused.
	f.Stir()
	var shown fields
	before, _ := f.state()
	if err := f.Settle(ctx); err != nil {
		return err
	}
	if now, _ := f.state(); now.requestID != before.requestID || f.script(ctx, "look", &shown) != nil || !shown.Code {
		return nil //nolint:nilerr // the page has moved on
	}
	return f.submit(ctx)
}

func (f *filling) typeCode(ctx context.Context) error {
	code, err := f.Code(ctx, CodeRequest{URL: Bare(f.URL())})
	if err == nil {
		err = f.script(ctx, "code", nil)
	}
	f.sent.Code = true
	// Key by key, for the forms that have a box for each digit.
	for _, digit := range code {
		if err == nil {
			err = f.press(ctx, devtools.Params{"key": string(digit), "text": string(digit), "windowsVirtualKeyCode": digit})
		}
	}
	return err
}

func (f *filling) typeInto(ctx context.Context, field, text string) error {
	if err := f.script(ctx, field, nil); err != nil {
		return err
	}
	return Explain(ctx, f.Ask(ctx, "Input.insertText", devtools.Params{"text": text}, nil))
}

func (f *filling) press(ctx context.Context, key devtools.Params) error {
	key["type"] = "keyDown"
	err := f.Ask(ctx, "Input.dispatchKeyEvent", key, nil)
	key["type"] = "keyUp"
	f.Tell("Input.dispatchKeyEvent", key)
	return Explain(ctx, err)
}

func (f *filling) submit(ctx context.Context) error {
	defer f.Stir()
	var clicked bool
	if err := f.script(ctx, "submit", &clicked); err != nil || clicked {
		return err
	}
	return f.press(ctx, devtools.Params{"key": "Enter", "code": "Enter", "text": "\r", "windowsVirtualKeyCode": 13})
}

func (f *filling) script(ctx context.Context, action string, result any) error {
	err := f.Call(ctx, formScript, devtools.Params{"action": action, "selectors": f.Selectors}, result)
	if isBadSelector(err) {
		return sandbox.Errorf(sandbox.CodeInvalid, "one of the login's selectors is not valid CSS: %.200s", tail.Clean(err.Error()))
	}
	return Explain(ctx, err)
}

// asksForPassword reports whether the page shows a login form with a password field.
func (p *Page) asksForPassword(ctx context.Context) (bool, error) {
	var shown fields
	err := p.Call(ctx, formScript, devtools.Params{"action": "look", "selectors": Selectors{}}, &shown)
	return shown.Password, err
}
