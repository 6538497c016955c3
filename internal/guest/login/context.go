package login

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/webstate"
)

// browserContext is a set of cookies and storage: a browser's default context, or a context that a client has made.
type browserContext struct {
	browser *browser
	// id is empty for the default context.
	id      string
	visited *originSet

	// The locks guard the cookies and the storage that the context was last known to have. Only differences from
	// those are merged into the login, so an unchanged context cannot undo another context's change.
	cookiesLock, storageLock sync.Mutex
	cookies                  []webstate.Cookie
	origins                  []webstate.Origin
	// leftOut names, by origin, the items that the latest read of storage had to skip. storageLock guards it.
	leftOut map[string][]string
	// seeded is written with both locks held.
	seeded bool

	cookieReads, storageReads coalescer
}

// params adds the context's id to a command's parameters.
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
	m := c.browser.manager
	if resident := m.residentContext(); resident != nil && m.isSharing() {
		_ = resident.collectCookies(ctx) // on failure, the context gets the login as it was last known
	}
	m.loginLock.RLock()
	defer m.loginLock.RUnlock()
	c.storageLock.Lock()
	defer c.storageLock.Unlock()
	c.cookiesLock.Lock()
	defer c.cookiesLock.Unlock()
	if c.seeded {
		return nil
	}
	c.seeded = true
	if !m.isSharing() {
		return nil
	}
	state := m.current()
	if c.id != "" && !state.Empty() {
		// Cookies that the context's client has set on purpose are not overwritten.
		own, err := c.readCookies(ctx)
		if err != nil {
			return err
		}
		state = state.Except(webstate.State{Cookies: own})
	}
	return c.write(ctx, webstate.State{}, state)
}

// write removes and adds entries, and returns the first error. It writes the storage even if the cookies fail.
// The caller holds both of the context's locks, or the Manager's loginLock.
func (c *browserContext) write(ctx context.Context, dropped, added webstate.State) error {
	firstErr := c.changeCookies(ctx, dropped, added)
	c.origins = webstate.State{Origins: c.origins}.Except(dropped).With(added).Origins
	for _, origin := range dropped.With(added).Origins {
		c.visited.add(origin.Origin)
		err := c.writeStorage(ctx, dropped.Origin(origin.Origin), added.Origin(origin.Origin))
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

// changeCookies writes cookies, and then reads back how the browser has stored them.
// Otherwise a cookie that the browser rejects, or stores in another form, would later count as a change.
func (c *browserContext) changeCookies(ctx context.Context, dropped, added webstate.State) error {
	if len(dropped.Cookies)+len(added.Cookies) == 0 {
		return nil
	}
	if err := c.writeCookies(ctx, dropped.Cookies, added.Cookies); err != nil {
		return err
	}
	now, err := c.readCookies(ctx)
	stored := webstate.State{Cookies: now}.Only(added)
	c.cookies = webstate.State{Cookies: c.cookies}.Except(dropped).With(stored).Cookies
	return err
}

// collect merges all the context's changes into the login. It reads the storage even if the cookies fail.
func (c *browserContext) collect(ctx context.Context) error {
	cookiesErr := c.collectCookies(ctx)
	storageErr := c.collectStorage(ctx, true)
	return cmp.Or(cookiesErr, storageErr)
}

func (c *browserContext) collectCookies(ctx context.Context) error {
	m := c.browser.manager
	m.loginLock.RLock()
	defer m.loginLock.RUnlock()
	c.cookiesLock.Lock()
	defer c.cookiesLock.Unlock()
	now, err := c.readCookies(ctx)
	if err != nil {
		return err
	}
	before := c.cookies
	c.cookies = now
	return m.mergeChange(c, webstate.State{Cookies: before}, webstate.State{Cookies: now})
}

// collectStorage merges changes of storage into the login, and returns the first error.
// It reads the origins of the open pages, or, if thorough, every origin that the context has visited.
func (c *browserContext) collectStorage(ctx context.Context, thorough bool) error {
	m := c.browser.manager
	m.loginLock.RLock()
	defer m.loginLock.RUnlock()
	c.storageLock.Lock()
	defer c.storageLock.Unlock()
	var firstErr error
	for _, origin := range c.visited.list() {
		err := c.collectOrigin(ctx, origin, thorough)
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

// collectOrigin is collectStorage for one origin. The caller holds storageLock.
func (c *browserContext) collectOrigin(ctx context.Context, origin string, thorough bool) error {
	before := webstate.State{Origins: c.origins}.Origin(origin)
	now, err := c.readStorage(ctx, before, thorough)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(c.origins), func(o webstate.Origin) bool { return o.Origin == origin })
	c.origins = append(others, now)
	return c.browser.manager.mergeChange(c,
		webstate.State{Origins: []webstate.Origin{before}},
		webstate.State{Origins: []webstate.Origin{now}},
	)
}

// collectSoon collects the context's changes in the background. If a read fails, the next read finds its changes.
func (c *browserContext) collectSoon(storageToo bool) {
	c.cookieReads.run(func(ctx context.Context) { _ = c.collectCookies(ctx) })
	if storageToo {
		c.storageReads.run(func(ctx context.Context) { _ = c.collectStorage(ctx, false) })
	}
}

// coalescer runs a job in the background. All the requests that come during a run cause only one more run.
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
