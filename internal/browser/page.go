package browser

import (
	"context"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdppage "github.com/chromedp/cdproto/page"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
	"cubby/internal/network/gateway/jar"
	"cubby/internal/sys/syncx"
)

const (
	// quietTime is how long a page must go without a request or a navigation to count as quiet.
	quietTime = 300 * time.Millisecond
	// longRequest is the age at which a request counts as a stream, and is no longer waited for.
	longRequest = 10 * time.Second
	// workerGrace is how long a login or a check waits for a page that has started a worker. The worker may be asking
	// the site who is logged in, and the page is not told of its requests.
	workerGrace = 3 * time.Second
	// neverQuietLimit is how long a loaded page that never falls quiet is waited for.
	neverQuietLimit = 20 * time.Second
	pollInterval    = 25 * time.Millisecond
	maxRequests     = 1000
	maxDialogs      = 100
	// pendingNavigation is the key in Page.requests for a navigation that has not made its request yet.
	pendingNavigation = "navigation"
)

// Page is a page whose loading is tracked from its events.
type Page struct {
	devtools.Page

	mu sync.Mutex
	loadState
	// requests has the requests in flight that may change what the page shows, by id.
	requests map[string]request
	// assets has the ids of the other requests in flight, such as those for images. They do not delay quiet.
	assets     map[string]bool
	dialogs    int
	lastChange time.Time
	// changes counts the starts and ends of requests and navigations.
	changes int
	// hasRequested is set once the page has made a request.
	hasRequested bool
	gotEvent     syncx.Signal
	// origins has the origin of each document request since begin was last called.
	origins []string
	// statuses has the latest status of each of the document's same-site data requests, by evidence.RequestKey.
	statuses map[string]int
}

type request struct {
	start time.Time
	// key is the evidence.RequestKey of a same-site data request, and empty for any other request.
	key string
	// isWorker marks a worker's own script. Only the worker is told when that request ends, so here it never does.
	// isOnNetwork is set from when its headers are sent until the response comes, which the page is told.
	isWorker, isOnNetwork bool
}

// SiteOf returns the registrable domain of a URL's host.
func SiteOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return jar.SiteOf(u.Hostname())
}

// loadState says how far the page's latest document has loaded.
type loadState struct {
	// url is the end of the redirects so far, even if that could not be loaded.
	url, requestID string
	status         int
	// failure is Chromium's name for the error that stopped the load.
	failure  string
	loadedAt time.Time
	// challenge is the HTTP authentication scheme that the site has asked for, in lower case, such as "basic".
	challenge string
	// hadServerError is set if a same-site data request got a server error, or could not connect.
	hadServerError bool
	// asksForData is what Page.AsksForData reports.
	asksForData bool
}

// OpenPage opens a blank page in the default context. A hidden page does not disturb the tabs.
func (b *Browser) OpenPage(ctx context.Context, hidden bool) (*Page, error) {
	opened, err := b.root.OpenPage(ctx, "", hidden)
	if err != nil {
		return nil, Explain(ctx, err)
	}
	p := Watch(opened, nil)
	if hidden {
		// A hidden page has no window, and some sites render nothing in a viewport of size zero.
		viewport := emulation.SetDeviceMetricsOverrideParams{Width: 1280, Height: 720, DeviceScaleFactor: 1}
		cdpcall.Send(p, emulation.SetDeviceMetricsOverride, viewport)
	}
	return p, nil
}

// state returns the load's state, and whether the page has settled.
func (p *Page) state() (loadState, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.loadState, !p.loadedAt.IsZero() && (!p.busy() || time.Since(p.loadedAt) > neverQuietLimit)
}

// Stir makes the page count as busy again. Call it after acting on the page.
func (p *Page) Stir() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastChange = time.Now()
	p.hadServerError = false
	if !p.loadedAt.IsZero() {
		p.loadedAt = p.lastChange
	}
}

// URL returns the page's current address.
func (p *Page) URL() string {
	state, _ := p.state()
	return state.url
}

// Origins returns the origins that the page has passed through since it was last told to load.
func (p *Page) Origins() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.origins)
}

// Challenge returns the HTTP authentication scheme that the site has asked for, in lower case, or "".
func (p *Page) Challenge() string {
	state, _ := p.state()
	return state.challenge
}

// begin starts a navigation, whose outcome shows in the page's state.
func (p *Page) begin(address string) {
	p.mu.Lock()
	p.loadState = loadState{}
	p.origins = nil
	p.mu.Unlock()
	cdpcall.Send(p, cdppage.Navigate, cdppage.NavigateParams{URL: address})
}

// poll calls done with the page's state at intervals, until done reports true.
func (p *Page) poll(ctx context.Context, done func(state loadState, settled bool) bool) error {
	for !done(p.state()) {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-p.Ended():
			return Explain(ctx, devtools.ErrEnded)
		case <-time.After(pollInterval):
		}
	}
	return nil
}

// Settle returns when the page has loaded, and fallen quiet.
func (p *Page) Settle(ctx context.Context) error {
	ctx, cancel := withLoadLimit(ctx, p.URL())
	defer cancel()
	return p.poll(ctx, func(_ loadState, settled bool) bool { return settled })
}

// Load loads an address, and waits for the page to settle.
// If the site is down, the error has the code core.CodeSiteUnavailable.
func (p *Page) Load(ctx context.Context, address string) error {
	ctx, cancel := withLoadLimit(ctx, address)
	defer cancel()
	p.begin(address)
	if err := p.Settle(ctx); err != nil {
		return err
	}
	state, _ := p.state()
	return state.outage()
}

const clickScript = `(selector) => {
	const found = document.querySelector(selector);
	found?.click();
	return found !== null;
}`

// Click clicks the element that a selector matches, if any, and waits for the page to settle.
func (p *Page) Click(ctx context.Context, selector string) (found bool, err error) {
	if err := p.Call(ctx, clickScript, selector, &found); err != nil || !found {
		return false, Explain(ctx, err)
	}
	p.Stir()
	return true, p.Settle(ctx)
}
