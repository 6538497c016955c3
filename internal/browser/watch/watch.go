// Package watch follows the tabs of all of a guest's browsers, and streams frames of one tab, without disturbing
// the task.
//
// The guest may be hostile. Whatever it sends, a watcher holds only two frames and a bounded list of tabs.
package watch

import (
	"context"
	"slices"
	"sync"
	"time"

	cdptarget "github.com/chromedp/cdproto/target"

	"cubby/internal/browser"
	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/machine/agentclient"
	"cubby/internal/sys/syncx"
)

const (
	retryDelay = 500 * time.Millisecond
	// titleInterval is how often the tabs are listed, since no event reports a new title.
	titleInterval = time.Second
)

// Options configure a Watcher.
type Options struct {
	// MaxSide limits a frame's width and height, in pixels. Quality is its JPEG quality.
	MaxSide, Quality int
	// Linger is how long the screencast continues after a frame, in case Next is called again.
	// During a screencast the browser copies every frame, wanted or not, which slows an animated page.
	Linger time.Duration
	// Note, if set, is called for each thing that a page does. It must not wait for the browser.
	Note func(Happening)
}

// Watcher tracks a guest's tabs, and takes frames of the tab that is shown. It is safe for concurrent use.
type Watcher struct {
	Options
	startedAt time.Time
	// Changed is notified when the result of View may have changed.
	Changed syncx.Signal
	// Ready closes once the browsers that were running at the start are being watched.
	Ready chan struct{}
	// wakeScreencast wakes screencastLoop, and frameArrived wakes Next.
	wakeScreencast, frameArrived syncx.Signal

	mu sync.Mutex
	// tabs are oldest first.
	tabs []*tab
	// chosen is shown for as long as it is open, whatever the other tabs do.
	chosen *tab
	// chosenID is the id that was last passed to Choose. A tab's opener may learn the id before the watcher does.
	chosenID string
	// navigations counts the times that any tab has opened or changed its URL.
	navigations int
	screencast
}

// Start returns a watcher that runs until ctx ends.
func Start(ctx context.Context, guest *agentclient.Client, options Options) *Watcher {
	w := newWatcher(options)
	go w.followBrowsers(ctx, guest)
	go w.screencastLoop(ctx)
	return w
}

func newWatcher(options Options) *Watcher {
	return &Watcher{
		Options:        options,
		startedAt:      time.Now(),
		Changed:        syncx.NewSignal(),
		Ready:          make(chan struct{}),
		wakeScreencast: syncx.NewSignal(),
		frameArrived:   syncx.NewSignal(),
	}
}

// followBrowsers runs followBrowser for each browser that the guest reports, until ctx ends.
func (w *Watcher) followBrowsers(ctx context.Context, guest *agentclient.Client) {
	followed := map[uint16]context.CancelFunc{}
	var starting sync.WaitGroup
	announceReady := sync.OnceFunc(func() {
		starting.Wait()
		close(w.Ready)
	})
	onPorts := func(ports []uint16) {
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
		announceReady()
		// A guest that floods the server with changes must not keep it busy. FollowBrowsers notices the end of ctx.
		_ = syncx.Sleep(ctx, retryDelay/10)
	}
	for {
		// A failure may be temporary, as when the guest is short of memory.
		_ = guest.FollowBrowsers(ctx, onPorts)
		if syncx.Sleep(ctx, retryDelay) != nil {
			return
		}
	}
}

// followBrowser stays connected to one browser until ctx ends. It calls started once the first attempt has a result.
func (w *Watcher) followBrowser(ctx context.Context, guest *agentclient.Client, port uint16, started func()) {
	for {
		if b, err := browser.ConnectToWatch(ctx, guest, port); err == nil {
			w.followTabs(ctx, b.Root(), started)
			b.Close()
			w.remove(func(t *tab) bool { return t.root.Conn == b.Root().Conn })
		}
		started()
		if syncx.Sleep(ctx, retryDelay) != nil {
			return
		}
	}
}

// followTabs subscribes to a browser's tabs, and polls their titles, until the connection or ctx ends.
func (w *Watcher) followTabs(ctx context.Context, root devtools.Session, started func()) {
	root.Listen(func(event devtools.Message) { w.onEvent(ctx, root, event) })
	discover := cdptarget.SetDiscoverTargetsParams{Discover: true, Filter: cdptarget.Filter{{Type: cdpcall.TypePage}}}
	err := cdpcall.Run(ctx, root, cdptarget.SetDiscoverTargets, discover)
	started()
	if err != nil {
		return
	}
	for syncx.Sleep(ctx, titleInterval) == nil {
		targets, err := cdpcall.Targets(ctx, root)
		if err != nil {
			return
		}
		for _, target := range targets {
			w.updateTitle(root, target)
		}
	}
}
