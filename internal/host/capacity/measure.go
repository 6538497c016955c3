package capacity

import (
	"time"

	"cubby/internal/machine"
)

const (
	// idleInterval is the longest time between two measurements of an idle machine.
	idleInterval = 2 * time.Second
	// suddenLoss is how far the host's free memory or disk may fall before the idle machines are measured early.
	suddenLoss = 64 * mib
)

// fullMeasurement is the last time that every machine was measured.
type fullMeasurement struct {
	at time.Time
	// mostFree is the most that the host has had free since then.
	mostFree machine.Usage
}

// measure updates the usage of each busy machine, and if that is due, of the others. It calls the meters without
// the lock.
func (l *Ledger) measure(free machine.Usage) {
	l.mu.Lock()
	all := l.isFullMeasurementDue(free)
	if all {
		l.measured = fullMeasurement{at: time.Now()}
	}
	l.measured.mostFree.Memory = max(l.measured.mostFree.Memory, free.Memory)
	l.measured.mostFree.Disk = max(l.measured.mostFree.Disk, free.Disk)
	meters := map[*Claim]func() (machine.Usage, error){}
	for _, claims := range []map[*Claim]struct{}{l.claims, l.pooled} {
		for claim := range claims {
			if claim.measure != nil && (all || claim.hasHeadroom) {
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

// isFullMeasurementDue reports whether idle machines must be measured too. A machine cannot grow unless the host's
// free room falls, so one look at the host stands in for a look at each. Under pressure all are measured, so that
// the ledger never picks a machine by an old figure.
func (l *Ledger) isFullMeasurementDue(free machine.Usage) bool {
	used, _ := l.charges()
	underPressure := l.spareMemory(used, free) < 0 || free.Disk < l.limits.DiskReserve
	hasFallen := !covers(sum(free, machine.Usage{Memory: suddenLoss, Disk: suddenLoss}), l.measured.mostFree)
	return underPressure || hasFallen || time.Since(l.measured.at) >= idleInterval
}
