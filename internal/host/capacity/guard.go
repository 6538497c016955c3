package capacity

import (
	"context"
	"fmt"
	"time"

	"cubby/internal/machine"
)

// guardInterval is short enough that a guest cannot cross half the reserve unseen.
const guardInterval = 200 * time.Millisecond

// Run measures the machines, relieves pressure and serves the queue, until ctx ends.
func (l *Ledger) Run(ctx context.Context) {
	ticker := time.NewTicker(guardInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			l.guard()
		}
	}
}

func (l *Ledger) guard() {
	l.measure()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.relievePressure()
	l.serveQueue()
}

// measure updates each machine's usage. It calls the meters without the lock.
func (l *Ledger) measure() {
	l.mu.Lock()
	meters := map[*Claim]func() (machine.Usage, error){}
	for _, claims := range []map[*Claim]struct{}{l.claims, l.pooled} {
		for claim := range claims {
			if claim.measure != nil {
				meters[claim] = claim.measure
			}
		}
	}
	l.mu.Unlock()
	for claim, meter := range meters {
		// A machine that cannot be measured is ending, and keeps its last figure until then.
		if usage, err := meter(); err == nil {
			l.mu.Lock()
			claim.usage = usage
			l.mu.Unlock()
		}
	}
}

// relievePressure evicts or hibernates at most one machine, and none while an evicted machine is still ending.
func (l *Ledger) relievePressure() {
	if len(l.claims)+len(l.pooled) == 0 {
		return
	}
	free, err := l.gauge()
	if err != nil || l.shrinkPool(free) {
		return
	}
	for claim := range l.claims {
		if claim.evicted {
			return
		}
	}
	used, _ := l.charges()
	memoryOf := func(c *Claim) int64 { return c.usage.Memory }
	excess := used.Memory - l.limits.MemoryBudget
	overBudget := l.limits.MemoryBudget > 0 && excess > 0
	switch {
	case free.Memory < l.limits.MemoryReserve/2:
		l.evictLargest(memoryOf, 0, "the host was running out of memory, and this sandbox held the most (%d MiB)")
	case overBudget && l.idleMemory(urgentIdle) >= excess:
		l.sleepIdlest(urgentIdle, "sandboxes together passed the server's memory budget, and this one was unused")
	case overBudget:
		l.evictLargest(memoryOf, 0,
			"sandboxes together passed the server's memory budget, and this one held the most (%d MiB)")
	case free.Disk < l.limits.DiskReserve/2:
		// Ending a machine that has written little would not help.
		l.evictLargest(func(c *Claim) int64 { return c.usage.Disk }, diskHeadroom/4,
			"the host's disk was nearly full, and this sandbox had written the most (%d MiB)")
	case free.Memory < l.limits.MemoryReserve:
		l.sleepIdlest(urgentIdle, "the host was short of memory, and this sandbox was unused")
	case l.shortOfMemory:
		l.sleepIdlest(queueIdle, "another sandbox was waiting for memory, and this one was unused")
	}
}

// evictLargest ends the largest machine, if that is larger than atLeast. The reason has a %d for its size in MiB.
func (l *Ledger) evictLargest(size func(*Claim) int64, atLeast int64, reason string) {
	var largest *Claim
	for claim := range l.claims {
		if claim.evict != nil && size(claim) > atLeast {
			largest, atLeast = claim, size(claim)
		}
	}
	if largest != nil {
		largest.evicted = true
		largest.evict(fmt.Sprintf(reason, atLeast/mib))
	}
}
