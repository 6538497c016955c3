package browser

import (
	"context"
	"maps"
	"strings"
	"time"

	"cubby/internal/guest/proto/devtools"
)

// selfSubmitGrace is how long a code form has to submit itself after its last character.
const selfSubmitGrace = 700 * time.Millisecond

var (
	enterKey = devtools.Params{"key": "Enter", "code": "Enter", "text": "\r", "windowsVirtualKeyCode": 13}
	// endKey changes no text.
	endKey = devtools.Params{"key": "End", "code": "End", "windowsVirtualKeyCode": 35}
)

func (f *filling) sendUser(ctx context.Context, v view) error {
	err := f.fill(ctx, v, userField, f.User)
	if err != nil {
		return err
	}
	f.sent[userField] = true
	f.remember(ctx, v)
	return f.submit(ctx, v, userField)
}

func (f *filling) sendPassword(ctx context.Context, v view) error {
	if v.User && f.User != "" {
		err := f.fill(ctx, v, userField, f.User)
		if err != nil {
			return err
		}
	}
	if v.Code {
		code, err := f.askForCode(ctx, v)
		if err != nil {
			return err
		}
		err = f.typeCode(ctx, v, code)
		if err != nil {
			return err
		}
	}
	f.remember(ctx, v)
	address, err := v.document.currentAddress(ctx)
	if err != nil {
		return err
	}
	err = f.Sending(address)
	if err != nil {
		return err
	}
	f.begin(v, passwordField)
	err = f.fill(ctx, v, passwordField, f.Password)
	// A document that had gone got nothing, and the next one may have a try. One that took the password may have sent it by itself.
	f.sent[passwordField] = err == nil || f.traffic.outcome().sent
	if err != nil || f.traffic.outcome().hadPassword {
		f.tab().page.Stir()
		return err
	}
	return f.submit(ctx, v, passwordField)
}

func (f *filling) sendCode(ctx context.Context, v view) error {
	code, err := f.askForCode(ctx, v)
	if err != nil {
		return err
	}
	f.remember(ctx, v)
	f.begin(v, codeField)
	err = f.typeCode(ctx, v, code)
	if err != nil {
		return err
	}
	// Many forms submit themselves at the last character, and a second time would be refused.
	for start := time.Now(); time.Since(start) < selfSubmitGrace; {
		if f.traffic.outcome().sent {
			f.tab().page.Stir()
			return nil
		}
		err := f.main.sleep(ctx, pollInterval)
		if err != nil {
			return err
		}
	}
	return f.clickSubmit(ctx, v, codeField)
}

func (f *filling) askForCode(ctx context.Context, v view) (string, error) {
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

func (f *filling) typeCode(ctx context.Context, v view, code string) error {
	var isTyped bool
	err := v.document.act(ctx, "fillCode", devtools.Params{"text": code, "selectors": f.Selectors}, &isTyped)
	// A form that submits itself may end the document before the script has answered.
	if (err != nil || !isTyped) && (f.last.credential != codeField || !f.traffic.outcome().sent) {
		return errMovedOn
	}
	f.sent[codeField], f.codeView = true, v
	return nil
}

func (f *filling) fill(ctx context.Context, v view, kind, text string) error {
	var isFilled bool
	err := v.document.act(ctx, "fill", devtools.Params{"kind": kind, "text": text, "selectors": f.Selectors}, &isFilled)
	if err != nil || !isFilled {
		return errMovedOn
	}
	// The script's own key events are not enough for a page that enables its button only for the browser's.
	f.pressKey(ctx, endKey)
	return nil
}

// remember ticks "remember me" and "trust this device", which make a login last.
func (f *filling) remember(ctx context.Context, v view) {
	_ = v.document.call(ctx, "remember", nil, nil) // the login works without, and the next call notices a page that has gone
}

// begin notes what is about to be submitted or pressed, so that the requests that follow are put down to it.
func (f *filling) begin(v view, credential string) {
	f.last = action{credential: credential, view: v}
	f.traffic.expect(v.address, f.User, f.Password, f.codes)
}

func (f *filling) submit(ctx context.Context, v view, kind string) error {
	f.begin(v, kind)
	return f.clickSubmit(ctx, v, kind)
}

func (f *filling) clickSubmit(ctx context.Context, v view, kind string) error {
	defer f.tab().page.Stir()
	var how string
	err := v.document.act(ctx, "submit", devtools.Params{"kind": kind, "selectors": f.Selectors}, &how)
	switch {
	case err != nil:
		return errMovedOn
	case how == "wiped":
		return f.stepError(v, StepField, "has a field that does not keep what is typed")
	case how == "enter", how == "disabled":
		return f.pressEnter(ctx, v, kind)
	}
	return nil
}

func (f *filling) pressEnter(ctx context.Context, v view, kind string) error {
	defer f.tab().page.Stir()
	f.last.usedEnter = true
	var hasFocus bool
	err := v.document.act(ctx, "focus", devtools.Params{"kind": kind, "selectors": f.Selectors}, &hasFocus)
	if err != nil {
		return errMovedOn
	}
	// Anywhere else, the key would press some other button.
	if hasFocus {
		f.pressKey(ctx, enterKey)
	}
	return nil
}

func (f *filling) pressKey(ctx context.Context, key devtools.Params) {
	ctx, cancel := context.WithTimeout(ctx, lookLimit)
	defer cancel()
	for _, direction := range []string{"keyDown", "keyUp"} {
		event := maps.Clone(key)
		event["type"] = direction
		_ = f.tab().session.Ask(ctx, "Input.dispatchKeyEvent", event, nil) // the key may end the page, and the next look tells
	}
}

func (f *filling) press(ctx context.Context, v view, button choice) error {
	defer f.tab().page.Stir()
	credential := ""
	if button.Kind == "passkey" {
		credential = passkeyCredential
	}
	// A passkey that is not resident, and an e-mailed code, are found by the user's name.
	if (button.Kind == "passkey" || button.Kind == "useCode") && v.User && f.User != "" {
		err := f.fill(ctx, v, userField, f.User)
		if err != nil {
			return err
		}
	}
	// A notice may open over a form that was submitted, whose outcome still counts.
	if button.Kind != "notice" || f.last.credential == "" {
		f.begin(v, credential)
	}
	if button.Kind == "stay" || button.Kind == "consent" || button.Kind == "push" || button.Kind == "passkey" {
		f.remember(ctx, v)
	}
	var isPressed bool
	err := v.document.act(ctx, "press", devtools.Params{"index": button.Index}, &isPressed)
	if err == nil && !isPressed {
		return errMovedOn
	}
	// After an error, the click may have ended the document before its answer came.
	f.pressed[v.keyOf(button)] = true
	f.sent[passkeyCredential] = f.sent[passkeyCredential] || credential == passkeyCredential
	return nil
}
