package browser

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"cubby/internal/guest/proto/devtools"
)

var attachToFrames = devtools.Params{
	"autoAttach": true, "waitForDebuggerOnStart": false, "flatten": true, "filter": []devtools.Params{{"type": "iframe"}},
}

// formTab is a tab that a login goes on in, with its frames in other processes.
type formTab struct {
	// page says how far the tab has loaded.
	page *Page
	// session is the form filler's own, since a session has only one listener.
	session devtools.Page
	traffic *traffic
	// documents are those of the latest look, by frame. Only the goroutine of LogIn uses them.
	documents map[string]*document

	mu sync.Mutex
	// remote has the frames in other processes, by session.
	remote map[string]devtools.Page
	// openedWindowAt is when the page last opened a window.
	openedWindowAt time.Time
}

func attachTab(ctx context.Context, root devtools.Session, targetID string, requests *traffic) (*formTab, error) {
	session, err := root.AttachPage(ctx, targetID)
	if err != nil {
		return nil, err
	}
	return &formTab{session: session, traffic: requests, remote: map[string]devtools.Page{}}, nil
}

func followTab(ctx context.Context, page *Page, requests *traffic) (*formTab, error) {
	tab, err := attachTab(ctx, page.Root(), page.TargetID, requests)
	if err != nil {
		return nil, err
	}
	tab.page = page
	tab.session.Listen(tab.onEvent)
	followProcess(tab.session)
	return tab, nil
}

// followProcess asks for the requests of a session's frames, and for sessions with its frames in other processes.
func followProcess(session devtools.Page) {
	session.Tell("Network.enable", devtools.Params{"maxTotalBufferSize": 1, "maxResourceBufferSize": 1, "maxPostDataSize": 64 << 10})
	session.Tell("Target.setAutoAttach", attachToFrames)
}

// leave silences the session and keeps it, since Chromium drops a tab's virtual authenticator when any session with it ends.
func (t *formTab) leave() {
	t.session.Listen(func(devtools.Message) {})
	t.session.Tell("Network.disable", nil)
	t.session.Tell("Page.disable", nil)
	t.session.Tell("Target.setAutoAttach", devtools.Params{"autoAttach": false, "waitForDebuggerOnStart": false, "flatten": true})
}

func (t *formTab) onEvent(event devtools.Message) {
	t.traffic.onEvent(event)
	if event.Method != "Target.attachedToTarget" && event.Method != "Target.detachedFromTarget" && event.Method != "Page.windowOpen" {
		return
	}
	var e struct {
		SessionID  string
		TargetInfo struct{ TargetID string }
	}
	if json.Unmarshal(event.Params, &e) != nil || max(len(e.SessionID), len(e.TargetInfo.TargetID)) > devtools.MaxIDLength {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case event.Method == "Page.windowOpen":
		t.openedWindowAt = time.Now()
	case event.Method == "Target.detachedFromTarget":
		delete(t.remote, e.SessionID)
	case len(t.remote) < maxFrames:
		child := t.session.Attached(e.SessionID, e.TargetInfo.TargetID)
		t.remote[e.SessionID] = child
		go func() {
			child.Tell("Page.enable", nil)
			followProcess(child)
		}()
	}
}

// remoteFrames returns the frames in other processes. One that does not answer, such as an advertisement that hangs, is left out.
func (t *formTab) remoteFrames(ctx context.Context) (frames []frame) {
	t.mu.Lock()
	sessions := slices.Collect(maps.Values(t.remote))
	t.mu.Unlock()
	for _, session := range sessions {
		ctx, cancel := context.WithTimeout(ctx, lookLimit)
		found, err := framesOf(ctx, session.Session)
		cancel()
		if err == nil {
			frames = append(frames, found...)
		}
	}
	return frames[:min(len(frames), maxFrames)]
}

// documentOf returns the script's object for what a frame shows now.
func (t *formTab) documentOf(ctx context.Context, in frame) (*document, error) {
	if known := t.documents[in.id]; known != nil && known.loader == in.loader && known.session.ID == in.session.ID {
		return known, nil
	}
	opened, err := openDocument(ctx, in)
	if err != nil {
		return nil, err
	}
	if t.documents == nil || len(t.documents) > 4*maxFrames {
		t.documents = map[string]*document{}
	}
	t.documents[in.id] = opened
	return opened, nil
}

func (t *formTab) isSettled() bool {
	state, settled := t.page.state()
	// A window may have loaded before it was attached to.
	return settled || (state.requestID == "" && t.page.Progress().Quiet)
}

// sleep returns an error if the login must end meanwhile.
func (t *formTab) sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-t.session.Ended():
		return Explain(ctx, devtools.ErrEnded)
	case <-time.After(duration):
		return nil
	}
}

// hasClosed is false if the browser itself has gone, or ctx has ended: the next sleep reports those.
func (t *formTab) hasClosed(ctx context.Context) bool {
	err := t.session.Root().Ask(ctx, "Target.getTargetInfo", devtools.Params{"targetId": t.session.TargetID}, nil)
	return err != nil && ctx.Err() == nil && !errors.Is(err, devtools.ErrEnded)
}
