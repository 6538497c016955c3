package browser

import (
	"context"
	"net/url"
	"slices"
	"sync"
	"time"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/network/gateway/jar"
)

const (
	// quietTime without a request or a navigation means that a page has done what it does at its start.
	quietTime = 300 * time.Millisecond
	// longRequest is when a request counts as a stream, which is not waited for.
	longRequest = 10 * time.Second
	// restlessLimit is how long a loaded page that never falls quiet is waited for.
	restlessLimit = 20 * time.Second
	pollInterval  = 25 * time.Millisecond
	maxRequests   = 1000
	maxDialogs    = 100
	// comingDocument stands among the requests for a navigation that has yet to make its own.
	comingDocument = "navigation"
)

// Page is one whose loading is watched.
type Page struct {
	devtools.Page

	mu sync.Mutex
	loading
	// requests are those in flight that may change what the page shows.
	requests   map[string]request
	dialogs    int
	lastChange time.Time
	// origins are those that its documents have been asked of since the latest load that we began.
	origins []string
	// statuses has the latest answer to each of the document's requests for data from its own site.
	statuses map[string]int
}

type request struct {
	start time.Time
	// key is set if it is for data from the page's own site.
	key string
}

// SiteOf returns the registrable domain of a URL's host.
func SiteOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return jar.SiteOf(u.Hostname())
}

// loading is how far the page's latest document has come.
type loading struct {
	// url is the end of its redirects so far, even if that could not be loaded.
	url, requestID string
	status         int
	// failure is Chromium's name for what kept it from loading.
	failure  string
	loadedAt time.Time
	// challenge is the scheme of HTTP login that the site has asked for, in lower case, such as "basic".
	challenge string
	// troubled is set if one of its own requests has met a server's error or no server.
	troubled bool
}

// OpenPage opens a blank page in the default context. A hidden one disturbs no tab.
func (b *Browser) OpenPage(ctx context.Context, hidden bool) (*Page, error) {
	p, err := b.watch(b.root.OpenPage(ctx, "", hidden))
	if err == nil && hidden {
		// It has no window, and a page may show nothing in none.
		p.Tell("Emulation.setDeviceMetricsOverride", devtools.Params{"width": 1280, "height": 720, "deviceScaleFactor": 1, "mobile": false})
	}
	return p, Explain(ctx, err)
}

func (b *Browser) watch(page devtools.Page, err error) (*Page, error) {
	if err != nil {
		return nil, err
	}
	return Watch(page, func(devtools.Message) bool { return false }), nil
}

// state also reports whether the page has settled.
func (p *Page) state() (loading, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.loading, !p.loadedAt.IsZero() && (!p.busy() || time.Since(p.loadedAt) > restlessLimit)
}

// Stir has the page count as busy, after something was done to it.
func (p *Page) Stir() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lastChange, p.troubled = time.Now(), false; !p.loadedAt.IsZero() {
		p.loadedAt = p.lastChange
	}
}

// URL is where the page is.
func (p *Page) URL() string {
	state, _ := p.state()
	return state.url
}

// Origins returns those that the page has passed through since it was last told to load.
func (p *Page) Origins() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.origins)
}

// Challenge returns the scheme of HTTP login that the site has asked for, in lower case, or "".
func (p *Page) Challenge() string {
	state, _ := p.state()
	return state.challenge
}

// begin starts a navigation, whose outcome shows in the page's state.
func (p *Page) begin(address string) {
	p.mu.Lock()
	p.loading, p.origins = loading{}, nil
	p.mu.Unlock()
	p.Tell("Page.navigate", devtools.Params{"url": address})
}

// poll returns when done reports true.
func (p *Page) poll(ctx context.Context, done func(state loading, settled bool) bool) error {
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
	return p.poll(ctx, func(_ loading, settled bool) bool { return settled })
}

// Load returns when a page has settled. If the site is down, that is an error with the code sandbox.CodeSiteUnavailable.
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

const click = `(selector) => { const found = document.querySelector(selector); found?.click(); return found !== null; }`

// Click reports whether the selector matched, and returns when the page has settled after that.
func (p *Page) Click(ctx context.Context, selector string) (found bool, err error) {
	if err := p.Call(ctx, click, selector, &found); err != nil || !found {
		return false, Explain(ctx, err)
	}
	p.Stir()
	return true, p.Settle(ctx)
}
