package capacity

import (
	"time"

	"cubby/internal/machine"
)

// poolPatience is how long sandboxes are spared while a pooled machine is being ended.
const poolPatience = 3 * time.Second

// AdmitPooled gives a place to a machine that nobody has asked for yet, or returns nil if there is no room to spare.
// No quota counts it, others are admitted as if it were not there, and it is the first to be ended, by evict until it is tracked.
func (l *Ledger) AdmitPooled(request Request, evict func(reason string)) *Claim {
	free, err := l.gauge()
	l.mu.Lock()
	defer l.mu.Unlock()
	left, need := l.leftBesidePool(free), request.headroom()
	if err != nil || len(l.queue) > 0 || left.Memory < need.Memory || left.Disk < need.Disk {
		return nil
	}
	claim := &Claim{ledger: l, request: request, evict: evict}
	l.pooled[claim] = struct{}{}
	return claim
}

// pooledCharges returns what pooled machines hold, and what those that are being made may yet take.
func (l *Ledger) pooledCharges() (used, coming machine.Usage) {
	for claim := range l.pooled {
		used.Memory, used.Disk = used.Memory+claim.usage.Memory, used.Disk+claim.usage.Disk
		if room := claim.request.headroom(); claim.measure == nil {
			coming.Memory, coming.Disk = coming.Memory+room.Memory, coming.Disk+room.Disk
		}
	}
	return used, coming
}

// withoutPool is what the host would have free with no pool.
func (l *Ledger) withoutPool(free machine.Usage) machine.Usage {
	used, _ := l.pooledCharges()
	return machine.Usage{Memory: free.Memory + used.Memory, Disk: free.Disk + used.Disk}
}

// leftBesidePool is negative if the pool has what sandboxes were promised.
func (l *Ledger) leftBesidePool(free machine.Usage) machine.Usage {
	used, promised := l.charges()
	pooled, coming := l.pooledCharges()
	used.Memory += pooled.Memory
	return machine.Usage{
		Memory: l.spareMemory(used, free) - promised.Memory - coming.Memory,
		Disk:   free.Disk - l.limits.DiskReserve - promised.Disk - coming.Disk,
	}
}

// shrinkPool ends pooled machines whose room is needed, and reports whether that has yet to take effect.
func (l *Ledger) shrinkPool(free machine.Usage) bool {
	left := l.leftBesidePool(free)
	short := func() bool { return left.Memory < 0 || left.Disk < 0 }
	if !short() {
		return false
	}
	leaving := false
	// First those that are going already.
	for _, going := range []bool{true, false} {
		for claim := range l.pooled {
			if claim.evicted != going || (!going && !short()) {
				continue
			}
			if !going {
				claim.evicted, l.poolShrunkAt = true, time.Now()
				claim.evict("its room was needed")
			}
			leaving, left.Memory, left.Disk = true, left.Memory+claim.usage.Memory, left.Disk+claim.usage.Disk
		}
	}
	return leaving && time.Since(l.poolShrunkAt) < poolPatience
}
