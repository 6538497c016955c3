package browser

import (
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/sys/syncx"
)

// Watch tracks the loading of an attached page.
// If intercept is not nil it gets each event first, and the Page ignores an event that intercept has handled.
func Watch(page devtools.Page, intercept func(devtools.Message) (handled bool)) *Page {
	p := Attend(page, intercept)
	p.FollowRequests()
	return p
}

// Attend is Watch without the page's requests, which take the browser time to report.
func Attend(page devtools.Page, intercept func(devtools.Message) (handled bool)) *Page {
	p := &Page{
		Page:     page,
		requests: map[string]request{},
		assets:   map[string]bool{},
		statuses: map[string]int{},
		gotEvent: syncx.NewSignal(),
	}
	p.Listen(func(event devtools.Message) {
		if intercept == nil || !intercept(event) {
			p.onEvent(event)
		}
		p.gotEvent.Notify()
	})
	cdpcall.Send(p, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	return p
}

// FollowRequests has the browser report the page's requests from now on.
func (p *Page) FollowRequests() { enableNetworkEvents(p.Page) }

// enableNetworkEvents asks for the events alone, so the browser buffers no bodies.
func enableNetworkEvents(page devtools.Page) {
	noBodies := network.EnableParams{MaxTotalBufferSize: new(int64(1)), MaxResourceBufferSize: new(int64(1))}
	cdpcall.Send(page, network.Enable, noBodies)
}

// Progress says how far a page has loaded since Watch was called.
type Progress struct {
	// Request is the id of the page's latest document request, if any. URL, Status and Failure describe that request.
	Request string
	URL     string
	Status  int
	// Failure is Chromium's name for the error that stopped the load.
	Failure string
	// Quiet is set if the page has no request in flight, and has had none for a moment.
	Quiet bool
	// QuietAt is when that moment is over, unless the page changes again.
	QuietAt time.Time
	// InFlight is set while a request is in flight. That includes the kinds that Quiet ignores, such as for images.
	InFlight bool
	// HasRequested is set if the page has made any request.
	HasRequested bool
	// Changes grows whenever a request or a navigation starts or ends.
	Changes int
}

// Progress returns the page's progress.
func (p *Page) Progress() Progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	awaitsRequest := false
	for _, pending := range p.requests {
		awaitsRequest = awaitsRequest || pending.isAwaited()
	}
	return Progress{
		Request:      p.requestID,
		URL:          p.url,
		Status:       p.status,
		Failure:      p.failure,
		Quiet:        !awaitsRequest && time.Since(p.lastChange) >= quietTime,
		QuietAt:      p.lastChange.Add(quietTime),
		InFlight:     awaitsRequest || len(p.assets) > 0,
		HasRequested: p.hasRequested,
		Changes:      p.changes,
	}
}

// GotEvent returns a channel that receives after the page has handled an event. It is for one goroutine.
func (p *Page) GotEvent() <-chan struct{} { return p.gotEvent }

// busy reports whether the page has changed just now, or waits for a request. The caller holds the lock.
func (p *Page) busy() bool {
	busy := time.Since(p.lastChange) < quietTime
	for _, pending := range p.requests {
		busy = busy || pending.isAwaited() || (pending.isWorker && time.Since(pending.start) < workerGrace)
	}
	return busy
}

// isBusy is busy for a caller that does not hold the lock.
func (p *Page) isBusy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.busy()
}

// isAwaited reports whether a request has yet to be answered, and is too young to count as a stream.
func (r request) isAwaited() bool {
	return time.Since(r.start) < longRequest && (!r.isWorker || r.isOnNetwork)
}
