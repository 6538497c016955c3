package watch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	cdppage "github.com/chromedp/cdproto/page"
	cdpruntime "github.com/chromedp/cdproto/runtime"
	cdptarget "github.com/chromedp/cdproto/target"

	"cubby/internal/browser"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/sys/tail"
)

const maxTextLength = 2000

// Kind is the type of a Happening.
type Kind int

// The kinds of Happening.
const (
	Navigated Kind = iota
	Erred
	Downloaded
)

// Happening is an event of a page. Its URL has no query, since a query may hold a token.
type Happening struct {
	Kind      Kind
	Text, URL string
}

func (w *Watcher) noteNavigation(t *tab) {
	if address := browser.Bare(t.URL); w.Note != nil && address != "" {
		w.Note(Happening{Kind: Navigated, URL: address})
	}
}

type remoteObject struct {
	Description string
	Value       any
}

func (o remoteObject) String() string {
	if o.Value == nil {
		return o.Description
	}
	return fmt.Sprint(o.Value)
}

// eventParams has the parameters of all the events that a watcher handles, apart from frames.
type eventParams struct {
	TargetInfo                   cdpcall.Target
	TargetID, FrameID            string
	Type, Message, DefaultPrompt string
	URL, SuggestedFilename       string
	Timestamp                    float64
	Args                         []remoteObject
	ExceptionDetails             struct {
		Text      string
		Exception remoteObject
	}
}

func (w *Watcher) onEvent(ctx context.Context, root devtools.Session, event devtools.Message) {
	inTab := func(t *tab) bool { return t.root.Conn == root.Conn && t.isVisible() && t.page.ID == event.SessionID }
	if event.Method == cdppage.ScreencastFrame.Method {
		w.onFrame(inTab, event.Params)
		return
	}
	var e eventParams
	if json.Unmarshal(event.Params, &e) != nil {
		return
	}
	switch event.Method {
	case cdptarget.TargetCreated.Method:
		w.add(ctx, root, e.TargetInfo)
	case cdptarget.TargetInfoChanged.Method:
		w.add(ctx, root, e.TargetInfo) // a prerendered page becomes a tab
		w.changeTab(withID(root, e.TargetInfo.TargetID), func(t *tab) { w.update(t, e.TargetInfo) })
	case cdptarget.TargetDestroyed.Method:
		w.remove(withID(root, e.TargetID))
	case cdptarget.TargetCrashed.Method:
		w.changeTab(withID(root, e.TargetID), func(t *tab) { t.Crashed, t.Loading, t.Dialog = true, false, nil })
	case cdppage.FrameStartedLoading.Method, cdppage.FrameStoppedLoading.Method:
		w.changeTab(withID(root, e.FrameID), func(t *tab) {
			t.Loading = event.Method == cdppage.FrameStartedLoading.Method
			t.Crashed = t.Crashed && !t.Loading
		})
	case cdppage.JavascriptDialogOpening.Method:
		w.changeTab(inTab, func(t *tab) {
			t.Dialog = &Dialog{clip(e.Type, 16), clip(e.Message, maxTextLength), clip(e.DefaultPrompt, maxTextLength)}
		})
	case cdppage.JavascriptDialogClosed.Method:
		w.changeTab(inTab, func(t *tab) { t.Dialog = nil })
	case cdpcall.EventDownloadWillBegin:
		w.note(inTab, Happening{Downloaded, tail.Clean(e.SuggestedFilename), browser.Bare(e.URL)})
	case cdpruntime.ConsoleAPICalled.Method, cdpruntime.ExceptionThrown.Method:
		// Chromium replays old console messages to a new client.
		if text := e.errorText(); text != "" && e.Timestamp >= float64(w.startedAt.UnixMilli()) {
			w.note(inTab, Happening{Kind: Erred, Text: text})
		}
	}
}

// errorText returns the text of an exception or a console error, and "" for any other console message.
func (e eventParams) errorText() string {
	if thrown := e.ExceptionDetails; thrown.Text != "" {
		// Only the first line is kept, because the stack has whole URLs.
		first, _, _ := strings.Cut(thrown.Exception.String(), "\n")
		return tail.Clean(thrown.Text + " " + first)
	}
	if e.Type != "error" && e.Type != "assert" {
		return ""
	}
	var words []string
	for _, argument := range e.Args[:min(len(e.Args), 16)] {
		first, _, _ := strings.Cut(argument.String(), "\n    at ")
		words = append(words, clip(first, maxTextLength))
	}
	return cmp.Or(tail.Clean(strings.Join(words, " ")), "console."+e.Type)
}

func (w *Watcher) changeTab(matches func(*tab) bool, work func(*tab)) {
	w.change(func() {
		if t := w.find(matches); t != nil {
			work(t)
		}
	})
}

func (w *Watcher) note(matches func(*tab) bool, happening Happening) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := w.find(matches); t != nil && w.Note != nil {
		happening.URL = cmp.Or(happening.URL, browser.Bare(t.URL))
		w.Note(happening)
	}
}
