// Package watch follows the tabs of all a guest's browsers, and takes frames of one, without disturbing the task.
//
// The guest may be hostile. A watcher holds two frames and a bounded list of tabs, whatever that sends.
package watch

import (
	"context"
	"slices"
	"sync"
	"time"

	"cubby/internal/browser"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/machine/agentclient"
)

const (
	retryDelay = 500 * time.Millisecond
	// titleInterval is how often the tabs are listed, since no event tells of a new title.
	titleInterval = time.Second
)

// Options say what a watcher is for.
type Options struct {
	// MaxSide bounds a frame, in pixels, and Quality is its JPEG's.
	MaxSide, Quality int
	// Linger is how long the screencast goes on after a frame, for another call of Next.
	// While it runs the browser copies every frame, wanted or not, which slows a page that moves.
	Linger time.Duration
	// Note, if set, is told what the pages do. It must not wait for the browser.
	Note func(Happening)
}

// Watcher is safe for concurrent use.
type Watcher struct {
	Options
	began time.Time
	// Changed rings when View may have changed.
	Changed bell
	// Ready closes when the browsers that ran at the start are being watched.
	Ready             chan struct{}
	reconsider, drawn bell

	mu sync.Mutex
	// tabs are oldest first.
	tabs []*tab
	// chosen, while it is open, is shown whatever the others do.
	chosen *tab
	// awaited is the id that was last chosen. Its opener may hear of a tab before the watcher does.
	awaited string
	// stirs counts the times that a tab has opened or moved on.
	stirs int
	screen
}

// bell holds one ring at most.
type bell chan struct{}

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Start watches until ctx ends.
func Start(ctx context.Context, guest *agentclient.Client, options Options) *Watcher {
	w := &Watcher{Options: options, began: time.Now(), Changed: make(bell, 1), Ready: make(chan struct{}), reconsider: make(bell, 1), drawn: make(bell, 1)}
	go w.followBrowsers(ctx, guest)
	go w.cast(ctx)
	return w
}

func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

func (w *Watcher) followBrowsers(ctx context.Context, guest *agentclient.Client) {
	followed := map[uint16]context.CancelFunc{}
	var starting sync.WaitGroup
	var once sync.Once
	for {
		// What ends it may pass, as when the guest is short of memory.
		_ = guest.FollowBrowsers(ctx, func(ports []uint16) {
			for port, stop := range followed {
				if !slices.Contains(ports, port) {
					stop()
					delete(followed, port)
				}
			}
			for _, port := range ports {
				if followed[port] == nil {
					ctx, stop := context.WithCancel(ctx)
					followed[port] = stop
					starting.Add(1)
					go w.followBrowser(ctx, guest, port, sync.OnceFunc(starting.Done))
				}
			}
			once.Do(func() { starting.Wait(); close(w.Ready) })
			// A guest that changes its mind all the time must not keep the server busy.
			pause(ctx, retryDelay/10)
		})
		if !pause(ctx, retryDelay) {
			return
		}
	}
}

func (w *Watcher) followBrowser(ctx context.Context, guest *agentclient.Client, port uint16, started func()) {
	for {
		if b, err := browser.ConnectToWatch(ctx, guest, port); err == nil {
			w.followTabs(ctx, b.Root(), started)
			b.Close()
			w.drop(func(t *tab) bool { return t.root.Conn == b.Root().Conn })
		}
		if started(); !pause(ctx, retryDelay) {
			return
		}
	}
}

func (w *Watcher) followTabs(ctx context.Context, root devtools.Session, started func()) {
	root.Listen(func(event devtools.Message) { w.onEvent(ctx, root, event) })
	err := root.Ask(ctx, "Target.setDiscoverTargets", devtools.Params{"discover": true, "filter": []devtools.Params{{"type": "page"}}}, nil)
	for started(); err == nil && pause(ctx, titleInterval); {
		var all struct{ TargetInfos []target }
		err = root.Ask(ctx, "Target.getTargets", nil, &all)
		for _, info := range all.TargetInfos {
			w.retitle(root, info)
		}
	}
}
