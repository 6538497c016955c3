package browser

import (
	"context"
	"strings"
	"time"

	cdpinput "github.com/chromedp/cdproto/input"

	"cubby/internal/browser/cdpcall"
)

// selfSubmitGrace is how long a code form has to submit itself after its last character.
const selfSubmitGrace = 700 * time.Millisecond

var (
	enterKey = cdpinput.DispatchKeyEventParams{Key: "Enter", Code: "Enter", Text: "\r", WindowsVirtualKeyCode: 13}
	// endKey changes no text.
	endKey = cdpinput.DispatchKeyEventParams{Key: "End", Code: "End", WindowsVirtualKeyCode: 35}
)

// fieldRequest is the argument of form.js's methods that act on a field.
type fieldRequest struct {
	Kind      string    `json:"kind,omitempty"`
	Text      string    `json:"text"`
	Selectors Selectors `json:"selectors"`
}

func (f *formFiller) sendUser(ctx context.Context, v view) error {
	if err := f.fill(ctx, v, userField, f.User); err != nil {
		return err
	}
	f.sent[userField] = true
	f.tickRememberMe(ctx, v)
	return f.submit(ctx, v, userField)
}

func (f *formFiller) sendPassword(ctx context.Context, v view) error {
	if v.User && f.User != "" {
		if err := f.fill(ctx, v, userField, f.User); err != nil {
			return err
		}
	}
	if v.Code {
		code, err := f.askForCode(ctx, v)
		if err != nil {
			return err
		}
		if err := f.typeCode(ctx, v, code); err != nil {
			return err
		}
	}
	f.tickRememberMe(ctx, v)
	address, err := v.document.currentAddress(ctx)
	if err != nil {
		return err
	}
	if err := f.Sending(address); err != nil {
		return err
	}
	f.begin(v, passwordField)
	err = f.fill(ctx, v, passwordField, f.Password)
	// If the document had gone, it got nothing, and the next document may get the password.
	// A document that got the password may have submitted it by itself.
	f.sent[passwordField] = err == nil || f.traffic.outcome().sent
	if err != nil || f.traffic.outcome().hadPassword {
		f.tab().page.Stir()
		return err
	}
	return f.submit(ctx, v, passwordField)
}

func (f *formFiller) sendCode(ctx context.Context, v view) error {
	code, err := f.askForCode(ctx, v)
	if err != nil {
		return err
	}
	f.tickRememberMe(ctx, v)
	f.begin(v, codeField)
	if err := f.typeCode(ctx, v, code); err != nil {
		return err
	}
	// Many forms submit themselves at the last character, and the site would reject a second submit.
	for start := time.Now(); time.Since(start) < selfSubmitGrace; {
		if f.traffic.outcome().sent {
			f.tab().page.Stir()
			return nil
		}
		if err := f.main.sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
	return f.clickSubmit(ctx, v, codeField)
}

func (f *formFiller) askForCode(ctx context.Context, v view) (string, error) {
	code, err := f.Code(ctx, CodeRequest{URL: Bare(v.address), Sent: v.CodeWasSent, Prompt: f.quote(v.Prompt, 200)})
	if err != nil {
		return "", err
	}
	code = strings.TrimSpace(code)
	if code == "" {
		return "", f.stepError(v, StepField, "asks for a one-time code, and was given an empty one")
	}
	f.codes = append(f.codes, code)
	return code, nil
}

func (f *formFiller) typeCode(ctx context.Context, v view, code string) error {
	var isTyped bool
	err := v.document.act(ctx, "fillCode", fieldRequest{Text: code, Selectors: f.Selectors}, &isTyped)
	// A form that submits itself may unload the document before the script has returned.
	hasSubmittedItself := f.last.credential == codeField && f.traffic.outcome().sent
	if (err != nil || !isTyped) && !hasSubmittedItself {
		return errNavigated
	}
	f.sent[codeField] = true
	f.codeView = v
	return nil
}

func (f *formFiller) fill(ctx context.Context, v view, kind, text string) error {
	var isFilled bool
	err := v.document.act(ctx, "fill", fieldRequest{Kind: kind, Text: text, Selectors: f.Selectors}, &isFilled)
	if err != nil || !isFilled {
		return errNavigated
	}
	// Some pages enable their button only after a trusted key event, which a script cannot make.
	f.pressKey(ctx, endKey)
	return nil
}

// tickRememberMe ticks "remember me" and "trust this device", which make a login last longer.
func (f *formFiller) tickRememberMe(ctx context.Context, v view) {
	// The login works without the tick, and the next call notices if the page has gone.
	_ = v.document.call(ctx, "remember", nil, nil)
}

// begin records what is about to be submitted or pressed, so that the requests that follow are attributed to it.
func (f *formFiller) begin(v view, credential string) {
	f.last = action{credential: credential, view: v}
	f.traffic.expect(v.address, f.User, f.Password, f.codes)
}

func (f *formFiller) submit(ctx context.Context, v view, kind string) error {
	f.begin(v, kind)
	return f.clickSubmit(ctx, v, kind)
}

func (f *formFiller) clickSubmit(ctx context.Context, v view, kind string) error {
	defer f.tab().page.Stir()
	var how string
	err := v.document.act(ctx, "submit", fieldRequest{Kind: kind, Selectors: f.Selectors}, &how)
	switch {
	case err != nil:
		return errNavigated
	case how == "wiped":
		return f.stepError(v, StepField, "has a field that does not keep what is typed")
	case how == "enter", how == "disabled":
		return f.pressEnter(ctx, v, kind)
	}
	return nil
}

func (f *formFiller) pressEnter(ctx context.Context, v view, kind string) error {
	defer f.tab().page.Stir()
	f.last.usedEnter = true
	var hasFocus bool
	err := v.document.act(ctx, "focus", fieldRequest{Kind: kind, Selectors: f.Selectors}, &hasFocus)
	if err != nil {
		return errNavigated
	}
	// With the focus anywhere else, Enter would press some other button.
	if hasFocus {
		f.pressKey(ctx, enterKey)
	}
	return nil
}

func (f *formFiller) pressKey(ctx context.Context, key cdpinput.DispatchKeyEventParams) {
	ctx, cancel := context.WithTimeout(ctx, inspectLimit)
	defer cancel()
	directions := []cdpinput.DispatchKeyEventType{
		cdpinput.DispatchKeyEventTypeKeyDown,
		cdpinput.DispatchKeyEventTypeKeyUp,
	}
	for _, direction := range directions {
		key.Type = direction
		// The key may unload the page, which the next inspection shows.
		_ = cdpcall.Run(ctx, f.tab().session, cdpinput.DispatchKeyEvent, key)
	}
}

func (f *formFiller) press(ctx context.Context, v view, button choice) error {
	defer f.tab().page.Stir()
	credential := ""
	if button.Kind == "passkey" {
		credential = passkeyCredential
	}
	// The site needs the user's name to find a non-resident passkey, or to e-mail a code.
	if (button.Kind == "passkey" || button.Kind == "useCode") && v.User && f.User != "" {
		if err := f.fill(ctx, v, userField, f.User); err != nil {
			return err
		}
	}
	// A notice may open over a form that was submitted, whose outcome still counts.
	if button.Kind != "notice" || f.last.credential == "" {
		f.begin(v, credential)
	}
	if button.Kind == "stay" || button.Kind == "consent" || button.Kind == "push" || button.Kind == "passkey" {
		f.tickRememberMe(ctx, v)
	}
	var isPressed bool
	err := v.document.act(ctx, "press", map[string]int{"index": button.Index}, &isPressed)
	if err == nil && !isPressed {
		return errNavigated
	}
	// An error counts as a press too: the click may have unloaded the document before the script returned.
	f.pressed[v.keyOf(button)] = true
	if credential == passkeyCredential {
		f.sent[passkeyCredential] = true
	}
	return nil
}
