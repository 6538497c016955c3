package drive

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"cubby/internal/browser"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/sys/tail"
)

const (
	// maxNoted bounds each kind of thing that a call keeps of what a page does.
	maxNoted = 100
	// maxReplies bounds the dialogs and new pages that one call answers.
	maxReplies = 2000
)

var errCrashed = pageFailed("the page has crashed, perhaps for lack of memory; navigate to load it again")

// happenings are what the browser has done during a call. The lock also guards the call's tabs.
type happenings struct {
	mu                 sync.Mutex
	acceptDialogs      bool
	replies            int
	dialogs, downloads []string
	// watched has the call's own tab, and then those that it has opened.
	watched []*tab
}

// tab is a page that a call watches.
type tab struct {
	*call
	*browser.Page
	// ctx ends at the call's deadline, and when the tab closes or crashes.
	ctx context.Context
	end context.CancelCauseFunc

	// reloading is set while a crash is no reason to give up.
	reloading bool
	// loadingFrames have begun to load during the call, and not finished.
	loadingFrames map[string]bool
	// remoteFrames has the frames of other processes, by the session that they were attached from.
	remoteFrames map[string][]devtools.Page
	// chooser is the input whose file chooser has opened, if any.
	chooser struct {
		frameID string
		node    int
	}
}

func (c *call) watch(page devtools.Page) *tab {
	t := &tab{call: c, loadingFrames: map[string]bool{}, remoteFrames: map[string][]devtools.Page{}}
	ctx, end := context.WithCancelCause(c.ctx)
	ctx, cancel := context.WithDeadlineCause(ctx, c.deadline,
		pageFailed("the page did not answer within %v; give it a longer timeout, or close its tab if it hangs", c.timeout))
	t.ctx, t.end = ctx, func(cause error) { end(cause); cancel() }
	t.Page = browser.Watch(page, func(event devtools.Message) bool { return t.onEvent(page, event) })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watched = append(c.watched, t)
	return t
}

type eventParams struct {
	SessionID, FrameID, GUID, Type, Message, DefaultPrompt string
	BackendNodeID                                          int
	WaitingForDebugger                                     bool
	TargetInfo                                             target
}

func paramsOf(event devtools.Message) (e eventParams, ok bool) {
	ok = json.Unmarshal(event.Params, &e) == nil && max(len(e.SessionID), len(e.FrameID), len(e.GUID), len(e.TargetInfo.TargetID)) <= devtools.MaxIDLength
	return e, ok
}

// onEvent keeps the dialogs to itself.
func (t *tab) onEvent(page devtools.Page, event devtools.Message) (kept bool) {
	e, ok := paramsOf(event)
	if !ok {
		return false
	}
	from := devtools.Session{Conn: page.Conn, ID: event.SessionID}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch event.Method {
	case "Page.javascriptDialogOpening":
		if e.Type != "beforeunload" && len(t.dialogs) < maxNoted {
			t.dialogs = append(t.dialogs, tail.Clean(e.Message))
		}
		if t.replies++; t.replies <= maxReplies {
			go from.Tell("Page.handleJavaScriptDialog", devtools.Params{"accept": t.acceptDialogs || e.Type == "beforeunload", "promptText": tail.Clean(e.DefaultPrompt)})
		}
		return true
	case "Page.downloadWillBegin":
		if len(t.downloads) < maxNoted && !slices.Contains(t.downloads, e.GUID) {
			t.downloads = append(t.downloads, e.GUID)
		}
	case "Page.frameStartedLoading":
		if len(t.loadingFrames) < maxNoted {
			t.loadingFrames[e.FrameID] = true
		}
	case "Page.frameStoppedLoading", "Page.frameDetached":
		delete(t.loadingFrames, e.FrameID)
	case "Page.fileChooserOpened":
		t.chooser.frameID, t.chooser.node = e.FrameID, e.BackendNodeID
	case "Target.attachedToTarget":
		if len(t.remoteFrames) < maxFrames && len(t.remoteFrames[from.ID]) < maxFrames {
			t.remoteFrames[from.ID] = append(t.remoteFrames[from.ID], from.Attached(e.SessionID, e.TargetInfo.TargetID))
		}
	case "Target.detachedFromTarget":
		if known := t.remoteFrames[from.ID]; known != nil {
			t.remoteFrames[from.ID] = slices.DeleteFunc(known, func(p devtools.Page) bool { return p.ID == e.SessionID })
		}
	case "Inspector.targetCrashed":
		if from.ID == page.ID && !t.reloading {
			t.end(errCrashed)
		}
	}
	return false
}

// onBrowserEvent hears of tabs that close, and after awaitPopups of those that open.
func (c *call) onBrowserEvent(event devtools.Message) {
	e, ok := paramsOf(event)
	if !ok || event.SessionID != "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case event.Method == "Target.detachedFromTarget":
		for _, t := range c.watched {
			if t.Page.ID == e.SessionID {
				t.end(errTabClosed)
			}
		}
	case event.Method == "Target.attachedToTarget" && e.WaitingForDebugger && c.replies < maxReplies:
		c.replies++
		isPopup := len(c.watched) < maxNoted && slices.ContainsFunc(c.watched, func(t *tab) bool { return t.TargetID == e.TargetInfo.OpenerID })
		go func() {
			page := c.root.Attached(e.SessionID, e.TargetInfo.TargetID)
			if isPopup {
				c.watch(page).Stir()
				page.Tell("Page.enable", nil)
			}
			page.Tell("Runtime.runIfWaitingForDebugger", nil)
		}()
	}
}

// awaitPopups holds each new page until it is watched, or else its status and its download would be missed.
func (c *call) awaitPopups() error {
	return c.root.Ask(c.ctx, "Target.setAutoAttach", devtools.Params{
		"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": []devtools.Params{{"type": "page"}},
	}, nil)
}

// popups returns the tabs that the call's action has opened so far.
func (c *call) popups() []*tab {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.watched[1:])
}

func (t *tab) closed() bool { return errors.Is(context.Cause(t.ctx), errTabClosed) }

func (c *call) noted() (dialogs, downloads []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.dialogs), slices.Clone(c.downloads)
}

// locked runs work under the lock of the call's happenings.
func (c *call) locked(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	work()
}
