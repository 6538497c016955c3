package liveview

import (
	"context"
	_ "embed"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"cubby/internal/browser/drive"
	"cubby/internal/browser/watch"
	"cubby/internal/guest/proto/devtools"
)

const (
	// inputTimeout is how long an input waits for the page to accept the previous input.
	inputTimeout = 3 * time.Second
	// maxKeystrokes is the longest text that is typed key by key. A one-time code in six boxes needs that.
	maxKeystrokes = 64
	// shortcutModifiers are Alt, Control and Meta.
	shortcutModifiers = 1 | 2 | 4
	// minViewportSide is the smallest width or height that a viewer can give a page.
	minViewportSide = 320
	maxChoices      = 2000
	maxLabelBytes   = 200
)

//go:embed select.js
var selectScript string

// choices are the options of an open select element. Frames do not show its list, so the viewer draws the list itself.
type choices struct {
	Options []struct {
		Label    string `json:"label"`
		Disabled bool   `json:"disabled"`
	} `json:"options"`
	Selected int `json:"selected"`
}

// applyInput carries out a message from the viewer that has control.
func (v *viewer) applyInput(machine *machine, m message) error {
	page, hasPage := machine.watcher.Hold()
	input := pageInput{Page: page, ctx: machine.Context, watcher: machine.watcher}
	switch {
	case m.Type == "close":
		machine.watcher.Close(m.Tab)
	case m.Type == "open" || (m.Type == "go" && !hasPage):
		return machine.openTab(m.Text)
	case !hasPage:
		// Every other message needs a page.
	case m.Type == "go":
		address, err := drive.WebAddress(m.Text)
		if err != nil {
			return err
		}
		page.Tell("Page.navigate", devtools.Params{"url": address})
	case m.Type == "fit" && v.Login != nil:
		// Only a login's page is resized. In a task's sandbox, that would replace the task's own viewport.
		input.resize(m.Width, m.Height)
	case m.Type == "choose":
		v.update(func() { v.choices = nil })
		input.chooseOption(m.Index)
	default:
		input.dispatch(m)
		if mayOpenSelect(m) {
			opened := input.openSelectChoices()
			v.update(func() { v.choices = opened })
		}
	}
	return nil
}

func mayOpenSelect(m message) bool {
	return m.Action == "up" && (m.Type == "mouse" || m.Key == " " || m.Key == "Enter")
}

// pageInput sends input to one page.
type pageInput struct {
	devtools.Page
	ctx     context.Context
	watcher *watch.Watcher
}

// send makes a DevTools call and waits for the reply, which keeps inputs in order.
func (p pageInput) send(method string, params devtools.Params, result any) {
	ctx, cancel := p.callContext()
	defer cancel()
	_ = p.Ask(ctx, method, params, result) // a failure means that the page has gone, which the viewer can see
}

// callContext returns a context that ends after inputTimeout, or earlier if a dialog opens: a page does not reply
// while it has a dialog open.
func (p pageInput) callContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(p.ctx, inputTimeout)
	go func() {
		for ctx.Err() == nil && !p.watcher.HasDialog(p.TargetID) {
			time.Sleep(frameInterval)
		}
		cancel()
	}()
	return ctx, cancel
}

var mouseEvents = map[string]string{"down": "mousePressed", "up": "mouseReleased", "move": "mouseMoved"}

// dispatch translates a message into DevTools calls. It ignores a type that it does not know.
func (p pageInput) dispatch(m message) {
	switch m.Type {
	case "mouse":
		p.send("Input.dispatchMouseEvent", devtools.Params{
			"type": mouseEvents[m.Action], "x": m.X, "y": m.Y, "modifiers": m.Modifiers,
			"button": m.Button, "buttons": m.Buttons, "clickCount": m.Clicks,
		}, nil)
	case "wheel":
		p.Tell("Input.dispatchMouseEvent", devtools.Params{
			"type": "mouseWheel", "x": m.X, "y": m.Y, "modifiers": m.Modifiers,
			"deltaX": m.DeltaX, "deltaY": m.DeltaY,
		})
	case "key":
		p.send("Input.dispatchKeyEvent", keyEvent(m), nil)
	case "compose":
		end := len(m.Text) // the browser clamps this to the text's length in characters
		params := devtools.Params{"text": m.Text, "selectionStart": end, "selectionEnd": end}
		p.send("Input.imeSetComposition", params, nil)
	case "commit":
		p.send("Input.insertText", devtools.Params{"text": m.Text}, nil)
	case "text":
		p.typeText(m.Text)
	case "dialog":
		p.Tell("Page.handleJavaScriptDialog", devtools.Params{"accept": m.Accept, "promptText": m.Text})
	case "reload":
		p.Tell("Page.reload", nil)
	case "history":
		p.moveInHistory(m.Index)
	case "show":
		p.Tell("Page.bringToFront", nil)
	}
}

func keyEvent(m message) devtools.Params {
	event := devtools.Params{
		"type": "rawKeyDown", "key": m.Key, "code": m.Code,
		"windowsVirtualKeyCode": m.KeyCode, "modifiers": m.Modifiers,
	}
	switch {
	case m.Action == "up":
		event["type"] = "keyUp"
	case m.Modifiers&shortcutModifiers != 0:
		// A shortcut types no text.
	case m.Key == "Enter":
		event["type"], event["text"] = "keyDown", "\r"
	case utf8.RuneCountInString(m.Key) == 1:
		event["type"], event["text"] = "keyDown", m.Key
	}
	return event
}

// typeText types a short text key by key, and inserts any other text at once.
func (p pageInput) typeText(text string) {
	if utf8.RuneCountInString(text) > maxKeystrokes || strings.ContainsFunc(text, unicode.IsControl) {
		p.send("Input.insertText", devtools.Params{"text": text}, nil)
		return
	}
	for _, character := range text {
		for _, event := range drive.Keystroke(character) {
			p.send("Input.dispatchKeyEvent", event, nil)
		}
	}
}

func (p pageInput) resize(width, height int) {
	clamp := func(side int) int { return min(max(side, minViewportSide), maxSide) }
	p.Tell("Emulation.setDeviceMetricsOverride", devtools.Params{
		"width": clamp(width), "height": clamp(height), "deviceScaleFactor": 1, "mobile": false,
	})
}

// moveInHistory goes forward by a number of steps, or back if the number is negative.
func (p pageInput) moveInHistory(steps int) {
	var history struct {
		CurrentIndex int
		Entries      []struct{ ID int }
	}
	p.send("Page.getNavigationHistory", nil, &history)
	if to := history.CurrentIndex + steps; to >= 0 && to < len(history.Entries) {
		p.Tell("Page.navigateToHistoryEntry", devtools.Params{"entryId": history.Entries[to].ID})
	}
}

// chooseOption chooses an option of the focused select element.
func (p pageInput) chooseOption(index int) {
	ctx, cancel := p.callContext()
	defer cancel()
	_ = p.Call(ctx, selectScript, index, nil) // the next frame shows the outcome
}

// openSelectChoices returns the options of the select element that is open, or nil if none is open.
func (p pageInput) openSelectChoices() *choices {
	ctx, cancel := p.callContext()
	defer cancel()
	var opened *choices
	if p.Call(ctx, selectScript, nil, &opened) != nil || opened == nil {
		return nil
	}
	opened.Options = opened.Options[:min(len(opened.Options), maxChoices)]
	for i, option := range opened.Options {
		opened.Options[i].Label = strings.ToValidUTF8(option.Label[:min(len(option.Label), maxLabelBytes)], "")
	}
	return opened
}
