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
	if l.isEmpty() {
		return
	}
	free, err := l.gauge()
	l.measure(free)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.followActivity()
	l.serveQueue()
	// A machine that has ended since the host was measured may have relieved the pressure already.
	if free.Memory < l.limits.MemoryReserve || free.Disk < l.limits.DiskReserve {
		free, err = l.gauge()
	}
	if err == nil {
		l.relievePressure(free)
	}
}

func (l *Ledger) isEmpty() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.claims)+len(l.pooled)+len(l.queue) == 0
}

// relievePressure hibernates machines, or evicts one. It does neither while an evicted machine is still ending.
func (l *Ledger) relievePressure(free machine.Usage) {
	if l.shrinkPool(free) {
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
	const forQueue = "another sandbox was waiting for memory, and this one was unused"
	switch {
	case free.Memory < l.limits.MemoryReserve/2:
		l.evictLargest(memoryOf, 0, "the host was running out of memory, and this sandbox held the most (%d MiB)")
	case overBudget && l.idleMemory() >= excess:
		l.hibernate(l.idleMachines(urgentIdle), excess,
			"sandboxes together passed the server's memory budget, and this one was unused")
	case overBudget:
		l.evictLargest(memoryOf, 0,
			"sandboxes together passed the server's memory budget, and this one held the most (%d MiB)")
	case free.Disk < l.limits.DiskReserve/2:
		// Ending a machine that has written little would not help.
		l.evictLargest(func(c *Claim) int64 { return c.usage.Disk }, diskHeadroom/4,
			"the host's disk was nearly full, and this sandbox had written the most (%d MiB)")
	case free.Memory < l.limits.MemoryReserve:
		l.hibernate(l.idleMachines(urgentIdle), l.limits.MemoryReserve-free.Memory,
			"the host was short of memory, and this sandbox was unused")
	case l.shortfall.forCalls > 0:
		l.hibernate(l.idleMachinesForCalls(), l.shortfall.forCalls, forQueue)
	case l.shortfall.forNewMachine > 0:
		l.hibernate(l.idleMachines(queueIdle), l.shortfall.forNewMachine, forQueue)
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
