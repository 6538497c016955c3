package login

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cubby/internal/guest/proto/webstate"
)

// Read returns the login with the newest changes of all browsers, which become part of it.
func (k *Keeper) Read() (webstate.State, error) {
	ctx, cancel := context.WithTimeout(context.Background(), workLimit)
	defer cancel()
	leftOut, err := k.readEachContext(ctx, func(c *browserContext) error { return c.harvest(ctx) })
	if err != nil {
		return webstate.State{}, err
	}
	state := k.current()
	state.LeftOut = leftOut
	return state, k.catchUp(ctx)
}

// Peek returns what Read would, and leaves the login and every browser as they are.
func (k *Keeper) Peek() (webstate.State, error) {
	ctx, cancel := context.WithTimeout(context.Background(), workLimit)
	defer cancel()
	var changes []taskChange
	leftOut, err := k.readEachContext(ctx, func(c *browserContext) error {
		change, err := c.peek(ctx)
		changes = append(changes, change)
		return err
	})
	if err != nil {
		return webstate.State{}, err
	}
	state := k.current()
	for _, change := range changes {
		state = state.Merge(change.before, change.after)
	}
	state.LeftOut = leftOut
	return state, nil
}

// readEachContext returns the names of all that read could not take. It fails only for the resident browser's default context,
// since a script may close the others at any moment.
func (k *Keeper) readEachContext(ctx context.Context, read func(*browserContext) error) ([]string, error) {
	if _, err := k.attendResident(); err != nil {
		return nil, err
	}
	var leftOut []string
	for _, b := range k.attended() {
		err := b.eachContext(ctx, func(c *browserContext) error {
			err := read(c)
			leftOut = append(leftOut, c.unread()...)
			return err
		})
		if err != nil && b.resident {
			return nil, err
		}
	}
	slices.Sort(leftOut)
	return slices.Compact(leftOut), nil
}

// peek returns what the context was last known to have, and what it has now.
func (c *browserContext) peek(ctx context.Context) (taskChange, error) {
	k := c.browser.keeper
	k.replacing.RLock()
	defer k.replacing.RUnlock()
	c.storageLock.Lock()
	defer c.storageLock.Unlock()
	c.cookiesLock.Lock()
	defer c.cookiesLock.Unlock()

	cookies, err := c.readCookies(ctx)
	if err != nil {
		return taskChange{}, err
	}
	change := taskChange{before: webstate.State{Cookies: c.cookies}, after: webstate.State{Cookies: cookies}}
	for _, name := range c.visited.list() {
		before := webstate.State{Origins: c.origins}.Origin(name)
		now, failure := c.readStorage(ctx, before, true)
		if failure != nil {
			err = errors.Join(err, failure)
			continue
		}
		change.before.Origins = append(change.before.Origins, before)
		change.after.Origins = append(change.after.Origins, now)
	}
	return change, err
}

// unread names what the latest read of the context could not take.
func (c *browserContext) unread() []string {
	c.storageLock.Lock()
	defer c.storageLock.Unlock()
	var names []string
	for _, ofOrigin := range c.leftOut {
		names = append(names, ofOrigin...)
	}
	if c.visited.hasOverflowed() {
		names = append(names, fmt.Sprintf("the storage of all but the newest %d origins", maxOrigins))
	}
	return names
}
