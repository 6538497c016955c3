package host_test

import (
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/capacity"
	"cubby/internal/host/hosttest"
	"cubby/internal/machine"
)

// budgetFor returns limits with room for that many new sandboxes.
func budgetFor(sandboxes int64, queueWait time.Duration) hosttest.Options {
	const headroom = 512 * mib
	return hosttest.Options{Limits: capacity.Limits{MemoryBudget: sandboxes * headroom, QueueWait: queueWait}}
}

func TestACreateWaitsForRoomAndThenGivesUp(t *testing.T) {
	runWith(t, budgetFor(1, 2*time.Second), func(t *testing.T, r *rig) {
		first, begun := r.Create(host.Spec{}), time.Now()
		r.ExpectCode(tryCreate(t.Context(), r, host.Spec{}), core.CodeHostBusy)
		expectEqual(r, "the wait", time.Since(begun), 2*time.Second)

		created := inBackground(func() error { return tryCreate(t.Context(), r, host.Spec{}) })
		expectWaiting(r, created)
		r.Check(remove(r, first))
		r.Check(<-created)
	})
}

func TestAQuotaCountsOnlySandboxesThatAreAwake(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		setQuota(r, core.Quota{MaxSandboxes: 1})
		first := r.Create(host.Spec{})
		r.ExpectCode(tryCreate(t.Context(), r, host.Spec{}), core.CodeQuotaExceeded)
		r.Check(hibernate(r, first))
		r.Create(host.Spec{})
		r.ExpectCode(wake(r, first), core.CodeQuotaExceeded)
		r.ExpectStatus(first, core.Hibernated)
	})
}

func TestAnUnusedTaskIsHibernatedForRoomAndItsTTLGoesOn(t *testing.T) {
	runWith(t, hosttest.Options{Limits: capacity.Limits{MemoryReserve: 100 * mib}}, func(_ *testing.T, r *rig) {
		unused, busy := r.Create(withLifecycle(core.Lifecycle{TTL: 9 * time.Second})), r.Create(host.Spec{})
		startCommand(r, busy, "sleep 100")
		r.SetFree(machine.Usage{Memory: 90 * mib})
		r.Sleep(5 * time.Second)
		r.ExpectStatus(unused, core.Hibernated)
		r.ExpectStatus(busy, core.Running)
		r.Sleep(5 * time.Second)
		r.ExpectEvents(unused, core.EventCreated, core.EventHibernated, core.EventExpired)
	})
}

func TestTheLargestSandboxIsEvictedAndALastingOneIsSavedFirst(t *testing.T) {
	runWith(t, budgetFor(3, 0), func(_ *testing.T, r *rig) {
		small, task, lasting := r.Create(host.Spec{}), r.Create(host.Spec{}), r.Create(autosaving(time.Hour))
		r.WriteFile(lasting, "note", "kept")
		for _, id := range []string{task, lasting} {
			r.Machine(id).SetUsage(machine.Usage{Memory: 2000 * mib})
		}
		r.Sleep(500 * time.Millisecond)
		r.ExpectStatus(small, core.Running)
		r.ExpectStatus(task, core.Failed)
		r.ExpectEvents(task, core.EventCreated, core.EventEvicted)
		r.ExpectStatus(lasting, core.Hibernated)
		r.ExpectFile(lasting, "note", "kept")
	})
}

func TestAnEvictionDoesNotWaitLongForAHungGuest(t *testing.T) {
	runWith(t, budgetFor(1, 0), func(_ *testing.T, r *rig) {
		id := r.Create(autosaving(time.Hour))
		defer r.Use(id).Close()
		hung := r.Machine(id)
		hung.SetHung(true)
		hung.SetUsage(machine.Usage{Memory: 2000 * mib})
		r.Sleep(16 * time.Second)
		expectEqual(r, "the hung machine is there", r.Driver.Machine(id) == hung, false)
		r.ExpectEvents(id, core.EventCreated, core.EventCrashed, core.EventRecovered)
	})
}
