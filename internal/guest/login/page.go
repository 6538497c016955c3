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

const answerLimit = 5 * time.Second

// page is a tab, or a hidden page of the agent's or the server's.
type page struct {
	devtools.Page
	context   *browserContext
	hidden    atomic.Bool
	prepared  chan struct{}
	hasOpener bool

	mu  sync.Mutex
	url string
	// asked is where the latest navigation began, and byScript is set if the page began it by itself.
	asked    string
	byScript bool
	// dropScript, unless nil, removes the one that fills sessionStorage.
	dropScript func()
	// held is nil unless the page's requests wait.
	held *hold
}

// prepare lets a new page go on once it would be logged in.
func (p *page) prepare() {
	defer close(p.prepared)
	defer p.Tell("Runtime.runIfWaitingForDebugger", nil)
	ctx, cancel := context.WithTimeout(context.Background(), workLimit)
	defer cancel()
	p.Tell("Page.enable", nil)
	p.applySettings()
	_ = p.context.seed(ctx) // a page without the login is sent to the login page, which is noticed
	p.applyRules()
	// The answer shows that a blank page has all the above, which its first navigation could otherwise overtake.
	// A pop-up may have nothing to answer with until it goes on, and is overtaken by nothing.
	if !p.hasOpener {
		ctx, cancel := context.WithTimeout(ctx, answerLimit)
		defer cancel()
		_ = p.Ask(ctx, "Page.enable", nil, nil)
	}
}

const fillSessionStorage = `for (const { origin, sessionStorage: items } of %s)
  if (origin === location.origin && window === top && !sessionStorage.length)
    for (const { name, value } of items) sessionStorage.setItem(name, value);`

func (p *page) applyRules() {
	k := p.context.browser.keeper
	if rules, _ := k.currentRules(); rules.Follow && !p.hidden.Load() {
		p.enableNetworkEvents()
		p.Tell("DOMStorage.enable", nil)
	}
	var origins []webstate.Origin
	for _, origin := range k.current().Origins {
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

// enableNetworkEvents has the browser keep no bodies for the agent.
func (p *page) enableNetworkEvents() {
	p.Tell("Network.enable", devtools.Params{"maxTotalBufferSize": 1, "maxResourceBufferSize": 1})
}

// addScript waits for no answer, which a page that is held may not give.
func (p *page) addScript(source string) (remove func()) {
	answer := p.Begin("Page.addScriptToEvaluateOnNewDocument", devtools.Params{"source": source, "worldName": devtools.World, "runImmediately": true})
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
	_, settings := p.context.browser.keeper.currentRules()
	if settings.Locale != "" {
		p.Tell("Emulation.setUserAgentOverride", devtools.Params{"userAgent": "", "acceptLanguage": settings.Locale})
	}
	// Playwright and Puppeteer size the pages of a browser that they launch.
	if settings.Width > 0 && p.context.browser.resident {
		p.Tell("Emulation.setDeviceMetricsOverride", devtools.Params{
			"width": settings.Width, "height": settings.Height, "screenWidth": settings.Width, "screenHeight": settings.Height, "deviceScaleFactor": 1, "mobile": false,
		})
	}
}

func (p *page) applyRegion() {
	_, settings := p.context.browser.keeper.currentRules()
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

func (p *page) callBriefly(ctx context.Context, function string, argument, result any) error {
	ctx, cancel := context.WithTimeout(ctx, pageLimit)
	defer cancel()
	return p.Call(ctx, function, argument, result)
}

// followed are the events after which storage may have changed.
var followed = []string{
	"Page.loadEventFired", "Network.loadingFinished",
	"DOMStorage.domStorageItemAdded", "DOMStorage.domStorageItemUpdated", "DOMStorage.domStorageItemRemoved", "DOMStorage.domStorageItemsCleared",
}

func (p *page) onEvent(event devtools.Message) {
	if p.hidden.Load() {
		return
	}
	if event.Method == "Fetch.requestPaused" {
		p.onRequestHeld(event)
		return
	}
	rules, _ := p.context.browser.keeper.currentRules()
	if stored := slices.Contains(followed, event.Method); rules.Follow && (stored || event.Method == "Network.responseReceivedExtraInfo") {
		p.context.follow(stored)
		return
	}
	p.onNavigation(event, rules.Page)
}
