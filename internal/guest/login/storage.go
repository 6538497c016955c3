package login

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/webstate"
)

var (
	//go:embed read_storage.js
	readScript string
	//go:embed write_storage.js
	writeScript string
)

// maxOrigins is how many of a context's newest origins have their storage read.
const maxOrigins = 200

// originSet holds the newest maxOrigins web origins, oldest first. It is safe for concurrent use.
type originSet struct {
	mu    sync.Mutex
	names []string
	// overflowed is set once an origin has been forgotten.
	overflowed bool
}

func (s *originSet) add(origin string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isWeb := strings.HasPrefix(origin, "https://") || strings.HasPrefix(origin, "http://")
	if !isWeb || slices.Contains(s.names, origin) {
		return
	}
	if len(s.names) == maxOrigins {
		s.overflowed = true
		s.names = s.names[1:]
	}
	s.names = append(s.names, origin)
}

func (s *originSet) list() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.names)
}

func (s *originSet) hasOverflowed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.overflowed
}

// tabsAt returns the context's open pages at an origin, oldest first.
func (c *browserContext) tabsAt(origin string) []*page {
	return slices.DeleteFunc(c.browser.openPages(), func(p *page) bool {
		return p.context != c || p.hidden.Load() || !strings.HasPrefix(p.location(), origin+"/")
	})
}

// callAt runs a function in a hidden, empty page of an origin. The site gets no request.
func (c *browserContext) callAt(ctx context.Context, origin, function string, argument, result any) error {
	p, err := c.browser.session.OpenPage(ctx, c.id, true)
	if err != nil {
		return err
	}
	defer p.Close()
	// The new page is resumed here. Otherwise it would wait for the context's seeding, which this call may be part of.
	for _, held := range c.browser.openPages() {
		if held.TargetID == p.TargetID {
			held.hidden.Store(true)
			held.Tell("Runtime.runIfWaitingForDebugger", nil)
		}
	}
	if err := LoadEmptyPage(ctx, p, origin); err != nil {
		return fmt.Errorf("reach the storage of %s: %w", origin, err)
	}
	if err := p.Call(ctx, function, argument, result); err != nil {
		return fmt.Errorf("reach the storage of %s: %w", origin, err)
	}
	return nil
}

// LoadEmptyPage navigates a page to an empty document of an origin, where scripts can reach that origin's storage.
// The site gets no request.
func LoadEmptyPage(ctx context.Context, p devtools.Page, origin string) error {
	p.Listen(func(event devtools.Message) {
		var paused struct{ RequestID string }
		if event.Method == "Fetch.requestPaused" && json.Unmarshal(event.Params, &paused) == nil {
			p.Tell("Fetch.fulfillRequest", devtools.Params{
				"requestId":       paused.RequestID,
				"responseCode":    200,
				"body":            "",
				"responseHeaders": []devtools.Params{{"name": "Content-Type", "value": "text/html"}},
			})
		}
	})
	p.Tell("Network.enable", nil)
	p.Tell("Network.setBypassServiceWorker", devtools.Params{"bypass": true})
	if err := p.Ask(ctx, "Fetch.enable", nil, nil); err != nil {
		return err
	}
	return p.Ask(ctx, "Page.navigate", devtools.Params{"url": origin + "/"}, nil)
}

// ReadStorage returns all the storage of a page's origin. It fails if the page is at another origin.
func ReadStorage(ctx context.Context, p devtools.Page, origin string) (Storage, error) {
	var stored Storage
	err := p.Call(ctx, readScript, devtools.Params{"origin": origin}, &stored)
	return stored, err
}

// Storage is an origin's storage, as a page has read it.
type Storage struct {
	webstate.Origin
	// LeftOut names the items that were too large, or that cannot be exported from the browser.
	LeftOut []string `json:"leftOut"`
}

// noteLeftOut records the items that a read has skipped. The caller holds storageLock.
func (c *browserContext) noteLeftOut(read Storage) {
	if c.leftOut == nil {
		c.leftOut = map[string][]string{}
	}
	c.leftOut[read.Origin.Origin] = read.LeftOut
}

// readStorage returns an origin's current storage, read in the origin's newest tab that answers.
// With no such tab, a thorough read opens a hidden page, and any other read returns before.
func (c *browserContext) readStorage(
	ctx context.Context, before webstate.Origin, thorough bool,
) (webstate.Origin, error) {
	request := devtools.Params{"origin": before.Origin}
	// A task's pages may fill large databases that are no part of its login.
	if !thorough && c.browser.manager.Tag() != "" {
		names := []string{}
		for _, database := range before.IndexedDB {
			names = append(names, database.Name)
		}
		request["databases"] = names
	}
	for _, tab := range slices.Backward(c.tabsAt(before.Origin)) {
		var now Storage
		if tab.callBriefly(ctx, readScript, request, &now) == nil {
			c.noteLeftOut(now)
			return now.Origin, nil
		}
	}
	if !thorough {
		return before, nil
	}
	var now Storage
	err := c.callAt(ctx, before.Origin, readScript, request, &now)
	now.SessionStorage = before.SessionStorage // sessionStorage belongs to a tab, so a hidden page cannot see it
	c.noteLeftOut(now)
	return now.Origin, err
}

// writeStorage changes sessionStorage in the origin's open tabs, and the other kinds of storage in a hidden page.
func (c *browserContext) writeStorage(ctx context.Context, dropped, added webstate.Origin) error {
	if len(dropped.SessionStorage)+len(added.SessionStorage) > 0 {
		change := devtools.Params{
			"dropped": webstate.Origin{SessionStorage: dropped.SessionStorage},
			"added":   webstate.Origin{Origin: added.Origin, SessionStorage: added.SessionStorage},
		}
		for _, tab := range c.tabsAt(added.Origin) {
			_ = tab.callBriefly(ctx, writeScript, change, nil) // it may have closed, or left the origin
		}
	}
	dropped.SessionStorage, added.SessionStorage = nil, nil
	if dropped.Empty() && added.Empty() {
		return nil
	}
	return c.callAt(ctx, added.Origin, writeScript, devtools.Params{"dropped": dropped, "added": added}, nil)
}
