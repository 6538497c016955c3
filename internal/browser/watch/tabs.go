package watch

import (
	"context"
	"slices"
	"strings"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/sys/tail"
)

const (
	maxTabs      = 100
	maxURLLength = 4096
	blankURL     = "about:blank"
)

// Tab is a page as a viewer sees it. Its words are the page's.
type Tab struct {
	ID      string  `json:"id"`
	URL     string  `json:"url"`
	Title   string  `json:"title"`
	Loading bool    `json:"loading,omitempty"`
	Crashed bool    `json:"crashed,omitempty"`
	Dialog  *Dialog `json:"dialog,omitempty"`
}

// Dialog is an alert, a confirm, a prompt or a beforeunload that is waiting for its answer.
type Dialog struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Default string `json:"default"`
}

// View is the tabs, oldest first, and the id of the one whose frames come.
type View struct {
	Tabs  []Tab  `json:"tabs"`
	Shown string `json:"shown"`
}

type tab struct {
	Tab
	root devtools.Session
	// page has no ID until it is attached.
	page   devtools.Page
	hidden bool
	// openerID is set if the view has followed it from that tab, and so goes back there.
	openerID string
	stirred  int
	close    context.CancelFunc
}

func (t *tab) isVisible() bool { return t.page.ID != "" && !t.hidden }

type target struct{ TargetID, Type, Subtype, URL, Title, OpenerID string }

func clip(text string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}

// find is called with the lock held.
func (w *Watcher) find(matches func(*tab) bool) *tab {
	if at := slices.IndexFunc(w.tabs, matches); at >= 0 {
		return w.tabs[at]
	}
	return nil
}

func named(root devtools.Session, id string) func(*tab) bool {
	return func(t *tab) bool { return t.root.Conn == root.Conn && t.ID == id }
}

// change runs work under the lock, and has all who wait look again.
func (w *Watcher) change(work func()) {
	defer w.Changed.ring()
	defer w.reconsider.ring()
	w.mu.Lock()
	defer w.mu.Unlock()
	work()
}

func (w *Watcher) add(ctx context.Context, root devtools.Session, info target) {
	w.change(func() {
		if info.Type != "page" || info.Subtype != "" || len(info.TargetID) > devtools.MaxIDLength || len(w.tabs) >= maxTabs || w.find(named(root, info.TargetID)) != nil {
			return
		}
		t := &tab{Tab: Tab{ID: info.TargetID}, root: root}
		ctx, t.close = context.WithCancel(ctx)
		w.tabs = append(w.tabs, t)
		w.update(t, info)
		switch {
		case w.awaited != "" && w.awaited == t.ID:
			w.chosen = t
		case w.chosen != nil && w.chosen.ID == info.OpenerID:
			w.chosen, t.openerID = t, info.OpenerID
		}
		go w.attach(ctx, t)
	})
}

// update is called with the lock held.
func (w *Watcher) update(t *tab, info target) {
	address := clip(info.URL, maxURLLength)
	if t.hidden = t.hidden || address == devtools.HiddenURL; address != t.URL {
		w.stirs++
		t.URL, t.stirred = address, w.stirs
		if t.isVisible() {
			w.noteNavigation(t)
		}
	}
	t.Title = tail.Clean(info.Title)
}

func (w *Watcher) retitle(root devtools.Session, info target) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t, title := w.find(named(root, info.TargetID)), tail.Clean(info.Title); t != nil && t.Title != title {
		t.Title = title
		w.Changed.ring()
	}
}

func (w *Watcher) attach(ctx context.Context, t *tab) {
	page, err := t.root.AttachPage(ctx, t.ID)
	if err != nil {
		return
	}
	var history struct{ Entries []struct{ URL string } }
	_ = page.Ask(ctx, "Page.getNavigationHistory", nil, &history) // a page that is between two documents has none just now
	w.change(func() {
		t.page, t.hidden = page, t.hidden || (len(history.Entries) > 0 && history.Entries[0].URL == devtools.HiddenURL)
		if t.isVisible() {
			w.noteNavigation(t)
		}
	})
	if w.Note != nil {
		page.Tell("Runtime.enable", nil)
	}
}

func (w *Watcher) drop(gone func(*tab) bool) {
	w.change(func() {
		w.tabs = slices.DeleteFunc(w.tabs, func(t *tab) bool {
			if gone(t) {
				t.close()
			}
			return gone(t)
		})
		if left := w.chosen; left != nil && gone(left) {
			w.chosen = w.find(named(left.root, left.openerID))
		}
	})
}

// shown is the chosen tab, or else the one that has last moved on to something. It is called with the lock held.
func (w *Watcher) shown() (best *tab) {
	if w.chosen != nil && w.chosen.isVisible() {
		return w.chosen
	}
	rank := func(t *tab) int {
		if t.URL == "" || t.URL == blankURL {
			return t.stirred - w.stirs
		}
		return t.stirred
	}
	for _, t := range w.tabs {
		if t.isVisible() && (best == nil || rank(t) > rank(best)) {
			best = t
		}
	}
	return best
}

// View returns it as it is now.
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

// Choose shows a tab, and the pop-ups that it opens. Until there is such a tab, it follows the task.
func (w *Watcher) Choose(id string) {
	w.change(func() { w.chosen, w.awaited = w.find(func(t *tab) bool { return t.ID == id }), id })
}

// Hold returns the tab that is shown, and keeps to it, so that input cannot land in another.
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
		t.root.Tell("Target.closeTarget", devtools.Params{"targetId": id})
	}
}

// HasDialog reports whether a tab is waiting for an answer.
func (w *Watcher) HasDialog(id string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.find(func(t *tab) bool { return t.ID == id && t.Dialog != nil }) != nil
}

// Settle waits until every tab has been attached, and reports whether there is any to show. It takes the rings of Changed.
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
