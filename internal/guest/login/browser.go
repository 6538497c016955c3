package login

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/webstate"
)

// browser is a browser that the Manager is attached to.
type browser struct {
	manager *Manager
	session devtools.Session
	// resident is set for the browser that the agent supervises, and not for a browser that a script has launched.
	resident       bool
	defaultContext *browserContext

	mu       sync.Mutex
	contexts map[string]*browserContext
	// pages are in the order in which they were opened.
	pages []*page
}

// attach opens the agent's session with a browser. It returns when the browser's default context has the login.
func (m *Manager) attach(conn *devtools.Conn, resident bool) (*browser, error) {
	ctx, cancel := context.WithTimeout(context.Background(), workLimit)
	defer cancel()
	// The Manager needs a session of its own, since a session has only one setting for attaching to new pages.
	var own struct{ SessionID string }
	if err := conn.Root().Ask(ctx, "Target.attachToBrowserTarget", nil, &own); err != nil {
		return nil, err
	}
	b := &browser{manager: m, session: devtools.Session{Conn: conn, ID: own.SessionID}, resident: resident}
	var contexts struct{ DefaultBrowserContextID string }
	if err := b.session.Ask(ctx, "Target.getBrowserContexts", nil, &contexts); err != nil {
		return nil, err
	}
	// The resident browser needs no seeding: its profile has the login from before its restart.
	b.defaultContext = &browserContext{browser: b, seeded: resident, visited: &originSet{}}
	if resident {
		b.defaultContext.visited = &m.visited
	}
	b.contexts = map[string]*browserContext{contexts.DefaultBrowserContextID: b.defaultContext}
	b.session.Listen(b.onEvent)
	m.register(b)
	go b.unregisterAtEnd()
	if err := b.defaultContext.seed(ctx); err != nil {
		return nil, err
	}
	err := b.attachToPages(ctx)
	if !resident {
		// A page that was already open is not paused, so the browser's client must wait instead.
		for _, p := range b.openPages() {
			<-p.prepared
		}
	}
	return b, err
}

// attachToPages attaches to the open pages, and makes each new page pause until the agent has prepared it.
func (b *browser) attachToPages(ctx context.Context) error {
	// The full browser gives a hidden page the type "other".
	pages := []devtools.Params{{"type": "page"}, {"type": "other"}}
	b.session.Tell("Target.setDiscoverTargets", devtools.Params{"discover": true, "filter": pages})
	params := devtools.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": pages}
	return b.session.Ask(ctx, "Target.setAutoAttach", params, nil)
}

func (m *Manager) register(b *browser) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.browsers == nil {
		m.browsers = map[*devtools.Conn]*browser{}
	}
	m.browsers[b.session.Conn] = b
}

func (b *browser) unregisterAtEnd() {
	<-b.session.Ended()
	b.manager.mu.Lock()
	defer b.manager.mu.Unlock()
	delete(b.manager.browsers, b.session.Conn)
}

func (b *browser) contextOf(id string) *browserContext {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.contexts[id] == nil {
		b.contexts[id] = &browserContext{browser: b, id: id, visited: &originSet{}}
	}
	return b.contexts[id]
}

// liveContexts returns the browser's contexts, and forgets the contexts that have been disposed of.
func (b *browser) liveContexts(ctx context.Context) ([]*browserContext, error) {
	b.mu.Lock()
	known := maps.Clone(b.contexts)
	b.mu.Unlock()
	var live struct{ BrowserContextIDs []string }
	if err := b.session.Ask(ctx, "Target.getBrowserContexts", nil, &live); err != nil {
		return nil, err
	}
	list := []*browserContext{b.defaultContext}
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, c := range known {
		if slices.Contains(live.BrowserContextIDs, id) {
			list = append(list, c)
		} else if c != b.defaultContext {
			delete(b.contexts, id)
		}
	}
	return list, nil
}

// eachContext calls use for every live context. It ignores the errors of all but the default context,
// since a client can dispose of the others at any moment.
func (b *browser) eachContext(ctx context.Context, use func(*browserContext) error) error {
	contexts, err := b.liveContexts(ctx)
	for _, c := range contexts {
		contextErr := use(c)
		if c == b.defaultContext {
			err = errors.Join(err, contextErr)
		}
	}
	return err
}

// applyChange writes a change of the login to every context. The caller holds the Manager's loginLock.
func (b *browser) applyChange(ctx context.Context, dropped, added webstate.State) error {
	for _, p := range b.openPages() {
		p.applyRules()
	}
	return b.eachContext(ctx, func(c *browserContext) error {
		if !c.seeded {
			return nil // seeding will give the context the whole login
		}
		return c.write(ctx, dropped, added)
	})
}

// collect merges the changes of all the browser's contexts into the login.
func (b *browser) collect(ctx context.Context) error {
	return b.eachContext(ctx, func(c *browserContext) error { return c.collect(ctx) })
}

func (b *browser) openPages() []*page {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.pages)
}

func (b *browser) pageOf(session string) *page {
	b.mu.Lock()
	defer b.mu.Unlock()
	if at := slices.IndexFunc(b.pages, func(p *page) bool { return p.ID == session }); at >= 0 {
		return b.pages[at]
	}
	return nil
}

// onEvent tracks the browser's pages, and passes each page its own events.
func (b *browser) onEvent(event devtools.Message) {
	if event.SessionID != b.session.ID {
		if p := b.pageOf(event.SessionID); p != nil {
			p.onEvent(event)
		}
		return
	}
	var about struct {
		SessionID  string
		TargetInfo struct{ TargetID, Type, URL, BrowserContextID, OpenerID string }
	}
	if json.Unmarshal(event.Params, &about) != nil {
		return
	}
	target := about.TargetInfo
	switch event.Method {
	case "Target.attachedToTarget":
		p := &page{
			Page:      b.session.Attached(about.SessionID, target.TargetID),
			context:   b.contextOf(target.BrowserContextID),
			url:       target.URL,
			hasOpener: target.OpenerID != "",
			prepared:  make(chan struct{}),
		}
		p.hidden.Store(target.Type != "page" || target.URL == devtools.HiddenURL)
		b.mu.Lock()
		b.pages = append(b.pages, p)
		b.mu.Unlock()
		go p.prepare()
	case "Target.targetInfoChanged":
		for _, p := range b.openPages() {
			if p.TargetID == target.TargetID && target.URL == devtools.HiddenURL {
				p.hidden.Store(true)
			}
		}
	case "Target.detachedFromTarget":
		b.mu.Lock()
		b.pages = slices.DeleteFunc(b.pages, func(p *page) bool { return p.ID == about.SessionID })
		b.mu.Unlock()
		// Pages of one process share a time zone and a locale, which end with the page that set them.
		for _, p := range b.openPages() {
			p.applyRegion()
		}
	}
}
