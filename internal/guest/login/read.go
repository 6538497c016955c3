package login

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cubby/internal/guest/proto/webstate"
)

// Read merges the newest changes of all browsers into the login, and returns the login.
func (m *Manager) Read() (webstate.State, error) {
	ctx, cancel := context.WithTimeout(context.Background(), workLimit)
	defer cancel()
	leftOut, err := m.readEachContext(ctx, func(c *browserContext) error { return c.collect(ctx) })
	if err != nil {
		return webstate.State{}, err
	}
	state := m.current()
	state.LeftOut = leftOut
	return state, m.updateResident(ctx)
}

// Peek returns what Read would, and leaves the login and every browser as they are.
func (m *Manager) Peek() (webstate.State, error) {
	ctx, cancel := context.WithTimeout(context.Background(), workLimit)
	defer cancel()
	var changes []taskChange
	leftOut, err := m.readEachContext(ctx, func(c *browserContext) error {
		change, err := c.peek(ctx)
		changes = append(changes, change)
		return err
	})
	if err != nil {
		return webstate.State{}, err
	}
	state := m.current()
	for _, change := range changes {
		state = state.Merge(change.before, change.after)
	}
	state.LeftOut = leftOut
	return state, nil
}

// readEachContext calls read for every context, and returns the names of the items that had to be skipped.
// It fails only for the resident browser's default context, since a script may close the others at any moment.
func (m *Manager) readEachContext(ctx context.Context, read func(*browserContext) error) ([]string, error) {
	if _, err := m.attachResident(); err != nil {
		return nil, err
	}
	var leftOut []string
	for _, b := range m.attachedBrowsers() {
		err := b.eachContext(ctx, func(c *browserContext) error {
			err := read(c)
			leftOut = append(leftOut, c.skippedItems()...)
			return err
		})
		if err != nil && b.resident {
			return nil, err
		}
	}
	slices.Sort(leftOut)
	return slices.Compact(leftOut), nil
}

// peek returns the context's last known state and its current state, and records neither.
func (c *browserContext) peek(ctx context.Context) (taskChange, error) {
	m := c.browser.manager
	m.loginLock.RLock()
	defer m.loginLock.RUnlock()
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
		now, originErr := c.readStorage(ctx, before, true)
		if originErr != nil {
			err = errors.Join(err, originErr)
			continue
		}
		change.before.Origins = append(change.before.Origins, before)
		change.after.Origins = append(change.after.Origins, now)
	}
	return change, err
}

// skippedItems names the items that the latest read of the context had to skip.
func (c *browserContext) skippedItems() []string {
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
