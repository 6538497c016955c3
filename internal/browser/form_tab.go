package browser

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"
	cdptarget "github.com/chromedp/cdproto/target"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
)

// formTab is a tab in which a login takes place, with its out-of-process frames.
type formTab struct {
	// page says how far the tab has loaded.
	page *Page
	// session is a second session with the tab, because a session has only one listener and page has its own.
	session devtools.Page
	traffic *traffic
	// documents caches the open documents by frame id. Only the goroutine of LogIn uses it.
	documents map[string]*document

	mu sync.Mutex
	// remote has the out-of-process frames, by session id.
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

// followProcess subscribes to the requests of a session's frames, and attaches to its out-of-process frames.
func followProcess(session devtools.Page) {
	cdpcall.Send(session, network.Enable, network.EnableParams{
		MaxTotalBufferSize:    new(int64(1)),
		MaxResourceBufferSize: new(int64(1)),
		MaxPostDataSize:       new(int64(64 << 10)),
	})
	cdpcall.Send(session, cdptarget.SetAutoAttach, cdpcall.AttachToFrames())
}

// stopFollowing turns off the session's events. The session stays attached, because Chromium drops a tab's virtual
// authenticator when any session with the tab ends.
func (t *formTab) stopFollowing() {
	t.session.Listen(func(devtools.Message) {})
	cdpcall.Send(t.session, network.Disable, cdp.Empty{})
	cdpcall.Send(t.session, cdppage.Disable, cdp.Empty{})
	detach := cdptarget.SetAutoAttachParams{AutoAttach: false, Flatten: new(true)}
	cdpcall.Send(t.session, cdptarget.SetAutoAttach, detach)
}

func (t *formTab) onEvent(event devtools.Message) {
	t.traffic.onEvent(event)
	switch event.Method {
	case cdppage.WindowOpen.Method:
		t.mu.Lock()
		defer t.mu.Unlock()
		t.openedWindowAt = time.Now()
	case cdptarget.AttachedToTarget.Method, cdptarget.DetachedFromTarget.Method:
		t.onRemoteFrame(event)
	}
}

// onRemoteFrame records that an out-of-process frame has attached or detached.
func (t *formTab) onRemoteFrame(event devtools.Message) {
	var e struct {
		SessionID  string
		TargetInfo cdpcall.Target
	}
	if json.Unmarshal(event.Params, &e) != nil {
		return
	}
	if max(len(e.SessionID), len(e.TargetInfo.TargetID)) > devtools.MaxIDLength {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if event.Method == cdptarget.DetachedFromTarget.Method {
		delete(t.remote, e.SessionID)
		return
	}
	if len(t.remote) >= maxFrames {
		return
	}
	child := t.session.Attached(e.SessionID, e.TargetInfo.TargetID)
	t.remote[e.SessionID] = child
	go func() {
		cdpcall.Send(child, cdppage.Enable, cdppage.EnableParams{})
		followProcess(child)
	}()
}

// remoteFrames returns the out-of-process frames. It omits a frame that does not answer, such as a hung advertisement.
func (t *formTab) remoteFrames(ctx context.Context) (frames []frame) {
	t.mu.Lock()
	sessions := slices.Collect(maps.Values(t.remote))
	t.mu.Unlock()
	for _, session := range sessions {
		ctx, cancel := context.WithTimeout(ctx, inspectLimit)
		found, err := framesOf(ctx, session.Session)
		cancel()
		if err == nil {
			frames = append(frames, found...)
		}
	}
	return frames[:min(len(frames), maxFrames)]
}

// documentOf returns the handle for a frame's current document, from the cache if possible.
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
	// A pop-up may have loaded before it was attached to.
	return settled || (state.requestID == "" && !t.page.isBusy())
}

// sleep waits for a duration. It fails if ctx ends or the browser disconnects first.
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

// hasClosed reports whether the tab has closed. It reports false if the browser has gone or ctx has ended,
// because the next sleep reports those failures.
func (t *formTab) hasClosed(ctx context.Context) bool {
	_, err := cdpcall.TargetByID(ctx, t.session.Root(), t.session.TargetID)
	return err != nil && ctx.Err() == nil && !errors.Is(err, devtools.ErrEnded)
}
