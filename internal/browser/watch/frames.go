package watch

import (
	"bytes"
	"context"
	"encoding/json"
	"image/jpeg"
	"time"

	"cubby/internal/guest/proto/devtools"
)

const (
	// MaxFrameBytes is several times a busy page's.
	MaxFrameBytes = 4 << 20
	maxPageSide   = 16384
	// castLimit is how long a page has to confirm a screencast. One that shows a dialog never does, and sends frames all the same.
	castLimit = 2 * time.Second
)

// Frame is a picture of a tab.
type Frame struct {
	JPEG []byte
	// Width and Height are the page's, in CSS pixels. The picture may be smaller.
	Width, Height int
	// Scene changes with the tab, and with its URL.
	Scene int
	// Since is when its screencast began. It shows nothing older.
	Since time.Time
}

// screen is the screencast. The watcher's lock guards it.
type screen struct {
	casting *tab
	since   time.Time
	// redraw is set to begin it again.
	redraw bool
	// resting is set while no frame is wanted. Calls counts those of Next.
	resting bool
	calls   int
	// latest is nil once it has been taken. Previous stays, since a screencast begins with a frame, changed or not.
	latest   *Frame
	previous Frame
	// confirm, unless nil, has the browser send its next frame.
	confirm func()
}

// cast keeps a screencast going for the tab that is shown.
func (w *Watcher) cast(ctx context.Context) {
	for {
		w.mu.Lock()
		before, wanted, redraw := w.casting, w.shown(), w.redraw
		if w.resting {
			wanted = nil
		}
		w.mu.Unlock()
		var retry <-chan time.Time
		if (wanted != before || (redraw && wanted != nil)) && !w.recast(ctx, before, wanted) {
			w.setCasting(nil)
			retry = time.After(retryDelay / 5)
		}
		select {
		case <-ctx.Done():
			return
		case <-w.reconsider:
		case <-retry:
		}
	}
}

func (w *Watcher) setCasting(t *tab) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.redraw && t != nil {
		w.previous, w.redraw = Frame{}, false
	}
	w.casting, w.since, w.confirm = t, time.Now(), nil
}

// Redraw has a frame come even from a page that stands still.
func (w *Watcher) Redraw() { w.change(func() { w.redraw = true }) }

// recast moves the screencast from one tab to another, either of which may be nil.
func (w *Watcher) recast(ctx context.Context, from, to *tab) bool {
	ask := func(t *tab, method string, params devtools.Params) bool {
		ctx, cancel := context.WithTimeout(ctx, castLimit)
		defer cancel()
		return t == nil || t.page.Ask(ctx, method, params, nil) == nil || ctx.Err() != nil
	}
	if from == to {
		ask(from, "Page.stopScreencast", nil) // after which none of its old frames can come
	} else if from != nil {
		from.page.Tell("Page.stopScreencast", nil)
	}
	w.setCasting(to)
	// With the last two the browser encodes no frame that is not wanted, and never withholds the last one.
	return ask(to, "Page.startScreencast", devtools.Params{
		"format": "jpeg", "quality": w.Quality, "maxWidth": w.MaxSide, "maxHeight": w.MaxSide, "maxFramesInFlight": 1, "sendLastFrame": true,
	})
}

func (w *Watcher) takeFrame(inTab func(*tab) bool, params json.RawMessage) {
	var e struct {
		Data      []byte
		SessionID int
		Metadata  struct{ DeviceWidth, DeviceHeight float64 }
	}
	if json.Unmarshal(params, &e) != nil {
		return
	}
	// A small file can describe a picture that would fill a viewer's memory.
	picture, err := jpeg.DecodeConfig(bytes.NewReader(e.Data))
	width, height := e.Metadata.DeviceWidth, e.Metadata.DeviceHeight
	fit := err == nil && len(e.Data) <= MaxFrameBytes && max(picture.Width, picture.Height) <= 4*w.MaxSide && min(width, height) >= 1 && max(width, height) <= maxPageSide
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.casting
	if t == nil || !inTab(t) {
		return
	}
	w.confirm = func() { t.page.Tell("Page.screencastFrameAck", devtools.Params{"sessionId": e.SessionID}) }
	if fit && (t.stirred != w.previous.Scene || !bytes.Equal(e.Data, w.previous.JPEG)) {
		w.previous = Frame{e.Data, int(width), int(height), t.stirred, w.since}
		w.latest = new(w.previous)
	}
	w.drawn.ring()
}

// Next returns the newest frame that it has not returned yet, when there is one. The browser sends none until it is called again.
func (w *Watcher) Next(ctx context.Context) (Frame, error) {
	w.mu.Lock()
	w.calls++
	call := w.calls
	w.resting = false
	w.mu.Unlock()
	for w.reconsider.ring(); ; {
		w.mu.Lock()
		latest, confirm := w.latest, w.confirm
		if w.latest = nil; latest == nil {
			w.confirm = nil
		}
		w.mu.Unlock()
		if latest != nil {
			time.AfterFunc(w.Linger, func() { w.restAfter(call) })
			return *latest, nil
		}
		if confirm != nil {
			confirm()
		}
		select {
		case <-w.drawn:
		case <-ctx.Done():
			return Frame{}, context.Cause(ctx)
		}
	}
}

func (w *Watcher) restAfter(call int) {
	defer w.reconsider.ring()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.resting = w.resting || w.calls == call
}
