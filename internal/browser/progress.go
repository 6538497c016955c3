package browser

import (
	"time"

	"cubby/internal/guest/proto/devtools"
)

// Root is the session with the browser itself.
func (b *Browser) Root() devtools.Session { return b.root }

// Watch follows the loading of a page that is attached. Each event goes to intercept first, which may keep it.
func Watch(page devtools.Page, intercept func(devtools.Message) (kept bool)) *Page {
	p := &Page{Page: page, requests: map[string]request{}, statuses: map[string]int{}}
	p.Listen(func(event devtools.Message) {
		if !intercept(event) {
			p.onEvent(event)
		}
	})
	p.Tell("Network.enable", devtools.Params{"maxTotalBufferSize": 1, "maxResourceBufferSize": 1})
	p.Tell("Emulation.setFocusEmulationEnabled", devtools.Params{"enabled": true})
	return p
}

// Progress is what a page has done since it has been watched.
type Progress struct {
	// Request names its latest request for a document, if it has made one. The next three are about that.
	Request string
	URL     string
	Status  int
	// Failure is Chromium's name for what kept it from loading.
	Failure string
	// Quiet is set if it has no request in flight, and has had none for a moment.
	Quiet bool
}

// Progress returns that.
func (p *Page) Progress() Progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Progress{p.requestID, p.url, p.status, p.failure, !p.busy()}
}

func (p *Page) busy() bool {
	busy := time.Since(p.lastChange) < quietTime
	for _, pending := range p.requests {
		busy = busy || time.Since(pending.start) < longRequest
	}
	return busy
}
