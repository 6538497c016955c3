package login

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/webstate"
)

// browserContext is a set of cookies and storage: a browser's default one, or one that a client has made.
type browserContext struct {
	browser *browser
	// id is empty for the default one.
	id      string
	visited *originSet

	// Each lock guards what the context was last known to have. Only what differs from that
	// is learned, so a context that has not changed cannot undo another's change.
	cookiesLock, storageLock sync.Mutex
	cookies                  []webstate.Cookie
	origins                  []webstate.Origin
	// leftOut names, by origin, what the latest read of storage could not take. storageLock guards it.
	leftOut map[string][]string
	// seeded is written with both locks held.
	seeded bool

	cookieReads, storageReads coalescer
}

func (c *browserContext) params(params devtools.Params) devtools.Params {
	if c.id != "" {
		params["browserContextId"] = c.id
	}
	return params
}

func (c *browserContext) isSeeded() bool {
	c.cookiesLock.Lock()
	defer c.cookiesLock.Unlock()
	return c.seeded
}

// seed gives a new context the login, once.
func (c *browserContext) seed(ctx context.Context) error {
	if c.isSeeded() {
		return nil
	}
	k := c.browser.keeper
	if resident := k.residentContext(); resident != nil && k.isSharing() {
		_ = resident.harvestCookies(ctx) // the login as it was is the next best
	}
	k.replacing.RLock()
	defer k.replacing.RUnlock()
	c.storageLock.Lock()
	defer c.storageLock.Unlock()
	c.cookiesLock.Lock()
	defer c.cookiesLock.Unlock()
	if c.seeded {
		return nil
	}
	c.seeded = true
	if !k.isSharing() {
		return nil
	}
	state := k.current()
	if c.id != "" && !state.Empty() {
		// What its client has put there on purpose stays.
		own, err := c.readCookies(ctx)
		if err != nil {
			return err
		}
		state = state.Except(webstate.State{Cookies: own})
	}
	return c.write(ctx, webstate.State{}, state)
}

// write is called with both locks held, or the keeper's replacing.
func (c *browserContext) write(ctx context.Context, dropped, added webstate.State) error {
	// What the browser refuses, or stores in another form, must not count as a change.
	err := c.writeCookies(ctx, dropped.Cookies, added.Cookies)
	if err == nil && len(dropped.Cookies)+len(added.Cookies) > 0 {
		var now []webstate.Cookie
		now, err = c.readCookies(ctx)
		c.cookies = webstate.State{Cookies: c.cookies}.Except(dropped).With(webstate.State{Cookies: now}.Only(added)).Cookies
	}
	c.origins = webstate.State{Origins: c.origins}.Except(dropped).With(added).Origins
	for _, origin := range dropped.With(added).Origins {
		c.visited.add(origin.Origin)
		err = cmp.Or(err, c.writeStorage(ctx, dropped.Origin(origin.Origin), added.Origin(origin.Origin)))
	}
	return err
}

// harvest has the keeper learn all that has changed in the context.
func (c *browserContext) harvest(ctx context.Context) error {
	return cmp.Or(c.harvestCookies(ctx), c.harvestStorage(ctx, true))
}

func (c *browserContext) harvestCookies(ctx context.Context) error {
	k := c.browser.keeper
	k.replacing.RLock()
	defer k.replacing.RUnlock()
	c.cookiesLock.Lock()
	defer c.cookiesLock.Unlock()
	now, err := c.readCookies(ctx)
	if err != nil {
		return err
	}
	before := c.cookies
	c.cookies = now
	return k.learn(c, webstate.State{Cookies: before}, webstate.State{Cookies: now})
}

// harvestStorage reads the origins of the open pages, and if thorough, all that were visited.
func (c *browserContext) harvestStorage(ctx context.Context, thorough bool) (err error) {
	k := c.browser.keeper
	k.replacing.RLock()
	defer k.replacing.RUnlock()
	c.storageLock.Lock()
	defer c.storageLock.Unlock()
	for _, name := range c.visited.list() {
		before := webstate.State{Origins: c.origins}.Origin(name)
		now, failure := c.readStorage(ctx, before, thorough)
		if err = cmp.Or(err, failure); failure == nil {
			c.origins = append(slices.DeleteFunc(slices.Clone(c.origins), func(o webstate.Origin) bool { return o.Origin == name }), now)
			err = cmp.Or(err, k.learn(c, webstate.State{Origins: []webstate.Origin{before}}, webstate.State{Origins: []webstate.Origin{now}}))
		}
	}
	return err
}

// follow reads the context soon. What it misses, the next one finds.
func (c *browserContext) follow(storageToo bool) {
	c.cookieReads.run(func(ctx context.Context) { _ = c.harvestCookies(ctx) })
	if storageToo {
		c.storageReads.run(func(ctx context.Context) { _ = c.harvestStorage(ctx, false) })
	}
}

// coalescer runs a job in the background, once more for any number of requests that come meanwhile.
type coalescer struct{ running, queued sync.Mutex }

func (c *coalescer) run(job func(context.Context)) {
	if !c.queued.TryLock() {
		return
	}
	go func() {
		c.running.Lock()
		defer c.running.Unlock()
		c.queued.Unlock()
		ctx, cancel := context.WithTimeout(context.Background(), pageLimit)
		defer cancel()
		job(ctx)
	}()
}
