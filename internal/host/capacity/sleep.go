package capacity

import "time"

const (
	// How long a machine must have been unused to be put to sleep: to save the host, or only to make room.
	urgentIdle = time.Second
	politeIdle = 30 * time.Second
	// refusalLasts is how long a machine that would not sleep is left alone.
	refusalLasts = 30 * time.Second
	// sleepPatience is how long one that is slow to fall asleep holds up other relief.
	sleepPatience = 20 * time.Second
)

type sleeper struct {
	idle       func() time.Duration
	sleep      func(reason string)
	busy       bool
	askedAt    time.Time
	leaveUntil time.Time
}

// OfferSleep lets the ledger have the machine hibernated. Idle is called with the
// ledger locked. Sleep returns when the claim has been released, or will not be.
func (c *Claim) OfferSleep(idle func() time.Duration, sleep func(reason string)) {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	c.sleeper = sleeper{idle: idle, sleep: sleep}
}

func (s *sleeper) idleFor() time.Duration {
	if s.idle == nil || s.busy || time.Now().Before(s.leaveUntil) {
		return 0
	}
	return s.idle()
}

func (s *sleeper) awaited() bool { return s.busy && time.Since(s.askedAt) < sleepPatience }

// idleMemory is what putting all idle machines to sleep would free.
func (l *Ledger) idleMemory(atLeast time.Duration) (total int64) {
	for claim := range l.claims {
		if claim.sleeper.awaited() || claim.sleeper.idleFor() >= atLeast {
			total += claim.usage.Memory
		}
	}
	return total
}

// sleepIdlest does nothing while the last one is still going.
func (l *Ledger) sleepIdlest(atLeast time.Duration, reason string) {
	var idlest *sleeper
	for claim := range l.claims {
		if claim.sleeper.awaited() {
			return
		}
		if idle := claim.sleeper.idleFor(); idle >= atLeast {
			idlest, atLeast = &claim.sleeper, idle
		}
	}
	if idlest == nil {
		return
	}
	idlest.busy, idlest.askedAt = true, time.Now()
	go func(sleep func(string)) {
		sleep(reason)
		l.mu.Lock()
		defer l.mu.Unlock()
		idlest.busy, idlest.leaveUntil = false, time.Now().Add(refusalLasts)
	}(idlest.sleep)
}
