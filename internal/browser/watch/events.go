package watch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"cubby/internal/browser"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/sys/tail"
)

const maxTextLength = 2000

// Kind is a sort of thing that a page does.
type Kind int

// The kinds.
const (
	Navigated Kind = iota
	Erred
	Downloaded
)

// Happening is something that a page has done. Its URL has no query, which may hold a token.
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

type eventParams struct {
	TargetInfo                                                              target
	TargetID, FrameID, Type, Message, DefaultPrompt, URL, SuggestedFilename string
	Timestamp                                                               float64
	Args                                                                    []remoteObject
	ExceptionDetails                                                        struct {
		Text      string
		Exception remoteObject
	}
}

func (w *Watcher) onEvent(ctx context.Context, root devtools.Session, event devtools.Message) {
	inTab := func(t *tab) bool { return t.root.Conn == root.Conn && t.isVisible() && t.page.ID == event.SessionID }
	if event.Method == "Page.screencastFrame" {
		w.takeFrame(inTab, event.Params)
		return
	}
	var e eventParams
	if json.Unmarshal(event.Params, &e) != nil {
		return
	}
	switch event.Method {
	case "Target.targetCreated":
		w.add(ctx, root, e.TargetInfo)
	case "Target.targetInfoChanged":
		w.add(ctx, root, e.TargetInfo) // one that was prerendered becomes a tab
		w.changeTab(named(root, e.TargetInfo.TargetID), func(t *tab) { w.update(t, e.TargetInfo) })
	case "Target.targetDestroyed":
		w.drop(named(root, e.TargetID))
	case "Target.targetCrashed":
		w.changeTab(named(root, e.TargetID), func(t *tab) { t.Crashed, t.Loading, t.Dialog = true, false, nil })
	case "Page.frameStartedLoading", "Page.frameStoppedLoading":
		w.changeTab(named(root, e.FrameID), func(t *tab) {
			t.Loading = event.Method == "Page.frameStartedLoading"
			t.Crashed = t.Crashed && !t.Loading
		})
	case "Page.javascriptDialogOpening":
		w.changeTab(inTab, func(t *tab) {
			t.Dialog = &Dialog{clip(e.Type, 16), clip(e.Message, maxTextLength), clip(e.DefaultPrompt, maxTextLength)}
		})
	case "Page.javascriptDialogClosed":
		w.changeTab(inTab, func(t *tab) { t.Dialog = nil })
	case "Page.downloadWillBegin":
		w.note(inTab, Happening{Downloaded, tail.Clean(e.SuggestedFilename), browser.Bare(e.URL)})
	case "Runtime.consoleAPICalled", "Runtime.exceptionThrown":
		// Chromium tells a new client of the old ones too.
		if text := e.errorText(); text != "" && e.Timestamp >= float64(w.began.UnixMilli()) {
			w.note(inTab, Happening{Kind: Erred, Text: text})
		}
	}
}

// errorText is empty for a line of the console that is no error.
func (e eventParams) errorText() string {
	if thrown := e.ExceptionDetails; thrown.Text != "" {
		// Its stack has whole URLs.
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
