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
	policy atomic.Pointer[inForce]

	mu   sync.Mutex
	open map[*connection]bool
}

// inForce is a policy until replaced is closed.
type inForce struct {
	Policy
	replaced chan struct{}
}

// NewControl returns one that denies everything.
func NewControl(log *Log) *Control {
	c := &Control{log: log, open: map[*connection]bool{}}
	c.policy.Store(&inForce{replaced: make(chan struct{})})
	return c
}

func (c *Control) control() *Control { return c }

// Log is the one that it was made with.
func (c *Control) Log() *Log { return c.log }

func (c *Control) current() Policy { return c.policy.Load().Policy }

// Set replaces the policy. Once it returns, no connection that the new one refuses takes another byte from the guest, or gives it one.
func (c *Control) Set(policy Policy) {
	close(c.policy.Swap(&inForce{policy, make(chan struct{})}).replaced)
	c.mu.Lock()
	open := slices.Collect(maps.Keys(c.open))
	c.mu.Unlock()
	for _, each := range open {
		each.review(func(*facts) {})
	}
}

// track must come before a connection is first judged.
func (c *Control) track(conn *connection) (forget func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[conn] = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.open, conn)
	}
}
