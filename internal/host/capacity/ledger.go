// Package capacity decides whether the host has room for another machine. Under pressure it hibernates idle
// machines, and it evicts the largest before the host runs out.
//
// Machines share their template's memory, so counting their nominal size would
// waste most of a host. Each is charged what it is measured to hold, and until
// it has grown that far, a headroom.
package capacity

import (
	"cmp"
	"context"
	"slices"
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
	// maxQueue is how many of one tenant's requests may wait.
	maxQueue = 256
)

// Limits are the operator's bounds, in bytes.
type Limits struct {
	// MemoryBudget bounds all machines together. Zero leaves only the host's own limit.
	MemoryBudget int64
	// The reserves are kept free for the host. Machines are ended at half of them.
	MemoryReserve, DiskReserve int64
	// QueueWait is how long a request may wait for room.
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
}

// Ledger tracks the machines on a host. It is safe for concurrent use.
//
// Its unexported methods need the lock held, except guard, measure and waitInQueue.
type Ledger struct {
	limits Limits
	gauge  Gauge

	mu     sync.Mutex
	claims map[*Claim]struct{}
	pooled map[*Claim]struct{}
	queue  []*waiter
	// shortOfMemory is set while the queue is waiting for memory.
	shortOfMemory bool
	poolShrunkAt  time.Time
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
}

// waiter is a request in the queue.
type waiter struct {
	request Request
	// refusal is why the request did not fit when it was last tried.
	refusal error
	granted chan *Claim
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
	return l.waitInQueue(ctx, request)
}

func (l *Ledger) waitInQueue(ctx context.Context, request Request) (*Claim, error) {
	w := &waiter{request: request, granted: make(chan *Claim, 1)}
	l.mu.Lock()
	l.queue = append(l.queue, w)
	l.serveQueue()
	wait := l.limits.QueueWait
	if l.queued(request.Tenant.Name) > maxQueue {
		wait = 0
	}
	l.mu.Unlock()
	select {
	case claim := <-w.granted:
		return claim, nil
	case <-ctx.Done():
	case <-time.After(wait):
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = slices.DeleteFunc(l.queue, func(other *waiter) bool { return other == w })
	select {
	case claim := <-w.granted:
		return claim, nil
	default:
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, w.refusal
}

func (l *Ledger) queued(tenant string) (count int) {
	for _, w := range l.queue {
		if w.request.Tenant.Name == tenant {
			count++
		}
	}
	return count
}

// serveQueue admits whoever fits. A tenant that is over its quota holds up nobody else.
func (l *Ledger) serveQueue() {
	l.shortOfMemory = false
	if len(l.queue) == 0 {
		return
	}
	// In order of arrival alone, one tenant's burst would take every place that came free.
	held := map[string]int{}
	for claim := range l.claims {
		held[claim.request.Tenant.Name]++
	}
	rank := func(w *waiter) int {
		if w.request.ForLogin {
			return -1
		}
		return held[w.request.Tenant.Name]
	}
	slices.SortStableFunc(l.queue, func(a, b *waiter) int { return cmp.Compare(rank(a), rank(b)) })
	// Once the host is too full for one request, hostFull refuses all later ones too, so that none overtakes it.
	free, hostFull := l.gauge()
	free = l.withoutPool(free)
	l.queue = slices.DeleteFunc(l.queue, func(w *waiter) bool {
		w.refusal = overQuota(w.request, l.claims)
		if w.refusal != nil {
			return false
		}
		if hostFull == nil {
			hostFull = l.overMemory(w.request, free)
			l.shortOfMemory = hostFull != nil
		}
		if hostFull == nil {
			hostFull = l.overDisk(w.request, free)
		}
		if hostFull != nil {
			w.refusal = hostFull
			return false
		}
		w.granted <- l.add(w.request)
		return true
	})
}

// Assume adds a machine that is running already, whether or not there is room for it.
func (l *Ledger) Assume(request Request) *Claim {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.add(request)
}

func (l *Ledger) add(request Request) *Claim {
	claim := &Claim{ledger: l, request: request}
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
