package login

import (
	"context"
	"maps"
	"slices"

	"cubby/internal/guest/proto/webstate"
)

// maxTaskChanges bounds the memory of a sandbox that runs task after task, and is never checked.
const maxTaskChanges = 64

// taskChange is how one of a task's own contexts has changed the login's entries, as by a logout or a rotated token.
//
// Such a change stays in its context while the task runs. A check runs in the resident browser, though, which must get
// the changes first. Otherwise the check would judge a different login from the task's.
type taskChange struct{ before, after webstate.State }

// noteTaskChanges records the changes in the contexts that a task has made in this browser, before they close.
func (b *browser) noteTaskChanges(ctx context.Context) error {
	// A context that follows the login has no change that the resident browser lacks.
	if rules, _ := b.manager.currentRules(); rules.Follow {
		return nil
	}
	return b.eachContext(ctx, func(c *browserContext) error {
		if (b.resident && c == b.defaultContext) || !c.isSeeded() {
			return nil
		}
		return c.noteTaskChange(ctx)
	})
}

func (c *browserContext) noteTaskChange(ctx context.Context) error {
	m := c.browser.manager
	m.loginLock.RLock()
	defer m.loginLock.RUnlock()
	m.mu.Lock()
	given := m.given
	m.mu.Unlock()
	c.storageLock.Lock()
	defer c.storageLock.Unlock()
	c.cookiesLock.Lock()
	defer c.cookiesLock.Unlock()

	before := webstate.State{Cookies: c.cookies, Origins: c.origins}.Only(given)
	cookies, err := c.readCookies(ctx)
	if err != nil {
		return err
	}
	after := webstate.State{Cookies: cookies}
	for _, origin := range before.Origins {
		now, err := c.readStorage(ctx, origin, false)
		if err != nil {
			return err
		}
		after.Origins = append(after.Origins, now)
	}
	after = after.Only(given)

	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.taskChanges, c)
	if !before.Equal(after) && len(m.taskChanges) < maxTaskChanges {
		m.taskChanges[c] = taskChange{before, after}
	}
	return nil
}

// adoptTaskChanges gives the resident browser the login as the task's own contexts have left it.
func (m *Manager) adoptTaskChanges(ctx context.Context) error {
	for _, b := range m.attachedBrowsers() {
		_ = b.noteTaskChanges(ctx) // a browser that has just closed was read before it did
	}
	resident := m.residentContext()
	m.mu.Lock()
	changes := slices.Collect(maps.Values(m.taskChanges))
	clear(m.taskChanges)
	m.mu.Unlock()
	if len(changes) == 0 || resident == nil {
		return nil
	}
	if err := resident.collectCookies(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	for _, change := range changes {
		m.state = m.state.Merge(change.before, change.after)
	}
	m.residentIsStale = true
	m.mu.Unlock()
	return m.updateResident(ctx)
}
