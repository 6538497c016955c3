package gateway

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Rules are what a gateway enforces: a Policy that never changes, or a *Control.
type Rules interface{ control() *Control }

func (p Policy) control() *Control {
	c := NewControl(NewLog(nil))
	c.Set(p)
	return c
}

// Control holds a guest's policy and its log. It is made before the guest's
// gateway, so that there is no moment at which a change could be missed.
type Control struct {
	log    *Log
	policy atomic.Pointer[activePolicy]

	mu   sync.Mutex
	open map[*connection]bool
}

// activePolicy is the policy in force. Its channel is closed when another policy replaces it.
type activePolicy struct {
	Policy
	replaced chan struct{}
}

// NewControl returns a Control that denies everything until Set is called.
func NewControl(log *Log) *Control {
	c := &Control{log: log, open: map[*connection]bool{}}
	c.policy.Store(&activePolicy{replaced: make(chan struct{})})
	return c
}

func (c *Control) control() *Control { return c }

// Log returns the log that the Control was made with.
func (c *Control) Log() *Log { return c.log }

func (c *Control) current() Policy { return c.policy.Load().Policy }

// Set replaces the policy, and judges every open connection again.
// Once it returns, a connection that the new policy refuses passes no more bytes from or to the guest.
func (c *Control) Set(policy Policy) {
	previous := c.policy.Swap(&activePolicy{policy, make(chan struct{})})
	close(previous.replaced)
	c.mu.Lock()
	open := slices.Collect(maps.Keys(c.open))
	c.mu.Unlock()
	for _, each := range open {
		each.review(func(*facts) {})
	}
}

// track lists a connection for Set to judge. Call it before the connection's first verdict, or a change could be lost.
func (c *Control) track(conn *connection) (untrack func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[conn] = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.open, conn)
	}
}
