package drive

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/inspector"
	cdppage "github.com/chromedp/cdproto/page"
	cdpruntime "github.com/chromedp/cdproto/runtime"
	cdptarget "github.com/chromedp/cdproto/target"

	"cubby/internal/browser"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/pending"
	"cubby/internal/sys/tail"
)

const (
	// maxRecorded limits each of a call's lists: its dialogs, downloads, pop-ups and loading frames.
	maxRecorded = 100
	// maxReplies limits the dialogs and new pages that one call answers.
	maxReplies = 2000
)

var errCrashed = pageFailed("the page has crashed, perhaps for lack of memory; navigate to load it again")

// activity records what the browser does during a call.
type activity struct {
	// mu also guards the fields of the call's tabs that events change.
	mu                 sync.Mutex
	acceptDialogs      bool
	replies            int
	dialogs, downloads []string
	// watched has the call's own tab, and then its pop-ups.
	watched []*tab
}

// tab is a page that a call watches.
type tab struct {
	*call
	*browser.Page
	// ctx ends at the call's deadline, and when the tab closes or crashes.
	ctx context.Context
	end context.CancelCauseFunc

	// reloading is set while a navigation starts. An earlier crash does not end the call then.
	reloading bool
	// loadingFrames has the frames that have begun to load during the call, and not finished.
	loadingFrames map[string]bool
	// remoteFrames has the out-of-process frames, by the session that they were attached from.
	remoteFrames map[string][]devtools.Page
	// chooser is the input whose file chooser has opened, if any.
	chooser fileChooser
	// idle is the page's answer if the latest settle has ended early. Only the call's own goroutine uses it.
	idle pending.Answer
	// involvesOthers is set once the call involves a frame or another window, whose pending work the page cannot tell.
	involvesOthers bool
}

type fileChooser struct {
	frameID string
	node    cdp.BackendNodeID
}

// watch starts to follow the events of an attached page.
func (c *call) watch(page devtools.Page) *tab {
	noAnswer := pageFailed(
		"the page did not answer within %v; give it a longer timeout, or close its tab if it hangs", c.timeout)
	t := &tab{call: c, loadingFrames: map[string]bool{}, remoteFrames: map[string][]devtools.Page{}}
	t.ctx, t.end = endingAt(c.ctx, c.deadline, noAnswer)
	t.Page = browser.Attend(page, func(event devtools.Message) bool { return t.onEvent(page, event) })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watched = append(c.watched, t)
	return t
}

// eventParams has the parameters of all the events that a call handles.
type eventParams struct {
	SessionID, FrameID, GUID, Message, DefaultPrompt string
	Type                                             cdppage.DialogType
	Disposition                                      cdppage.ClientNavigationDisposition
	BackendNodeID                                    cdp.BackendNodeID
	WaitingForDebugger                               bool
	TargetInfo                                       cdpcall.Target
}

// paramsOf decodes an event. It reports false for a malformed event, and for one with an id too long to store.
func paramsOf(event devtools.Message) (e eventParams, ok bool) {
	if json.Unmarshal(event.Params, &e) != nil {
		return e, false
	}
	longestID := max(len(e.SessionID), len(e.FrameID), len(e.GUID), len(e.TargetInfo.TargetID))
	return e, longestID <= devtools.MaxIDLength
}

// onEvent records an event of the tab. It reports true for a dialog, which browser.Page must then not answer.
func (t *tab) onEvent(page devtools.Page, event devtools.Message) (handled bool) {
	e, ok := paramsOf(event)
	if !ok {
		return false
	}
	from := devtools.Session{Conn: page.Conn, ID: event.SessionID}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch event.Method {
	case cdppage.JavascriptDialogOpening.Method:
		t.answerDialog(from, e)
		return true
	case cdpcall.EventDownloadWillBegin:
		if len(t.downloads) < maxRecorded && !slices.Contains(t.downloads, e.GUID) {
			t.downloads = append(t.downloads, e.GUID)
		}
	case cdppage.FrameAttached.Method, cdppage.WindowOpen.Method:
		t.involvesOthers = true
	case cdppage.FrameRequestedNavigation.Method:
		if e.FrameID != page.TargetID || e.Disposition != cdppage.ClientNavigationDispositionCurrentTab {
			t.involvesOthers = true
		}
	case cdppage.FrameStartedLoading.Method:
		if len(t.loadingFrames) < maxRecorded {
			t.loadingFrames[e.FrameID] = true
		}
	case cdppage.FrameStoppedLoading.Method, cdppage.FrameDetached.Method:
		delete(t.loadingFrames, e.FrameID)
	case cdppage.FileChooserOpened.Method:
		t.chooser = fileChooser{frameID: e.FrameID, node: e.BackendNodeID}
	case cdptarget.AttachedToTarget.Method:
		if len(t.remoteFrames) < maxFrames && len(t.remoteFrames[from.ID]) < maxFrames {
			t.remoteFrames[from.ID] = append(t.remoteFrames[from.ID], from.Attached(e.SessionID, e.TargetInfo.TargetID))
		}
	case cdptarget.DetachedFromTarget.Method:
		if known := t.remoteFrames[from.ID]; known != nil {
			t.remoteFrames[from.ID] = slices.DeleteFunc(known, func(p devtools.Page) bool { return p.ID == e.SessionID })
		}
	case inspector.TargetCrashed.Method:
		if from.ID == page.ID && !t.reloading {
			t.end(errCrashed)
		}
	}
	return false
}

// answerDialog records a dialog and answers it. A page is always allowed to unload. The caller holds the lock.
func (a *activity) answerDialog(from devtools.Session, dialog eventParams) {
	isUnload := dialog.Type == cdppage.DialogTypeBeforeunload
	if !isUnload && len(a.dialogs) < maxRecorded {
		a.dialogs = append(a.dialogs, tail.Clean(dialog.Message))
	}
	a.replies++
	if a.replies > maxReplies {
		return
	}
	go cdpcall.Send(from, cdppage.HandleJavaScriptDialog, cdppage.HandleJavaScriptDialogParams{
		Accept:     a.acceptDialogs || isUnload,
		PromptText: tail.Clean(dialog.DefaultPrompt),
	})
}

// onBrowserEvent handles tabs that close and, after interceptPopups, tabs that open.
func (c *call) onBrowserEvent(event devtools.Message) {
	e, ok := paramsOf(event)
	if !ok || event.SessionID != "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch event.Method {
	case cdptarget.DetachedFromTarget.Method:
		for _, t := range c.watched {
			if t.Page.ID == e.SessionID {
				t.end(errTabClosed)
			}
		}
	case cdptarget.AttachedToTarget.Method:
		if !e.WaitingForDebugger || c.replies >= maxReplies {
			return
		}
		c.replies++
		isOpener := func(t *tab) bool { return t.TargetID == e.TargetInfo.OpenerID }
		isPopup := len(c.watched) < maxRecorded && slices.ContainsFunc(c.watched, isOpener)
		go c.resumePage(c.root.Attached(e.SessionID, e.TargetInfo.TargetID), isPopup)
	}
}

// resumePage lets a new page run. If the page is one of the call's pop-ups, the call watches it first.
func (c *call) resumePage(page devtools.Page, isPopup bool) {
	if isPopup {
		c.watch(page).FollowRequests()
		cdpcall.Send(page, cdppage.Enable, cdppage.EnableParams{})
	}
	cdpcall.Send(page, cdpruntime.RunIfWaitingForDebugger, cdp.Empty{})
}

// interceptPopups pauses each new page until resumePage. Otherwise its status and its download would be missed.
// The browser handles the command before the action that follows it, so there is no need to wait.
func (c *call) interceptPopups() {
	cdpcall.Send(c.root, cdptarget.SetAutoAttach, cdptarget.SetAutoAttachParams{
		AutoAttach:             true,
		WaitForDebuggerOnStart: true,
		Flatten:                new(true),
		Filter:                 cdptarget.Filter{{Type: cdpcall.TypePage}},
	})
}

// popups returns the tabs that the call's action has opened so far.
func (a *activity) popups() []*tab {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.watched[1:])
}

func (t *tab) closed() bool { return errors.Is(context.Cause(t.ctx), errTabClosed) }

func (a *activity) dialogsAndDownloads() (dialogs, downloads []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.dialogs), slices.Clone(a.downloads)
}

// locked runs work while it holds the lock.
func (a *activity) locked(work func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	work()
}
