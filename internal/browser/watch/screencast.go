package watch

import (
	"bytes"
	"context"
	"encoding/json"
	"image/jpeg"
	"time"

	"github.com/chromedp/cdproto/cdp"
	cdppage "github.com/chromedp/cdproto/page"

	"cubby/internal/browser/cdpcall"
)

const (
	// MaxFrameBytes limits a frame. It is several times the size of a busy page's frame.
	MaxFrameBytes = 4 << 20
	maxPageSide   = 16384
	// screencastLimit is how long a page has to answer a screencast command.
	// A page that shows a dialog never answers, but still sends frames.
	screencastLimit = 2 * time.Second
)

// Frame is a picture of a tab.
type Frame struct {
	JPEG []byte
	// Width and Height are the page's, in CSS pixels. The picture may be smaller.
	Width, Height int
	// Scene changes with the tab, and with its URL.
	Scene int
	// Since is when the screencast began. The frame shows nothing older.
	Since time.Time
}

// screencast is the state of the stream of frames. The watcher's lock guards it.
type screencast struct {
	// casting is the tab whose screencast runs, if any, and since is when that began.
	casting *tab
	since   time.Time
	// redraw asks screencastLoop to restart the screencast.
	redraw bool
	// idle is set while no frame is wanted.
	idle bool
	// calls counts the calls of Next.
	calls int
	// latest is the newest frame, or nil once Next has returned it.
	latest *Frame
	// previous detects repeats: a screencast always begins with a frame, whether or not the page has changed.
	previous Frame
	// acknowledge, if not nil, lets the browser send its next frame.
	acknowledge func()
}

// screencastLoop runs a screencast of the tab that is shown, while frames are wanted.
func (w *Watcher) screencastLoop(ctx context.Context) {
	for {
		w.mu.Lock()
		before, wanted, redraw := w.casting, w.shown(), w.redraw
		if w.idle {
			wanted = nil
		}
		w.mu.Unlock()
		var retry <-chan time.Time
		if wanted != before || (redraw && wanted != nil) {
			if !w.moveScreencast(ctx, before, wanted) {
				w.setCasting(nil)
				retry = time.After(retryDelay / 5)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-w.wakeScreencast:
		case <-retry:
		}
	}
}

func (w *Watcher) setCasting(t *tab) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.redraw && t != nil {
		w.previous = Frame{}
		w.redraw = false
	}
	w.casting = t
	w.since = time.Now()
	w.acknowledge = nil
}

// Redraw requests a frame even if the page has not changed.
func (w *Watcher) Redraw() { w.change(func() { w.redraw = true }) }

// moveScreencast moves the screencast from one tab to another, or restarts it. Either tab may be nil.
// It reports false if the browser refuses to start the screencast.
func (w *Watcher) moveScreencast(ctx context.Context, from, to *tab) bool {
	switch from {
	case nil:
	case to:
		// After the answer, no frame of the old screencast can arrive.
		stopping, cancel := context.WithTimeout(ctx, screencastLimit)
		_ = cdpcall.Run(stopping, from.page, cdppage.StopScreencast, cdp.Empty{}) // the start reports a closed tab
		cancel()
	default:
		cdpcall.Send(from.page, cdppage.StopScreencast, cdp.Empty{})
	}
	w.setCasting(to)
	if to == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, screencastLimit)
	defer cancel()
	err := cdpcall.Run(ctx, to.page, cdppage.StartScreencast, cdppage.StartScreencastParams{
		Format:    cdppage.StartScreencastFormatJpeg,
		Quality:   new(int64(w.Quality)),
		MaxWidth:  int64(w.MaxSide),
		MaxHeight: int64(w.MaxSide),
		// With these two the browser encodes no unwanted frame, and never withholds the last frame.
		MaxFramesInFlight: 1,
		SendLastFrame:     new(true),
	})
	return err == nil || ctx.Err() != nil
}

// frameEvent is the part of Page.screencastFrame that a watcher reads.
type frameEvent struct {
	Data      []byte
	SessionID int64
	Metadata  struct{ DeviceWidth, DeviceHeight float64 }
}

// isWithinLimits reports whether the frame is a JPEG of a plausible size.
// A small file can describe a picture that would fill a viewer's memory.
func (e frameEvent) isWithinLimits(maxSide int) bool {
	picture, err := jpeg.DecodeConfig(bytes.NewReader(e.Data))
	if err != nil || len(e.Data) > MaxFrameBytes || max(picture.Width, picture.Height) > 4*maxSide {
		return false
	}
	width, height := e.Metadata.DeviceWidth, e.Metadata.DeviceHeight
	return min(width, height) >= 1 && max(width, height) <= maxPageSide
}

func (w *Watcher) onFrame(inTab func(*tab) bool, params json.RawMessage) {
	var e frameEvent
	if json.Unmarshal(params, &e) != nil {
		return
	}
	isUsable := e.isWithinLimits(w.MaxSide)
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.casting
	if t == nil || !inTab(t) {
		return
	}
	w.acknowledge = func() {
		cdpcall.Send(t.page, cdppage.ScreencastFrameAck, cdppage.ScreencastFrameAckParams{SessionID: e.SessionID})
	}
	if isUsable && (t.lastNavigation != w.previous.Scene || !bytes.Equal(e.Data, w.previous.JPEG)) {
		w.previous = Frame{
			JPEG:   e.Data,
			Width:  int(e.Metadata.DeviceWidth),
			Height: int(e.Metadata.DeviceHeight),
			Scene:  t.lastNavigation,
			Since:  w.since,
		}
		w.latest = new(w.previous)
	}
	w.frameArrived.Notify()
}

// Next waits for a frame that it has not returned yet, and returns the newest.
// The browser sends no further frame until Next is called again.
func (w *Watcher) Next(ctx context.Context) (Frame, error) {
	w.mu.Lock()
	w.calls++
	call := w.calls
	w.idle = false
	w.mu.Unlock()
	w.wakeScreencast.Notify()
	for {
		w.mu.Lock()
		latest, acknowledge := w.latest, w.acknowledge
		w.latest = nil
		if latest == nil {
			w.acknowledge = nil
		}
		w.mu.Unlock()
		if latest != nil {
			time.AfterFunc(w.Linger, func() { w.idleAfter(call) })
			return *latest, nil
		}
		if acknowledge != nil {
			acknowledge()
		}
		select {
		case <-w.frameArrived:
		case <-ctx.Done():
			return Frame{}, context.Cause(ctx)
		}
	}
}

// idleAfter stops the screencast, unless Next has been called again since that call.
func (w *Watcher) idleAfter(call int) {
	defer w.wakeScreencast.Notify()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.idle = w.idle || w.calls == call
}
