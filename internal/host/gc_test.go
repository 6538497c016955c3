package host_test

import (
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/capacity"
	"cubby/internal/host/hosttest"
	"cubby/internal/host/snapshots"
	"cubby/internal/machine"
)

func TestADeletedSnapshotStaysWhileASandboxCouldBeResetToIt(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		source := r.Create(host.Spec{})
		r.WriteFile(source, "note", "kept")
		takeSnapshot(r, source, "base")
		r.Check(remove(r, source))
		child := r.Create(host.Spec{FromSnapshot: "base"})
		r.Check(r.Host.Snapshots.Delete(t.Context(), tenant, "base"))
		r.ExpectCode(tryCreate(t.Context(), r, host.Spec{FromSnapshot: "base"}), core.CodeSnapshotNotFound)

		r.Check(reset(r, child, host.ResetTarget{}))
		r.ExpectFile(child, "note", "kept")
		r.Check(remove(r, child))
		expectNothingLeft(r)
	})
}

func TestASnapshotIsNotCollectedUnderACreateThatWaitsForRoom(t *testing.T) {
	runWith(t, hosttest.Options{Limits: capacity.Limits{QueueWait: time.Minute}}, func(t *testing.T, r *rig) {
		setQuota(r, core.Quota{MaxSandboxes: 1})
		source := r.Create(host.Spec{})
		takeSnapshot(r, source, "base")
		created := inBackground(func() error { return tryCreate(t.Context(), r, host.Spec{FromSnapshot: "base"}) })
		r.Check(r.Host.Snapshots.Delete(t.Context(), tenant, "base"))
		r.Check(remove(r, source))
		r.Check(<-created)
	})
}

func TestASnapshotEndsWithItsTTL(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		_, err := r.Host.Sandboxes.TakeSnapshot(t.Context(), tenant, id, snapshots.Retention{TTL: 15 * time.Second})
		r.Check(err)
		r.Check(remove(r, id))
		r.Sleep(14 * time.Second)
		expectEqual(r, "snapshots' folders", len(r.Folders("snapshots")), 1)
		r.Sleep(11 * time.Second)
		expectNothingLeft(r)
	})
}

func TestAFailedSandboxsSavePointsAreKeptForADay(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		r.Check(hibernate(r, id))
		r.Check(wake(r, id))
		crash(r, id)
		sleepWithNoServer := func(duration time.Duration) {
			r.Stop()
			r.Sleep(duration)
			r.Start()
			synctest.Wait()
		}
		sleepWithNoServer(23 * time.Hour)
		expectEqual(r, "snapshots' folders", len(r.Folders("snapshots")), 1)
		sleepWithNoServer(2 * time.Hour)
		expectNothingLeft(r)
	})
}

func TestAnOldGenerationStaysUntilItsLastSandboxEnds(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		old := r.Create(host.Spec{})
		r.Check(hibernate(r, old))
		r.Driver.ChangeInfo(func(info *machine.Info) { info.Fingerprint = "upgraded" })
		r.Create(host.Spec{})
		r.Host.Collect()
		expectEqual(r, "generations", len(r.Folders("generations")), 2)
		r.Check(wake(r, old))
		r.Check(remove(r, old))
		expectEqual(r, "generations", len(r.Folders("generations")), 1)
	})
}
