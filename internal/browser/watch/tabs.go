package watch

import (
	"context"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	cdpruntime "github.com/chromedp/cdproto/runtime"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/sys/tail"
)

const (
	maxTabs      = 100
	maxURLLength = 4096
	blankURL     = "about:blank"
)

// Tab is a page as a viewer sees it. Its text comes from the page, and is not trusted.
type Tab struct {
	ID      string  `json:"id"`
	URL     string  `json:"url"`
	Title   string  `json:"title"`
	Loading bool    `json:"loading,omitempty"`
	Crashed bool    `json:"crashed,omitempty"`
	Dialog  *Dialog `json:"dialog,omitempty"`
}

// Dialog is an alert, a acknowledge, a prompt or a beforeunload that is waiting for its answer.
type Dialog struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Default string `json:"default"`
}

// View has the tabs, oldest first, and the id of the tab that the frames show.
type View struct {
	Tabs  []Tab  `json:"tabs"`
	Shown string `json:"shown"`
}

type tab struct {
	Tab
	root devtools.Session
	// page has no ID until the watcher has attached to it.
	page   devtools.Page
	hidden bool
	// openerID is set if the view followed this tab from its opener, and so returns there when this tab closes.
	openerID string
	// lastNavigation is the watcher's count of navigations when this tab last navigated.
	lastNavigation int
	stopAttaching  context.CancelFunc
}

func (t *tab) isVisible() bool { return t.page.ID != "" && !t.hidden }

func clip(text string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}

// find returns the first tab that matches, or nil. The caller holds the lock.
func (w *Watcher) find(matches func(*tab) bool) *tab {
	if at := slices.IndexFunc(w.tabs, matches); at >= 0 {
		return w.tabs[at]
	}
	return nil
}

func withID(root devtools.Session, id string) func(*tab) bool {
	return func(t *tab) bool { return t.root.Conn == root.Conn && t.ID == id }
}

// change runs work under the lock, and then wakes the goroutines that depend on the tabs.
func (w *Watcher) change(work func()) {
	defer w.Changed.Notify()
	defer w.wakeScreencast.Notify()
	w.mu.Lock()
	defer w.mu.Unlock()
	work()
}

func (w *Watcher) add(ctx context.Context, root devtools.Session, info cdpcall.Target) {
	w.change(func() {
		if !info.IsTab() || len(w.tabs) >= maxTabs || w.find(withID(root, info.TargetID)) != nil {
			return
		}
		t := &tab{Tab: Tab{ID: info.TargetID}, root: root}
		ctx, t.stopAttaching = context.WithCancel(ctx)
		w.tabs = append(w.tabs, t)
		w.update(t, info)
		switch {
		case w.chosenID != "" && w.chosenID == t.ID:
			w.chosen = t
		case w.chosen != nil && w.chosen.ID == info.OpenerID:
			w.chosen = t
			t.openerID = info.OpenerID
		}
		go w.attach(ctx, t)
	})
}

// update copies a target's URL and title to its tab. The caller holds the lock.
func (w *Watcher) update(t *tab, info cdpcall.Target) {
	address := clip(info.URL, maxURLLength)
	t.hidden = t.hidden || address == devtools.HiddenURL
	if address != t.URL {
		w.navigations++
		t.URL = address
		t.lastNavigation = w.navigations
		if t.isVisible() {
			w.noteNavigation(t)
		}
	}
	t.Title = tail.Clean(info.Title)
}

func (w *Watcher) updateTitle(root devtools.Session, info cdpcall.Target) {
	w.mu.Lock()
	defer w.mu.Unlock()
	title := tail.Clean(info.Title)
	if t := w.find(withID(root, info.TargetID)); t != nil && t.Title != title {
		t.Title = title
		w.Changed.Notify()
	}
}

func (w *Watcher) attach(ctx context.Context, t *tab) {
	page, err := t.root.AttachPage(ctx, t.ID)
	if err != nil {
		return
	}
	startedHidden := cdpcall.StartedHidden(ctx, page)
	w.change(func() {
		t.page = page
		t.hidden = t.hidden || startedHidden
		if t.isVisible() {
			w.noteNavigation(t)
		}
	})
	if w.Note != nil {
		cdpcall.Send(page, cdpruntime.Enable, cdp.Empty{})
	}
}

func (w *Watcher) remove(gone func(*tab) bool) {
	w.change(func() {
		w.tabs = slices.DeleteFunc(w.tabs, func(t *tab) bool {
			if gone(t) {
				t.stopAttaching()
			}
			return gone(t)
		})
		if left := w.chosen; left != nil && gone(left) {
			w.chosen = w.find(withID(left.root, left.openerID))
		}
	})
}

// shown returns the chosen tab, or else the tab that navigated last. Blank tabs rank below all others.
// The caller holds the lock.
func (w *Watcher) shown() (best *tab) {
	if w.chosen != nil && w.chosen.isVisible() {
		return w.chosen
	}
	rank := func(t *tab) int {
		if t.URL == "" || t.URL == blankURL {
			return t.lastNavigation - w.navigations
		}
		return t.lastNavigation
	}
	for _, t := range w.tabs {
		if t.isVisible() && (best == nil || rank(t) > rank(best)) {
			best = t
		}
	}
	return best
}

// View returns the current tabs.
func (w *Watcher) View() View {
	w.mu.Lock()
	defer w.mu.Unlock()
	view := View{Tabs: []Tab{}}
	for _, t := range w.tabs {
		if t.isVisible() {
			view.Tabs = append(view.Tabs, t.Tab)
		}
	}
	if t := w.shown(); t != nil {
		view.Shown = t.ID
	}
	return view
}

// Choose shows a tab, and any pop-up that it opens. While no tab has that id, the view follows the task.
func (w *Watcher) Choose(id string) {
	w.change(func() {
		w.chosenID = id
		w.chosen = w.find(func(t *tab) bool { return t.ID == id })
	})
}

// Hold returns the tab that is shown, and pins the view to it, so that input cannot land in another tab.
func (w *Watcher) Hold() (page devtools.Page, found bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.shown()
	if t == nil {
		return page, false
	}
	if w.chosen == nil {
		w.chosen = t
	}
	return t.page, true
}

// Close closes a tab.
func (w *Watcher) Close(id string) {
	w.mu.Lock()
	t := w.find(func(t *tab) bool { return t.ID == id && t.isVisible() })
	w.mu.Unlock()
	if t != nil {
		cdpcall.CloseTarget(t.root, id)
	}
}

// HasDialog reports whether a tab is waiting for an answer.
func (w *Watcher) HasDialog(id string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.find(func(t *tab) bool { return t.ID == id && t.Dialog != nil }) != nil
}

// Settle waits until every tab has been attached, and reports whether there is a tab to show.
// It consumes the notifications of Changed.
func (w *Watcher) Settle(ctx context.Context) bool {
	for {
		w.mu.Lock()
		pending, shown := w.find(func(t *tab) bool { return t.page.ID == "" }), w.shown()
		if pending == nil && w.casting != shown {
			w.latest = nil
		}
		w.mu.Unlock()
		if pending == nil {
			return shown != nil
		}
		select {
		case <-w.Changed:
		case <-ctx.Done():
			return false
		}
	}
}
