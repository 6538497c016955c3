package liveview

import (
	"context"
	"sync"
	"time"

	"cubby/internal/core"
)

const (
	you, other = "you", "other"
	// returnGrace is how long a person who was cut off keeps the browser.
	returnGrace = time.Minute
	// idleLimit is how long one who does nothing keeps it.
	idleLimit = 15 * time.Minute
)

// Controls knows who has taken over which sandbox. It is safe for concurrent use.
type Controls struct {
	// Changed is told when a sandbox is taken over, before any input reaches it, and when it is handed back.
	Changed func(tenant, sandboxID string, taken bool, reason string)

	mu    sync.Mutex
	holds map[string]*hold
	// changing keeps the calls of Changed in order.
	changing sync.Mutex
}

type hold struct {
	holder *viewer
	tag    string
	// absent is set once its connection has broken.
	absent   bool
	released chan struct{}
	endUse   func()
}

// Taken reports whether a person has a sandbox.
func (c *Controls) Taken(sandboxID string) bool { return c.holdOf(sandboxID).holder != nil }

func (c *Controls) holdOf(sandboxID string) hold {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h := c.holds[sandboxID]; h != nil {
		return *h
	}
	return hold{}
}

// Await returns when no person has a sandbox, or an error after patience.
func (c *Controls) Await(ctx context.Context, sandboxID string, patience time.Duration) error {
	h := c.holdOf(sandboxID)
	if h.holder == nil {
		return nil
	}
	select {
	case <-h.released:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(patience):
		return core.Errorf(core.CodeTakenOver, "a person has taken over this sandbox's browser, and nothing was done; try again when they have handed it back")
	}
}

func (c *Controls) describe(v *viewer) string {
	switch c.holdOf(v.SandboxID).holder {
	case nil:
		return ""
	case v:
		return you
	}
	return other
}

// take gives a viewer its sandbox. One that is only returning does not take it from another who is there.
// The tag names the viewer's page, whose old connection may not have been found broken yet.
func (c *Controls) take(v *viewer, tag string, returning bool, endUse func()) {
	c.changing.Lock()
	defer c.changing.Unlock()
	h := c.holdOf(v.SandboxID)
	switch {
	case h.holder == nil:
		h.released = make(chan struct{})
	case returning && !h.absent && h.tag != tag:
		endUse()
		return
	default:
		h.endUse()
		defer h.holder.ring()
	}
	c.mu.Lock()
	if c.holds == nil {
		c.holds = map[string]*hold{}
	}
	c.holds[v.SandboxID] = &hold{holder: v, tag: tag, released: h.released, endUse: endUse}
	c.mu.Unlock()
	if h.holder == nil {
		c.Changed(v.Tenant, v.SandboxID, true, "a person has its browser")
	}
}

func (c *Controls) release(v *viewer, reason string) {
	c.changing.Lock()
	defer c.changing.Unlock()
	h := c.holdOf(v.SandboxID)
	if h.holder != v {
		return
	}
	c.mu.Lock()
	delete(c.holds, v.SandboxID)
	c.mu.Unlock()
	c.Changed(v.Tenant, v.SandboxID, false, reason)
	close(h.released)
	h.endUse()
}

func (c *Controls) leave(v *viewer, mayReturn bool) {
	if !mayReturn {
		c.release(v, "the person has left")
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if h := c.holds[v.SandboxID]; h != nil && h.holder == v {
		h.absent = true
		time.AfterFunc(returnGrace, func() { c.release(v, "the person's connection broke, and they have not come back") })
	}
}

func (v *viewer) releaseIfIdle() {
	v.mu.Lock()
	idle := time.Since(v.lastInput) > idleLimit
	v.mu.Unlock()
	if idle && v.Login == nil {
		v.Controls.release(v, "the person did nothing for 15 minutes")
	}
}
