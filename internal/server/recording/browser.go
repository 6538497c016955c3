package recording

import (
	"context"
	"sync"
	"time"

	"cubby/internal/browser/watch"
	"cubby/internal/host/supervisor"
)

const (
	// maxSide is a frame's greatest width or height, in pixels.
	maxSide     = 1280
	jpegQuality = 60
	// sampleInterval is how often a frame is requested. It is shorter than minFrameInterval, so that the last frame of
	// a tab is recent when the tab closes.
	sampleInterval = 250 * time.Millisecond
)

var pageEventTypes = map[watch.Kind]momentType{
	watch.Navigated:  typeNavigation,
	watch.Erred:      typeConsoleError,
	watch.Downloaded: typeDownload,
}

// recordMachine records one of the sandbox's machines, until the session ends with that machine.
func (a *activeRecording) recordMachine(session *supervisor.Session) {
	ctx := session.Context
	options := watch.Options{MaxSide: maxSide, Quality: jpegQuality, Note: a.addPageEvent}
	watcher := watch.Start(ctx, session.Agent, options)
	var poller sync.WaitGroup
	defer poller.Wait()
	poller.Go(func() {
		select {
		case <-watcher.Ready:
			a.markReady()
		case <-ctx.Done():
		}
		a.pollLoop(session)
	})
	a.frameLoop(ctx, watcher)

	a.mu.Lock()
	defer a.mu.Unlock()
	a.flushFrameLocked()
}

func (a *activeRecording) addPageEvent(event watch.Happening) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.private {
		a.writer.add(moment{Time: now(), Type: pageEventTypes[event.Kind], Text: event.Text, URL: event.URL})
	}
}

// frameLoop samples the browser's frames until ctx ends.
func (a *activeRecording) frameLoop(ctx context.Context, watcher *watch.Watcher) {
	redrawnAt := time.Now()
	for ctx.Err() == nil {
		brief, cancel := context.WithTimeout(ctx, minFrameInterval)
		frame, err := watcher.Next(brief)
		cancel()

		a.mu.Lock()
		if err == nil {
			a.acceptFrameLocked(frame)
		}
		if time.Since(a.lastFrameAt) >= a.writer.frameInterval() {
			a.flushFrameLocked()
		}
		// The frames of a private period are dropped, and a page that stands still sends no new frame by itself.
		needsRedraw := a.publicSince.After(redrawnAt)
		a.mu.Unlock()

		if needsRedraw {
			redrawnAt = time.Now()
			watcher.Redraw()
		}
		select {
		case <-ctx.Done():
		case <-time.After(max(sampleInterval, a.writer.frameInterval()/4)):
		}
	}
}

// acceptFrameLocked makes a frame the pending frame, unless it may have been drawn during a private period.
func (a *activeRecording) acceptFrameLocked(frame watch.Frame) {
	if frame.Since.Before(a.publicSince) {
		return
	}
	// A page's last frame is its most informative, so write it even before it is due, unless room is short.
	pageChanged := a.pendingFrame != nil && a.pendingFrame.Scene != frame.Scene
	if pageChanged && a.writer.frameInterval() == minFrameInterval {
		a.flushFrameLocked()
	}
	a.pendingFrame = &frame
	a.pendingAt = now()
}

// flushFrameLocked writes the pending frame, if there is one and the browser is not private.
func (a *activeRecording) flushFrameLocked() {
	if a.pendingFrame == nil || a.private {
		return
	}
	a.writer.addFrame(a.pendingAt, a.pendingFrame.JPEG)
	a.pendingFrame = nil
	a.lastFrameAt = time.Now()
}
