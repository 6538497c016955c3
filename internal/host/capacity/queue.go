package capacity

import (
	"cmp"
	"context"
	"slices"
	"time"

	"cubby/internal/machine"
)

const (
	// MaxWait is how long a call on a sandbox that was admitted may wait for memory.
	// It also bounds the wait of a create for machines that are starting.
	MaxWait = 5 * time.Minute
	// returnWait is the least time for which a returning sandbox waits, whatever Limits.QueueWait is.
	returnWait = 5 * time.Second
	// stallTime is how long the queue must admit nobody to count as stalled.
	stallTime = 15 * time.Second
	// maxQueue is how many of one tenant's new machines may wait.
	maxQueue = 256
)

// priority orders the queue, the lowest first. Work that has begun goes before new work.
type priority int

const (
	forLogin priority = iota
	// forMessage is for a message on an open connection. A hibernation would cut that connection.
	forMessage
	// forCall is for a call on a sandbox that is idle, or that was hibernated to make room.
	forCall
	forNewMachine
)

// waiter is a request in the queue.
type waiter struct {
	request  Request
	priority priority
	since    time.Time
	// claim is set if the machine runs already, and waits only for its headroom.
	claim *Claim
	// refusal is why the request did not fit when it was last tried.
	refusal error
	// fitsSoon is set if the request will fit once the machines that no call is using have given their headroom back.
	fitsSoon bool
	granted  chan *Claim
}

// TimeoutError is the refusal of a request that has waited its time. It may succeed if it is made again.
type TimeoutError struct{ error }

func (e TimeoutError) Unwrap() error { return e.error }

// shortfall is the memory that hibernations would have to free for the queue.
type shortfall struct{ forCalls, forNewMachine int64 }

// need is the memory that granting the request would promise.
func (w *waiter) need() int64 {
	if w.claim == nil {
		return w.request.headroom().Memory
	}
	if w.claim.hasHeadroom {
		return 0
	}
	return max(0, w.request.headroom().Memory-w.claim.usage.Memory)
}

// waitInQueue waits for as long as wait, and then on for as long as the request fits soon.
func (l *Ledger) waitInQueue(ctx context.Context, w *waiter, wait time.Duration) (*Claim, error) {
	if !l.join(w) {
		wait = 0
	}
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	for waiting := true; waiting; {
		select {
		case claim := <-w.granted:
			return claim, nil
		case <-ctx.Done():
			waiting = false
		case <-timeout.C:
			waiting = wait > 0 && l.mayWaitOn(w)
			timeout.Reset(guardInterval)
		}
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
	return nil, TimeoutError{w.refusal}
}

// join adds a waiter to the queue, and serves the queue. It reports false if the tenant has too many waiting.
func (l *Ledger) join(w *waiter) bool {
	w.granted = make(chan *Claim, 1)
	l.mu.Lock()
	defer l.mu.Unlock()
	// A returning sandbox joins again after each short wait. That is no progress, and must not hide a stall.
	if len(l.queue) == 0 && w.since.After(l.queueMovedAt) {
		l.queueMovedAt = w.since
	}
	l.queue = append(l.queue, w)
	l.serveQueue()
	queued := 0
	for _, other := range l.queue {
		if other.priority == forNewMachine && other.request.Tenant.Name == w.request.Tenant.Name {
			queued++
		}
	}
	return w.priority != forNewMachine || queued <= maxQueue
}

// mayWaitOn lets a burst of creates outlast the queue's wait, if the host has room for all and only starts them slowly.
func (l *Ledger) mayWaitOn(w *waiter) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return w.fitsSoon && time.Since(w.since) < MaxWait
}

func (l *Ledger) isStalled() bool { return time.Since(l.queueMovedAt) >= stallTime }

// sortQueue puts the queue in order of priority, then of the tenants' shares, then of arrival.
// In order of arrival alone, one tenant's burst would take every place that came free.
func (l *Ledger) sortQueue() {
	machines, busy := map[string]int{}, map[string]int{}
	for claim := range l.claims {
		machines[claim.request.Tenant.Name]++
		if claim.hasHeadroom {
			busy[claim.request.Tenant.Name]++
		}
	}
	share := func(w *waiter) int {
		if w.priority == forNewMachine {
			return machines[w.request.Tenant.Name]
		}
		return busy[w.request.Tenant.Name]
	}
	slices.SortStableFunc(l.queue, func(a, b *waiter) int {
		return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(share(a), share(b)), a.since.Compare(b.since))
	})
}

// serveQueue admits whoever fits. A tenant that is over its quota holds up nobody else.
//
// A call that fits overtakes a larger one, so that no sandbox can hold up the running ones. A new machine overtakes
// nobody.
func (l *Ledger) serveQueue() {
	l.shortfall = shortfall{}
	if len(l.queue) == 0 {
		return
	}
	l.sortQueue()
	free, gaugeErr := l.gauge()
	free = l.withoutPool(free)
	room := l.roomIn(free)
	var hostFull error
	var waitForMemory []*waiter
	l.queue = slices.DeleteFunc(l.queue, func(w *waiter) bool {
		w.fitsSoon = false
		if w.claim == nil {
			quotaErr := overQuota(w.request, l.claims)
			w.refusal = cmp.Or(quotaErr, gaugeErr)
			if w.refusal != nil {
				return false
			}
		}
		w.refusal = l.overMemory(w, room)
		if w.refusal != nil {
			waitForMemory = append(waitForMemory, w)
		} else if w.claim == nil {
			w.refusal = l.shortage("disk", w.request.headroom().Disk, room.left().Disk)
			w.fitsSoon = !l.isStalled() && room.leftSoon().Disk >= w.request.headroom().Disk
		}
		hostFull = cmp.Or(hostFull, w.refusal)
		if w.priority == forNewMachine {
			w.refusal = hostFull
		}
		if w.refusal != nil {
			return false
		}
		l.grant(w)
		room = l.roomIn(free)
		return true
	})
	l.noteShortfall(waitForMemory, room)
}

func (l *Ledger) grant(w *waiter) {
	// A call that was served at once says nothing about those who wait.
	if time.Since(w.since) >= guardInterval {
		l.queueMovedAt = time.Now()
	}
	claim := w.claim
	if claim == nil {
		claim = l.add(w.request)
	}
	claim.beginCall()
	w.granted <- claim
}

// noteShortfall works out which waiters only have to be patient, and how much memory the others lack.
func (l *Ledger) noteShortfall(waiters []*waiter, room room) {
	left := room.leftSoon()
	if l.isStalled() {
		left = room.left()
	}
	counted := map[*Claim]bool{}
	for _, w := range waiters {
		if w.priority == forNewMachine {
			w.fitsSoon = covers(left, w.request.headroom())
			l.shortfall.forNewMachine = cmp.Or(l.shortfall.forNewMachine, max(0, w.need()-left.Memory))
			continue
		}
		// The calls on one machine share its headroom.
		if w.claim == nil || !counted[w.claim] {
			counted[w.claim] = true
			left.Memory -= w.need()
			l.shortfall.forCalls = max(0, -left.Memory)
		}
	}
}

func covers(have, need machine.Usage) bool {
	return have.Memory >= need.Memory && have.Disk >= need.Disk
}
