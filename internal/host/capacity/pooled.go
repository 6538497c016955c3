package capacity

import (
	"time"

	"cubby/internal/machine"
)

// poolShrinkTimeout is how long sandboxes are spared while a pooled machine is being ended.
const poolShrinkTimeout = 3 * time.Second

// AdmitPooled claims room for a machine of the warm pool, or returns nil if there is no room to spare.
//
// No quota counts a pooled machine, other machines are admitted as if it were not there, and it is evicted first.
// The ledger calls evict for that, until Track replaces the function.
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
		used = sum(used, claim.usage)
		if claim.measure == nil {
			coming = sum(coming, claim.request.headroom())
		}
	}
	return used, coming
}

// withoutPool is what the host would have free with no pool.
func (l *Ledger) withoutPool(free machine.Usage) machine.Usage {
	used, _ := l.pooledCharges()
	return sum(free, used)
}

// leftBesidePool returns the spare room, with the pool counted.
// It is negative if the pool holds room that was promised to sandboxes.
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
	// The machines that are ending already may free enough.
	leaving := false
	for claim := range l.pooled {
		if claim.evicted {
			leaving = true
			left = sum(left, claim.usage)
		}
	}
	for claim := range l.pooled {
		if claim.evicted || !short() {
			continue
		}
		claim.evicted = true
		claim.evict("its room was needed")
		l.poolShrunkAt = time.Now()
		leaving = true
		left = sum(left, claim.usage)
	}
	return leaving && time.Since(l.poolShrunkAt) < poolShrinkTimeout
}
