package browser

import (
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
)

// Watch tracks the loading of an attached page.
// If intercept is not nil it gets each event first, and the Page ignores an event that intercept has handled.
func Watch(page devtools.Page, intercept func(devtools.Message) (handled bool)) *Page {
	p := &Page{Page: page, requests: map[string]request{}, statuses: map[string]int{}}
	p.Listen(func(event devtools.Message) {
		if intercept == nil || !intercept(event) {
			p.onEvent(event)
		}
	})
	enableNetworkEvents(page)
	cdpcall.Send(p, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	return p
}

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
}

// Progress returns the page's progress.
func (p *Page) Progress() Progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Progress{Request: p.requestID, URL: p.url, Status: p.status, Failure: p.failure, Quiet: !p.busy()}
}

// busy reports whether the page has changed just now, or waits for a request. The caller holds the lock.
func (p *Page) busy() bool {
	busy := time.Since(p.lastChange) < quietTime
	for _, pending := range p.requests {
		busy = busy || time.Since(pending.start) < longRequest
	}
	return busy
}
