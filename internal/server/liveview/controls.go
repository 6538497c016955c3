package liveview

import (
	"context"
	"sync"
	"time"

	"cubby/internal/core"
)

const (
	// reconnectGrace is how long a person stays in control after their connection has broken.
	reconnectGrace = time.Minute
	// idleTimeout is how long a person stays in control without giving any input.
	idleTimeout = 15 * time.Minute
)

// Controls tracks which viewer has taken over which sandbox. It is safe for concurrent use.
type Controls struct {
	// Changed is called when a sandbox is taken over, before any input reaches it, and when it is handed back.
	Changed func(tenant, sandboxID string, taken bool, reason string)

	// changeMu serialises changes of control, so that the calls of Changed are in order. Lock it before mu.
	changeMu sync.Mutex

	mu sync.Mutex
	// takeovers are by sandbox id.
	takeovers map[string]*takeover
}

// takeover is one viewer's control of a sandbox.
type takeover struct {
	viewer *viewer
	// pageID identifies the viewer's web page, and stays the same when that page reconnects.
	pageID string
	// disconnected is set once the viewer's connection has broken.
	disconnected bool
	// released is closed when the sandbox is handed back. It is passed on when another viewer takes control.
	released chan struct{}
	// closeSession closes the session that keeps the sandbox awake.
	closeSession func()
}

// Taken reports whether a person controls a sandbox.
func (c *Controls) Taken(sandboxID string) bool { return c.current(sandboxID).viewer != nil }

// current returns a copy of a sandbox's takeover. Its viewer is nil if nobody controls the sandbox.
func (c *Controls) current(sandboxID string) takeover {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.takeovers[sandboxID]; t != nil {
		return *t
	}
	return takeover{}
}

// Await waits until no person controls a sandbox. After the timeout it fails with core.CodeTakenOver.
func (c *Controls) Await(ctx context.Context, sandboxID string, timeout time.Duration) error {
	t := c.current(sandboxID)
	if t.viewer == nil {
		return nil
	}
	select {
	case <-t.released:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(timeout):
		return core.Errorf(core.CodeTakenOver, "a person has taken over this sandbox's browser, "+
			"and nothing was done; try again when they have handed it back")
	}
}

// controller says who controls a sandbox, from one viewer's point of view.
type controller string

const (
	nobody      controller = ""
	thisViewer  controller = "you"
	otherViewer controller = "other"
)

func (c *Controls) controllerFor(v *viewer) controller {
	switch c.current(v.SandboxID).viewer {
	case nil:
		return nobody
	case v:
		return thisViewer
	}
	return otherViewer
}

// acquire gives a viewer control of its sandbox, and becomes responsible for calling closeSession.
//
// A viewer that is only reconnecting does not displace another connected viewer. It does displace a viewer with its own
// pageID, because that is the page's old connection, which may not have been found broken yet.
func (c *Controls) acquire(v *viewer, pageID string, reconnecting bool, closeSession func()) {
	c.changeMu.Lock()
	defer c.changeMu.Unlock()
	previous := c.current(v.SandboxID)
	next := &takeover{viewer: v, pageID: pageID, released: previous.released, closeSession: closeSession}
	switch {
	case previous.viewer == nil:
		next.released = make(chan struct{})
		c.put(next)
		c.Changed(v.Tenant, v.SandboxID, true, "a person has its browser")
	case reconnecting && !previous.disconnected && previous.pageID != pageID:
		closeSession()
	default:
		previous.closeSession()
		c.put(next)
		previous.viewer.notify()
	}
}

func (c *Controls) put(t *takeover) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.takeovers == nil {
		c.takeovers = map[string]*takeover{}
	}
	c.takeovers[t.viewer.SandboxID] = t
}

// release hands the sandbox back, if the viewer controls it.
func (c *Controls) release(v *viewer, reason string) {
	c.changeMu.Lock()
	defer c.changeMu.Unlock()
	t := c.current(v.SandboxID)
	if t.viewer != v {
		return
	}
	c.mu.Lock()
	delete(c.takeovers, v.SandboxID)
	c.mu.Unlock()
	c.Changed(v.Tenant, v.SandboxID, false, reason)
	close(t.released)
	t.closeSession()
}

// leave hands the sandbox back for a viewer that has gone on purpose.
func (c *Controls) leave(v *viewer) { c.release(v, "the person has left") }

// disconnect hands the sandbox back after reconnectGrace, unless the person has reconnected by then.
func (c *Controls) disconnect(v *viewer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.takeovers[v.SandboxID]
	if t == nil || t.viewer != v {
		return
	}
	t.disconnected = true
	time.AfterFunc(reconnectGrace, func() {
		c.release(v, "the person's connection broke, and they have not come back")
	})
}
