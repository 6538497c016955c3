package liveview

import (
	"context"
	_ "embed"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"cubby/internal/browser"
	"cubby/internal/browser/drive"
	"cubby/internal/browser/watch"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
)

const (
	// inputLimit is how long the next input waits for a page to take the last. One that has opened a dialog never says.
	inputLimit = 3 * time.Second
	// maxKeystrokes is the longest text that is typed key by key, as the six boxes of a one-time code need.
	maxKeystrokes = 64
	// shortcutModifiers are Alt, Control and Meta.
	shortcutModifiers = 1 | 2 | 4
	maxChoices        = 2000
)

//go:embed select.js
var selectScript string

// machine is a viewer's hold on one of a sandbox's machines.
type machine struct {
	*supervisor.Session
	watcher *watch.Watcher
	// leave is set while the guest leaves dialogs for this viewer to answer. The viewer's lock guards it.
	leave context.CancelFunc
}

// choices are the options of a select that has been opened, whose list no frame shows.
type choices struct {
	Options []struct {
		Label    string `json:"label"`
		Disabled bool   `json:"disabled"`
	} `json:"options"`
	Selected int `json:"selected"`
}

// attend holds an idle connection while the viewer has the browser: the guest dismisses a dialog that no client is there to answer.
func (m *machine) attend(wanted bool) {
	switch {
	case wanted && m.leave == nil:
		var ctx context.Context
		ctx, m.leave = context.WithCancel(m.Context)
		go func() { _, _ = browser.Connect(ctx, m.Agent) }() // it ends with ctx, and a sandbox need not have a resident browser
	case !wanted && m.leave != nil:
		m.leave()
		m.leave = nil
	}
}

// hand gives input to one page.
type hand struct {
	devtools.Page
	ctx     context.Context
	watcher *watch.Watcher
}

// ask keeps inputs in order. Whatever fails has lost its page, which the viewer sees.
func (h hand) ask(method string, params devtools.Params, result any) {
	h.within(func(ctx context.Context) { _ = h.Ask(ctx, method, params, result) })
}

// within ends work early if a dialog opens.
func (h hand) within(work func(context.Context)) {
	ctx, cancel := context.WithTimeout(h.ctx, inputLimit)
	defer cancel()
	go func() {
		for ctx.Err() == nil && !h.watcher.HasDialog(h.TargetID) {
			time.Sleep(frameInterval)
		}
		cancel()
	}()
	work(ctx)
}

func (v *viewer) act(m *machine, w wish) error {
	page, found := m.watcher.Hold()
	h := hand{page, m.Context, m.watcher}
	switch {
	case w.Type == "close":
		m.watcher.Close(w.Tab)
	case w.Type == "open" || (w.Type == "go" && !found):
		return m.openTab(w.Text)
	case !found:
	case w.Type == "go":
		address, err := drive.WebAddress(w.Text)
		if err != nil {
			return err
		}
		page.Tell("Page.navigate", devtools.Params{"url": address})
	case w.Type == "fit" && v.Login != nil:
		// Not in a task's sandbox, whose own viewport it would replace.
		page.Tell("Emulation.setDeviceMetricsOverride", devtools.Params{
			"width": min(max(w.Width, 320), maxSide), "height": min(max(w.Height, 320), maxSide), "deviceScaleFactor": 1, "mobile": false,
		})
	case w.Type == "choose":
		v.update(func() { v.choices = nil })
		h.within(func(ctx context.Context) { _ = page.Call(ctx, selectScript, w.Index, nil) }) // the next frame shows what came of it
	default:
		if h.give(w); w.Action == "up" && (w.Type == "mouse" || w.Key == " " || w.Key == "Enter") {
			opened := h.openedSelect()
			v.update(func() { v.choices = opened })
		}
	}
	return nil
}

func (m *machine) openTab(given string) error {
	var address string
	if given != "" {
		var err error
		if address, err = drive.WebAddress(given); err != nil {
			return err
		}
	}
	b, err := browser.ConnectToWatch(m.Context, m.Agent, wire.BrowserPort)
	if err != nil {
		return err
	}
	defer b.Close()
	ctx, cancel := context.WithTimeout(m.Context, time.Minute)
	defer cancel()
	page, err := b.Root().OpenPage(ctx, "", false)
	if err != nil {
		return browser.Explain(ctx, err)
	}
	if m.watcher.Choose(page.TargetID); address != "" {
		hand{page, ctx, m.watcher}.ask("Page.navigate", devtools.Params{"url": address}, nil)
	}
	return nil
}

var mouseEvents = map[string]string{"down": "mousePressed", "up": "mouseReleased", "move": "mouseMoved"}

func (h hand) give(w wish) {
	switch w.Type {
	case "mouse":
		h.ask("Input.dispatchMouseEvent", devtools.Params{
			"type": mouseEvents[w.Action], "x": w.X, "y": w.Y, "button": w.Button, "buttons": w.Buttons, "clickCount": w.Clicks, "modifiers": w.Modifiers,
		}, nil)
	case "wheel":
		h.Tell("Input.dispatchMouseEvent", devtools.Params{"type": "mouseWheel", "x": w.X, "y": w.Y, "deltaX": w.DeltaX, "deltaY": w.DeltaY, "modifiers": w.Modifiers})
	case "key":
		h.ask("Input.dispatchKeyEvent", keyEvent(w), nil)
	case "compose":
		end := len(w.Text) // the browser holds it to the text's length
		h.ask("Input.imeSetComposition", devtools.Params{"text": w.Text, "selectionStart": end, "selectionEnd": end}, nil)
	case "commit":
		h.ask("Input.insertText", devtools.Params{"text": w.Text}, nil)
	case "text":
		h.write(w.Text)
	case "dialog":
		h.Tell("Page.handleJavaScriptDialog", devtools.Params{"accept": w.Accept, "promptText": w.Text})
	case "reload":
		h.Tell("Page.reload", nil)
	case "history":
		h.travel(w.Index)
	case "show":
		h.Tell("Page.bringToFront", nil)
	}
}

func keyEvent(w wish) devtools.Params {
	event := devtools.Params{"type": "rawKeyDown", "key": w.Key, "code": w.Code, "windowsVirtualKeyCode": w.KeyCode, "modifiers": w.Modifiers}
	switch {
	case w.Action == "up":
		event["type"] = "keyUp"
	case w.Modifiers&shortcutModifiers != 0:
	case w.Key == "Enter":
		event["type"], event["text"] = "keyDown", "\r"
	case utf8.RuneCountInString(w.Key) == 1:
		event["type"], event["text"] = "keyDown", w.Key
	}
	return event
}

func (h hand) write(text string) {
	if utf8.RuneCountInString(text) > maxKeystrokes || strings.ContainsFunc(text, unicode.IsControl) {
		h.ask("Input.insertText", devtools.Params{"text": text}, nil)
		return
	}
	for _, character := range text {
		for _, event := range drive.Keystroke(character) {
			h.ask("Input.dispatchKeyEvent", event, nil)
		}
	}
}

func (h hand) travel(steps int) {
	var history struct {
		CurrentIndex int
		Entries      []struct{ ID int }
	}
	h.ask("Page.getNavigationHistory", nil, &history)
	if to := history.CurrentIndex + steps; to >= 0 && to < len(history.Entries) {
		h.Tell("Page.navigateToHistoryEntry", devtools.Params{"entryId": history.Entries[to].ID})
	}
}

func (h hand) openedSelect() (opened *choices) {
	h.within(func(ctx context.Context) {
		if h.Call(ctx, selectScript, nil, &opened) != nil || opened == nil {
			opened = nil
			return
		}
		opened.Options = opened.Options[:min(len(opened.Options), maxChoices)]
		for i, option := range opened.Options {
			opened.Options[i].Label = strings.ToValidUTF8(option.Label[:min(len(option.Label), 200)], "")
		}
	})
	return opened
}
