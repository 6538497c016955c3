package capacity

import (
	"context"
	"time"
)

const (
	// settleTime is how long a machine keeps its headroom after it was last busy. It spans the gap between the calls
	// of a script.
	settleTime = time.Second
	// growthStep is how much a machine must grow to count as busy with no call open, as when a page's script runs.
	growthStep = 16 * mib
)

// Activity is what a machine is doing.
type Activity struct {
	// Working is set while a call is open or a command runs.
	Working bool
	// Settling is set while the machine starts, and until it is known whether a command runs.
	Settling bool
	// Connected is set while a client has a connection open, which a hibernation would cut.
	Connected bool
	// Idle is how long the machine has been unused. It is zero if the machine cannot be hibernated.
	Idle time.Duration
}

// KeepHeadroom reports whether the machine has its headroom. If so, it keeps it for a call that is about to begin.
func (c *Claim) KeepHeadroom() bool {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	if c.takesCalls {
		c.beginCall()
	}
	return c.takesCalls
}

// AwaitHeadroom takes an idle machine's headroom back for a call, and waits up to MaxWait if there is no room.
// It also returns nil if the claim is released meanwhile, as when the machine is hibernated.
func (c *Claim) AwaitHeadroom(ctx context.Context, askedAt time.Time) error {
	return c.awaitHeadroom(ctx, forCall, askedAt)
}

// AwaitHeadroomForMessage is AwaitHeadroom for a message on a connection that is open already.
func (c *Claim) AwaitHeadroomForMessage(ctx context.Context, askedAt time.Time) error {
	return c.awaitHeadroom(ctx, forMessage, askedAt)
}

func (c *Claim) awaitHeadroom(ctx context.Context, priority priority, askedAt time.Time) error {
	c.ledger.mu.Lock()
	w := &waiter{request: c.request, priority: priority, since: askedAt, claim: c}
	c.ledger.mu.Unlock()
	_, err := c.ledger.waitInQueue(ctx, w, MaxWait-time.Since(askedAt))
	return err
}

// markBusy gives the machine its headroom, whether or not there is room.
func (c *Claim) markBusy() {
	c.hasHeadroom = true
	c.busyAt = time.Now()
}

// beginCall marks the machine as in use at once, so that it is not hibernated before its own report shows the call.
func (c *Claim) beginCall() {
	c.markBusy()
	c.takesCalls = true
	c.activity.Idle = 0
}

// followActivity gives headroom to each machine that works or grows, and takes it from each that has settled.
// A machine that reports no activity, such as a template's build, always has its headroom.
func (l *Ledger) followActivity() {
	for claim := range l.claims {
		if claim.report == nil {
			continue
		}
		claim.activity = claim.report()
		hasGrown := claim.usage.Memory >= claim.steadyMemory+growthStep
		if hasGrown || claim.usage.Memory < claim.steadyMemory {
			claim.steadyMemory = claim.usage.Memory
		}
		switch {
		case claim.activity.Working:
			claim.beginCall()
		case hasGrown || claim.activity.Settling:
			claim.markBusy()
		case time.Since(claim.busyAt) >= settleTime:
			claim.hasHeadroom, claim.takesCalls = false, false
		}
	}
}
