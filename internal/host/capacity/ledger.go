// Package capacity decides whether the host has room for another machine. Under pressure it hibernates idle
// machines, and it evicts the largest before the host runs out.
//
// Machines share their template's memory, so counting their nominal size would
// waste most of a host. Each is charged what it is measured to hold. While it is
// busy it is charged at least a headroom, which is room to grow into.
//
// An idle machine gives its headroom back, so a host admits more machines than
// can be busy at once. A call on an idle machine first takes the headroom again.
// If there is no room, the call waits while others finish or are hibernated.
package capacity

import (
	"context"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/machine"
)

const (
	mib = 1 << 20
	// memoryHeadroom is about what a browser task adds to a restored guest.
	memoryHeadroom = 512 * mib
	diskHeadroom   = 256 * mib
	// idleDiskHeadroom is what an idle machine keeps of its disk headroom, as room for a hibernation.
	idleDiskHeadroom = 64 * mib
)

// Limits are the operator's bounds, in bytes.
type Limits struct {
	// MemoryBudget bounds all machines together. Zero leaves only the host's own limit.
	MemoryBudget int64
	// The reserves are kept free for the host. Machines are ended at half of them.
	MemoryReserve, DiskReserve int64
	// QueueWait is how long a new machine may wait for room on a full host.
	QueueWait time.Duration
}

// Gauge measures what the host has left.
type Gauge func() (machine.Usage, error)

// Request asks for room for one machine.
type Request struct {
	Tenant core.Tenant
	Size   core.Size
	// Loads is what the machine's restore writes. It is charged until the machine can be measured.
	Loads machine.Usage
	// ForLogin marks a login sandbox. Other sandboxes wait for it, and may hold all the room. So it goes first,
	// no quota counts it, and it may use the headroom that the others have yet to grow into.
	ForLogin bool
	// ReturningSince, unless zero, marks a sandbox that had a place on the host, and says when it asked to run again.
	// It waits among the calls on idle machines, ahead of new machines.
	ReturningSince time.Time
}

// Ledger tracks the machines on a host. It is safe for concurrent use.
//
// Its unexported methods need the lock held, except those that take it themselves.
type Ledger struct {
	limits Limits
	gauge  Gauge

	mu     sync.Mutex
	claims map[*Claim]struct{}
	pooled map[*Claim]struct{}
	queue  []*waiter
	// queueMovedAt is when the queue last admitted somebody who had waited, or got its first waiter.
	queueMovedAt time.Time
	shortfall    shortfall
	measured     fullMeasurement
	poolShrunkAt time.Time
}

// Claim is one machine's place on the host.
type Claim struct {
	ledger  *Ledger
	request Request

	// The ledger's lock guards these.
	usage   machine.Usage
	measure func() (machine.Usage, error)
	evict   func(reason string)
	evicted bool
	sleeper sleeper
	report  func() Activity
	// activity is what report said at the guard's last look.
	activity Activity
	// hasHeadroom is set while the machine is charged its headroom.
	hasHeadroom bool
	// takesCalls is set while calls may use that headroom. A machine that was adopted, or that grows by itself, is
	// charged even if there is no room, so a call on it must still ask.
	takesCalls bool
	busyAt     time.Time
	// steadyMemory is the size from which growth is counted.
	steadyMemory int64
}

// NewLedger returns an empty ledger. The caller must start Run.
func NewLedger(limits Limits, gauge Gauge) *Ledger {
	return &Ledger{limits: limits, gauge: gauge, claims: map[*Claim]struct{}{}, pooled: map[*Claim]struct{}{}}
}

// Admit claims room for a machine, and waits a short while if there is none.
// Room goes to the waiting tenant with the fewest machines, and within a tenant to the oldest request.
func (l *Ledger) Admit(ctx context.Context, request Request) (*Claim, error) {
	l.mu.Lock()
	pooled, _ := l.pooledCharges()
	l.mu.Unlock()
	if err := l.RoomOnDisk(max(1, request.headroom().Disk-pooled.Disk)); err != nil {
		return nil, err
	}
	// Waiting cannot help a request that is too large all by itself, and would hold up the rest.
	if err := overQuota(request, nil); err != nil {
		return nil, err
	}
	if err := l.overBudget(request); err != nil {
		return nil, err
	}
	w := &waiter{request: request, priority: forNewMachine, since: time.Now()}
	wait := l.limits.QueueWait
	switch {
	case request.ForLogin:
		w.priority = forLogin
	case !request.ReturningSince.IsZero():
		w.priority, w.since = forCall, request.ReturningSince
		wait = max(wait, returnWait)
	}
	return l.waitInQueue(ctx, w, wait)
}

// Assume adds a machine that is running already, whether or not there is room for it.
func (l *Ledger) Assume(request Request) *Claim {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.add(request)
}

func (l *Ledger) add(request Request) *Claim {
	claim := &Claim{ledger: l, request: request}
	claim.markBusy()
	l.claims[claim] = struct{}{}
	return claim
}

// Track starts measuring the machine. Evict must begin to end it, and not block.
func (c *Claim) Track(measure func() (machine.Usage, error), evict func(reason string)) {
	usage, _ := measure() // a machine that cannot be measured is ending
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	c.measure = measure
	c.evict = evict
	c.usage = usage
	c.steadyMemory = usage.Memory
	c.request.Loads = machine.Usage{}
}

// Release frees the machine's room. Calling it more than once is harmless.
func (c *Claim) Release() {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	delete(c.ledger.claims, c)
	delete(c.ledger.pooled, c)
	c.ledger.serveQueue()
}

// Totals are the ledger's sums.
type Totals struct {
	machine.Usage
	// Queued counts new machines, and calls that wait for a machine's headroom.
	Machines, Queued int
}

// Totals returns the sums as last measured.
func (l *Ledger) Totals() Totals {
	l.mu.Lock()
	defer l.mu.Unlock()
	used, _ := l.charges()
	return Totals{Usage: used, Machines: len(l.claims), Queued: len(l.queue)}
}

// Usage is what the machine held when it was last measured.
func (c *Claim) Usage() machine.Usage {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	return c.usage
}
