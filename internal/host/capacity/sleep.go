package capacity

import "time"

const (
	// urgentIdle is how long a machine must have been unused to be hibernated when the host is short of memory.
	urgentIdle = time.Second
	// queueIdle is how long a machine must have been unused to be hibernated only to make room for the queue.
	queueIdle = 30 * time.Second
	// sleepBackoff is how long a machine that failed to hibernate is not asked again.
	sleepBackoff = 30 * time.Second
	// sleepTimeout is how long a slow hibernation holds up other relief.
	sleepTimeout = 20 * time.Second
)

// sleeper is a machine's offer to be hibernated. The zero value offers nothing.
type sleeper struct {
	idle  func() time.Duration
	sleep func(reason string)
	// busy is set while sleep is running.
	busy    bool
	askedAt time.Time
	retryAt time.Time
}

// OfferHibernation lets the ledger have the machine hibernated. Idle is called with the
// ledger locked. Sleep returns when the claim has been released, or will not be.
func (c *Claim) OfferHibernation(idle func() time.Duration, sleep func(reason string)) {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	c.sleeper = sleeper{idle: idle, sleep: sleep}
}

func (s *sleeper) idleFor() time.Duration {
	if s.idle == nil || s.busy || time.Now().Before(s.retryAt) {
		return 0
	}
	return s.idle()
}

func (s *sleeper) isPending() bool { return s.busy && time.Since(s.askedAt) < sleepTimeout }

// idleMemory is what putting all idle machines to sleep would free.
func (l *Ledger) idleMemory(atLeast time.Duration) (total int64) {
	for claim := range l.claims {
		if claim.sleeper.isPending() || claim.sleeper.idleFor() >= atLeast {
			total += claim.usage.Memory
		}
	}
	return total
}

// sleepIdlest hibernates the machine that has been unused longest. It does nothing while a hibernation is pending.
func (l *Ledger) sleepIdlest(atLeast time.Duration, reason string) {
	var idlest *sleeper
	for claim := range l.claims {
		if claim.sleeper.isPending() {
			return
		}
		if idle := claim.sleeper.idleFor(); idle >= atLeast {
			idlest, atLeast = &claim.sleeper, idle
		}
	}
	if idlest == nil {
		return
	}
	idlest.busy = true
	idlest.askedAt = time.Now()
	go func(sleep func(string)) {
		sleep(reason)
		l.mu.Lock()
		defer l.mu.Unlock()
		idlest.busy = false
		idlest.retryAt = time.Now().Add(sleepBackoff)
	}(idlest.sleep)
}
