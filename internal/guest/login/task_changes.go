package login

import (
	"context"
	"maps"
	"slices"

	"cubby/internal/guest/proto/webstate"
)

// maxTaskChanges bounds what is kept for a sandbox that runs task after task, and is never checked.
const maxTaskChanges = 64

// taskChange is how one of a task's own contexts has changed the login's entries, as by a logout or a rotated token.
//
// Such a change stays in its context while the task runs. A check runs in the resident
// browser, though, so that is given the changes first: or else it would judge another login than the task's.
type taskChange struct{ before, after webstate.State }

// noteTaskChanges reads the contexts of a browser that a task has made, before they close.
func (b *browser) noteTaskChanges(ctx context.Context) error {
	// A context that follows the login has no change that the resident browser lacks.
	if rules, _ := b.keeper.currentRules(); rules.Follow {
		return nil
	}
	return b.eachContext(ctx, func(c *browserContext) error {
		if (b.resident && c == b.main) || !c.isSeeded() {
			return nil
		}
		return c.noteTaskChange(ctx)
	})
}

func (c *browserContext) noteTaskChange(ctx context.Context) error {
	k := c.browser.keeper
	k.replacing.RLock()
	defer k.replacing.RUnlock()
	k.mu.Lock()
	given := k.given
	k.mu.Unlock()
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

	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.taskChanges, c)
	if !before.Equal(after) && len(k.taskChanges) < maxTaskChanges {
		k.taskChanges[c] = taskChange{before, after}
	}
	return nil
}

// adoptTaskChanges gives the resident browser the login as the task's own contexts have left it.
func (k *Keeper) adoptTaskChanges(ctx context.Context) error {
	for _, b := range k.attended() {
		_ = b.noteTaskChanges(ctx) // a browser that has just closed was read before it did
	}
	resident := k.residentContext()
	k.mu.Lock()
	changes := slices.Collect(maps.Values(k.taskChanges))
	clear(k.taskChanges)
	k.mu.Unlock()
	if len(changes) == 0 || resident == nil {
		return nil
	}
	if err := resident.harvestCookies(ctx); err != nil {
		return err
	}
	k.mu.Lock()
	for _, change := range changes {
		k.state = k.state.Merge(change.before, change.after)
	}
	k.behind = true
	k.mu.Unlock()
	return k.catchUp(ctx)
}
