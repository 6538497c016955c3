package capacity

import (
	"cmp"
	"runtime"
	"slices"
	"time"
)

const (
	// urgentIdle is how long a machine must have been unused to be hibernated when the host is short of memory.
	urgentIdle = time.Second
	// callIdle is how long a machine must have been unused to be hibernated for another sandbox's call.
	callIdle = 2 * time.Second
	// queueIdle is how long a machine must have been unused to be hibernated for a new machine.
	// It also applies to a machine with an open connection, if the memory is for a call.
	queueIdle = 30 * time.Second
	// sleepBackoff is how long a machine that failed to hibernate is not asked again.
	sleepBackoff = 30 * time.Second
	// sleepTimeout is how long a slow hibernation holds up other relief.
	sleepTimeout = 20 * time.Second
)

// maxSleeps is how many machines are hibernated at once. Each keeps about one processor busy.
var maxSleeps = max(2, runtime.NumCPU())

// sleeper is a machine's offer to be hibernated. The zero value offers nothing.
type sleeper struct {
	sleep func(reason string) error
	// busy is set while sleep is running.
	busy    bool
	askedAt time.Time
	retryAt time.Time
}

// OfferHibernation lets the ledger take an idle machine's headroom, and have the machine hibernated. Report is called
// with the ledger locked. Sleep returns when the claim has been released, or will not be. It returns an error
// if the machine is idle and could not be saved.
func (c *Claim) OfferHibernation(report func() Activity, sleep func(reason string) error) {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	c.report = report
	c.sleeper = sleeper{sleep: sleep}
}

func (s *sleeper) isPending() bool { return s.busy && time.Since(s.askedAt) < sleepTimeout }

// idleMachines returns the machines that have been unused for at least that long, and that may be asked to hibernate.
// Those whose hibernation nobody would notice come first, then those that a call waits for, then those with an open
// connection. Within each group, the machine that has been unused longest is first.
func (l *Ledger) idleMachines(atLeast time.Duration) (idle []*Claim) {
	for claim := range l.claims {
		if claim.activity.Idle >= atLeast && !claim.sleeper.busy && !time.Now().Before(claim.sleeper.retryAt) {
			idle = append(idle, claim)
		}
	}
	awaited := l.awaitedMachines()
	harm := func(c *Claim) int {
		switch {
		case c.activity.Connected:
			return 2
		case awaited[c]:
			return 1
		}
		return 0
	}
	slices.SortFunc(idle, func(a, b *Claim) int {
		return cmp.Or(cmp.Compare(harm(a), harm(b)), cmp.Compare(b.activity.Idle, a.activity.Idle))
	})
	return idle
}

// awaitedMachines returns the machines that have a call in the queue.
func (l *Ledger) awaitedMachines() map[*Claim]bool {
	awaited := map[*Claim]bool{}
	for _, w := range l.queue {
		awaited[w.claim] = true
	}
	return awaited
}

// idleMachinesForCalls returns the machines that may be hibernated for the calls in the queue. A machine that has a
// call waiting would have to be woken again, so it is spared unless the queue has stalled.
func (l *Ledger) idleMachinesForCalls() []*Claim {
	awaited := l.awaitedMachines()
	return slices.DeleteFunc(l.idleMachines(callIdle), func(c *Claim) bool {
		isSpared := awaited[c] && (!l.isStalled() || c == l.queue[0].claim)
		return isSpared || (c.activity.Connected && c.activity.Idle < queueIdle)
	})
}

// pendingSleeps counts the hibernations in progress, and the memory that they will free.
func (l *Ledger) pendingSleeps() (count int, memory int64) {
	for claim := range l.claims {
		if claim.sleeper.isPending() {
			count++
			memory += claim.usage.Memory
		}
	}
	return count, memory
}

// idleMemory is what hibernating all idle machines would free.
func (l *Ledger) idleMemory() int64 {
	_, total := l.pendingSleeps()
	for _, claim := range l.idleMachines(urgentIdle) {
		total += claim.usage.Memory
	}
	return total
}

// hibernate asks the machines in turn, until the hibernations in progress will free the wanted memory.
func (l *Ledger) hibernate(machines []*Claim, wanted int64, reason string) {
	for _, claim := range machines {
		count, memory := l.pendingSleeps()
		if count >= maxSleeps || memory >= wanted {
			return
		}
		claim.sleeper.busy = true
		claim.sleeper.askedAt = time.Now()
		go func(sleep func(string) error) {
			err := sleep(reason)
			l.mu.Lock()
			defer l.mu.Unlock()
			claim.sleeper.busy = false
			if err != nil {
				claim.sleeper.retryAt = time.Now().Add(sleepBackoff)
			}
		}(claim.sleeper.sleep)
	}
}
