package host_test

import (
	"context"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/capacity"
	"cubby/internal/host/hosttest"
	"cubby/internal/machine"
)

// settleTime is long enough for an unused sandbox to be measured, and to give its headroom back.
const settleTime = 3 * time.Second

// tightBudget has room for one busy sandbox beside a few idle ones.
var tightBudget = hosttest.Options{Limits: capacity.Limits{MemoryBudget: 900 * mib, QueueWait: 5 * time.Second}}

// createIdle makes a sandbox that holds 100 MiB.
func createIdle(r *rig, spec host.Spec) string {
	id := r.Create(spec)
	r.Machine(id).SetUsage(machine.Usage{Memory: 100 * mib})
	return id
}

func expectPromised(r *rig, when string, wantMB int64) {
	r.T.Helper()
	_, promised, err := r.Ledger.Room()
	r.Check(err)
	expectEqual(r, "MiB promised "+when, promised.Memory/mib, wantMB)
}

func TestSandboxesThatAllGetBusyTakeTurnsAndKeepTheirState(t *testing.T) {
	limits := capacity.Limits{MemoryBudget: 1500 * mib, QueueWait: 5 * time.Second}
	runWith(t, hosttest.Options{Limits: limits}, func(t *testing.T, r *rig) {
		var ids []string
		for range 9 {
			id := createIdle(r, host.Spec{})
			r.WriteFile(id, "name", id)
			ids = append(ids, id)
		}
		task := func(id string) error {
			session, err := r.Host.Sandboxes.Use(t.Context(), tenant, id)
			if err != nil {
				return err
			}
			defer session.Close()
			r.Driver.Machine(id).SetUsage(machine.Usage{Memory: 500 * mib})
			time.Sleep(7 * time.Second)
			if used := r.Ledger.Totals().Memory; used > limits.MemoryBudget {
				t.Errorf("the machines hold %d MiB", used/mib)
			}
			return context.Cause(session.Context)
		}
		// In the second round, most sandboxes have to be woken.
		for range 2 {
			results := make(chan error, len(ids))
			for _, id := range ids {
				go func() { results <- task(id) }()
			}
			for range ids {
				r.Check(<-results)
			}
		}
		for _, id := range ids {
			r.ExpectFile(id, "name", id)
		}
	})
}

func TestASandboxDoesNotExpireWhileACallWaitsForRoom(t *testing.T) {
	runWith(t, tightBudget, func(_ *testing.T, r *rig) {
		brief := withLifecycle(core.Lifecycle{TTL: 10 * time.Second})
		first, second, busy := createIdle(r, brief), createIdle(r, brief), createIdle(r, host.Spec{})
		session := r.Use(busy)
		r.Sleep(settleTime)
		firstCall := inBackground(func() error { return wake(r, first) })
		expectWaiting(r, firstCall)
		secondCall := inBackground(func() error { return wake(r, second) })
		r.Sleep(45 * time.Second)
		// The queue has stalled, so the second was hibernated in the hope of making room for the first.
		r.ExpectStatus(first, core.Running)
		r.ExpectStatus(second, core.Hibernated)
		session.Close()
		r.Check(<-firstCall)
		r.Check(<-secondCall)
	})
}

func TestADeleteEndsTheWaitForRoom(t *testing.T) {
	runWith(t, tightBudget, func(_ *testing.T, r *rig) {
		waiting, busy := createIdle(r, host.Spec{}), createIdle(r, host.Spec{})
		defer r.Use(busy).Close()
		r.Sleep(settleTime)
		call := inBackground(func() error { return wake(r, waiting) })
		expectWaiting(r, call)
		r.Check(remove(r, waiting))
		r.ExpectCode(<-call, core.CodeSandboxEnded)
	})
}

func TestABackgroundCommandKeepsTheHeadroomUntilItEnds(t *testing.T) {
	runWith(t, tightBudget, func(_ *testing.T, r *rig) {
		id := createIdle(r, host.Spec{})
		startCommand(r, id, "sleep 10")
		r.Sleep(9 * time.Second)
		expectPromised(r, "while it runs", 412)
		r.Sleep(10 * time.Second)
		expectPromised(r, "after it", 0)
		r.Check(hibernate(r, id))
		r.Check(wake(r, id))
		r.Sleep(settleTime)
		expectPromised(r, "after a wake with no command", 0)
	})
}

func TestASilentConnectionHoldsNoHeadroomAndItsNextMessageWaits(t *testing.T) {
	runWith(t, tightBudget, func(t *testing.T, r *rig) {
		connection, err := r.Host.Sandboxes.Connect(t.Context(), tenant, createIdle(r, host.Spec{}))
		r.Check(err)
		defer connection.Close()
		r.Sleep(settleTime)
		expectPromised(r, "to a silent connection", 0)

		other := r.Use(createIdle(r, host.Spec{}))
		message := inBackground(func() error {
			connection.Touch()
			return context.Cause(connection.Context)
		})
		r.Sleep(40 * time.Second)
		expectWaiting(r, message)
		other.Close()
		r.Check(<-message)
		expectPromised(r, "after a message", 412)
	})
}

func TestACallWaitsOnForRoomAfterAnOlderCallHasGivenUp(t *testing.T) {
	runWith(t, tightBudget, func(_ *testing.T, r *rig) {
		displaced, busy := createIdle(r, host.Spec{}), createIdle(r, host.Spec{})
		defer r.Use(busy).Close()
		r.Machine(busy).SetUsage(machine.Usage{Memory: 850 * mib})
		r.Sleep(settleTime)
		r.ExpectStatus(displaced, core.Hibernated)
		older := inBackground(func() error { return wake(r, displaced) })
		r.Sleep(capacity.MaxWait / 2)
		newer := inBackground(func() error { return wake(r, displaced) })
		r.ExpectCode(<-older, core.CodeHostBusy)
		expectWaiting(r, newer)
		r.Check(remove(r, busy))
		r.Check(<-newer)
	})
}
