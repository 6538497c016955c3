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

// browser is one that the keeper attends.
type browser struct {
	keeper   *Keeper
	session  devtools.Session
	resident bool
	// main is its default context.
	main *browserContext

	mu       sync.Mutex
	contexts map[string]*browserContext
	// pages are in the order in which they were opened.
	pages []*page
}

// attend returns when the browser's default context has the login.
func (k *Keeper) attend(conn *devtools.Conn, resident bool) (*browser, error) {
	ctx, cancel := context.WithTimeout(context.Background(), workLimit)
	defer cancel()
	// A session of its own, since each has one setting for attaching to new pages.
	var own struct{ SessionID string }
	if err := conn.Root().Ask(ctx, "Target.attachToBrowserTarget", nil, &own); err != nil {
		return nil, err
	}
	b := &browser{keeper: k, session: devtools.Session{Conn: conn, ID: own.SessionID}, resident: resident}
	var contexts struct{ DefaultBrowserContextID string }
	if err := b.session.Ask(ctx, "Target.getBrowserContexts", nil, &contexts); err != nil {
		return nil, err
	}
	// The resident browser's own profile has the login from before its restart.
	b.main = &browserContext{browser: b, seeded: resident, visited: &originSet{}}
	if resident {
		b.main.visited = &k.visited
	}
	b.contexts = map[string]*browserContext{contexts.DefaultBrowserContextID: b.main}
	b.session.Listen(b.onEvent)
	k.mu.Lock()
	if k.browsers == nil {
		k.browsers = map[*devtools.Conn]*browser{}
	}
	k.browsers[conn] = b
	k.mu.Unlock()
	go b.forgetAtEnd()
	if err := b.main.seed(ctx); err != nil {
		return nil, err
	}
	// The full browser calls a hidden page "other".
	pages := []devtools.Params{{"type": "page"}, {"type": "other"}}
	b.session.Tell("Target.setDiscoverTargets", devtools.Params{"discover": true, "filter": pages})
	err := b.session.Ask(ctx, "Target.setAutoAttach", devtools.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": pages}, nil)
	// Nothing holds a page that was there already, so its client must wait.
	for _, p := range b.openPages() {
		if !resident {
			<-p.prepared
		}
	}
	return b, err
}

func (b *browser) forgetAtEnd() {
	<-b.session.Ended()
	b.keeper.mu.Lock()
	defer b.keeper.mu.Unlock()
	delete(b.keeper.browsers, b.session.Conn)
}

func (b *browser) contextOf(id string) *browserContext {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.contexts[id] == nil {
		b.contexts[id] = &browserContext{browser: b, id: id, visited: &originSet{}}
	}
	return b.contexts[id]
}

// liveContexts forgets those that have been disposed of.
func (b *browser) liveContexts(ctx context.Context) ([]*browserContext, error) {
	b.mu.Lock()
	known := maps.Clone(b.contexts)
	b.mu.Unlock()
	var live struct{ BrowserContextIDs []string }
	if err := b.session.Ask(ctx, "Target.getBrowserContexts", nil, &live); err != nil {
		return nil, err
	}
	list := []*browserContext{b.main}
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, c := range known {
		if slices.Contains(live.BrowserContextIDs, id) {
			list = append(list, c)
		} else if c != b.main {
			delete(b.contexts, id)
		}
	}
	return list, nil
}

// eachContext fails only for the default one, since the others can go at any moment.
func (b *browser) eachContext(ctx context.Context, use func(*browserContext) error) error {
	contexts, err := b.liveContexts(ctx)
	for _, c := range contexts {
		if failure := use(c); c == b.main {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// change is called with the keeper's replacing held.
func (b *browser) change(ctx context.Context, dropped, added webstate.State) error {
	for _, p := range b.openPages() {
		p.applyRules()
	}
	return b.eachContext(ctx, func(c *browserContext) error {
		if !c.seeded {
			return nil // it will get the whole
		}
		return c.write(ctx, dropped, added)
	})
}

func (b *browser) harvest(ctx context.Context) error {
	return b.eachContext(ctx, func(c *browserContext) error { return c.harvest(ctx) })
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
	switch target := about.TargetInfo; event.Method {
	case "Target.attachedToTarget":
		p := &page{Page: b.session.Attached(about.SessionID, target.TargetID), context: b.contextOf(target.BrowserContextID), url: target.URL, hasOpener: target.OpenerID != "", prepared: make(chan struct{})}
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
