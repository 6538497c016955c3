package login

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/webstate"
)

// answerLimit is how long a new page has to confirm that it is prepared.
const answerLimit = 5 * time.Second

// page is a tab, or a hidden page that the agent or the server has opened.
type page struct {
	devtools.Page
	context   *browserContext
	hidden    atomic.Bool
	prepared  chan struct{}
	hasOpener bool

	mu  sync.Mutex
	url string
	// requestedURL is where the latest navigation began. byScript is set if the page began that navigation by itself.
	requestedURL string
	byScript     bool
	// dropScript, unless nil, removes the script that fills sessionStorage.
	dropScript func()
	// held is nil unless the page's requests are paused.
	held *hold
}

// prepare gives a new, paused page the settings and the login, and then lets the page run.
func (p *page) prepare() {
	defer close(p.prepared)
	defer p.Tell("Runtime.runIfWaitingForDebugger", nil)
	ctx, cancel := context.WithTimeout(context.Background(), workLimit)
	defer cancel()
	p.Tell("Page.enable", nil)
	p.applySettings()
	_ = p.context.seed(ctx) // a page without the login is sent to the login page, which is noticed
	p.applyRules()
	// The answer shows that a blank page has applied the commands above. Its first navigation could overtake them.
	// A pop-up may be unable to answer while it is paused, and no navigation can overtake its commands.
	if !p.hasOpener {
		ctx, cancel := context.WithTimeout(ctx, answerLimit)
		defer cancel()
		_ = p.Ask(ctx, "Page.enable", nil, nil)
	}
}

const fillSessionStorage = `for (const { origin, sessionStorage: items } of %s)
  if (origin === location.origin && window === top && !sessionStorage.length)
    for (const { name, value } of items) sessionStorage.setItem(name, value);`

// applyRules enables the events that the login's rules need, and replaces the script that fills sessionStorage.
func (p *page) applyRules() {
	m := p.context.browser.manager
	if rules, _ := m.currentRules(); rules.Follow && !p.hidden.Load() {
		p.enableNetworkEvents()
		p.Tell("DOMStorage.enable", nil)
	}
	var origins []webstate.Origin
	for _, origin := range m.current().Origins {
		if len(origin.SessionStorage) > 0 {
			origins = append(origins, webstate.Origin{Origin: origin.Origin, SessionStorage: origin.SessionStorage})
		}
	}
	var dropScript func()
	if text, err := json.Marshal(origins); err == nil && len(origins) > 0 {
		dropScript = p.addScript(fmt.Sprintf(fillSessionStorage, text))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dropScript != nil {
		go p.dropScript()
	}
	p.dropScript = dropScript
}

// enableNetworkEvents enables the page's Network events, with buffers too small to retain any response body.
func (p *page) enableNetworkEvents() {
	p.Tell("Network.enable", devtools.Params{"maxTotalBufferSize": 1, "maxResourceBufferSize": 1})
}

// addScript adds a script to each of the page's documents. It does not wait, since a paused page may not answer.
func (p *page) addScript(source string) (remove func()) {
	params := devtools.Params{"source": source, "worldName": devtools.World, "runImmediately": true}
	answer := p.Begin("Page.addScriptToEvaluateOnNewDocument", params)
	identifier := sync.OnceValue(func() string {
		ctx, cancel := context.WithTimeout(context.Background(), workLimit)
		defer cancel()
		var added struct{ Identifier string }
		_ = answer(ctx, &added) // it fails only for a page that has closed or hangs
		return added.Identifier
	})
	go identifier()
	return func() {
		p.Tell("Page.removeScriptToEvaluateOnNewDocument", devtools.Params{"identifier": identifier()})
	}
}

func (p *page) applySettings() {
	p.applyRegion()
	_, settings := p.context.browser.manager.currentRules()
	if settings.Locale != "" {
		p.Tell("Emulation.setUserAgentOverride", devtools.Params{"userAgent": "", "acceptLanguage": settings.Locale})
	}
	// Playwright and Puppeteer size the pages of a browser that they launch.
	if settings.Width > 0 && p.context.browser.resident {
		p.Tell("Emulation.setDeviceMetricsOverride", devtools.Params{
			"width": settings.Width, "height": settings.Height,
			"screenWidth": settings.Width, "screenHeight": settings.Height,
			"deviceScaleFactor": 1, "mobile": false,
		})
	}
}

// applyRegion sets the page's time zone and locale.
func (p *page) applyRegion() {
	_, settings := p.context.browser.manager.currentRules()
	if settings.Timezone != "" {
		p.Tell("Emulation.setTimezoneOverride", devtools.Params{"timezoneId": settings.Timezone})
	}
	if settings.Locale != "" {
		p.Tell("Emulation.setLocaleOverride", devtools.Params{"locale": settings.Locale})
	}
}

func (p *page) location() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.url
}

// callBriefly is Call, limited to pageLimit.
func (p *page) callBriefly(ctx context.Context, function string, argument, result any) error {
	ctx, cancel := context.WithTimeout(ctx, pageLimit)
	defer cancel()
	return p.Call(ctx, function, argument, result)
}

// storageEvents are the events after which storage may have changed.
var storageEvents = []string{
	"Page.loadEventFired",
	"Network.loadingFinished",
	"DOMStorage.domStorageItemAdded",
	"DOMStorage.domStorageItemUpdated",
	"DOMStorage.domStorageItemRemoved",
	"DOMStorage.domStorageItemsCleared",
}

func (p *page) onEvent(event devtools.Message) {
	if p.hidden.Load() {
		return
	}
	if event.Method == "Fetch.requestPaused" {
		p.onRequestHeld(event)
		return
	}
	rules, _ := p.context.browser.manager.currentRules()
	mayChangeStorage := slices.Contains(storageEvents, event.Method)
	if rules.Follow && (mayChangeStorage || event.Method == "Network.responseReceivedExtraInfo") {
		p.context.collectSoon(mayChangeStorage)
		return
	}
	p.onNavigation(event, rules.Page)
}
