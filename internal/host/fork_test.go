package host_test

import (
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/machine/fake"
)

func TestAForkCopiesItsParentAndThenGoesItsOwnWay(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		parent := r.Create(host.Spec{Metadata: map[string]string{"job": "7"}, Lifecycle: core.Lifecycle{TTL: time.Minute}})
		r.WriteFile(parent, "note", "shared")
		child := fork(r, parent)
		r.ExpectStatus(parent, core.Running)
		r.ExpectFile(child, "note", "shared")
		r.WriteFile(child, "note", "the child's")
		r.ExpectFile(parent, "note", "shared")
		if record := r.Record(child); record.Metadata["job"] != "7" || record.Lifecycle.TTL != time.Minute {
			t.Errorf("the child has %v and %+v", record.Metadata, record.Lifecycle)
		}
		if a, b := r.Machine(parent).Guest(), r.Machine(child).Guest(); a.Token == b.Token || a.MachineID == b.MachineID {
			t.Error("the child has its parent's identity")
		}

		// The fork's snapshot lasts for as long as the child could be reset to it.
		r.Check(remove(r, parent))
		r.Check(reset(r, child, host.ResetTarget{}))
		r.ExpectFile(child, "note", "shared")
		r.Check(remove(r, child))
		expectNothingLeft(r)
	})
}

func TestAForkNeitherWakesNorResumesItsParent(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		parent := r.Create(host.Spec{})
		r.WriteFile(parent, "note", "shared")
		r.Check(pause(r, parent))
		r.ExpectFile(fork(r, parent), "note", "shared")
		r.ExpectStatus(parent, core.Paused)
		r.Check(hibernate(r, parent))
		r.ExpectFile(fork(r, parent), "note", "shared")
		r.ExpectStatus(parent, core.Hibernated)
	})
}

func TestAForkFailsOnlyIfNoCopyStarts(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		parent := r.Create(host.Spec{})
		undo := r.Driver.Fail(fake.Restore, errInjected)
		_, err := r.Host.Fork(t.Context(), parent, host.Spec{Tenant: tenant}, 2, true)
		expectError(r, err, errInjected)
		expectEqual(r, "machines", len(r.Driver.Machines()), 1)
		undo()

		r.Driver.FailOnce(fake.Restore, errInjected)
		forks, err := r.Host.Fork(t.Context(), parent, host.Spec{Tenant: tenant}, 2, true)
		r.Check(err)
		expectEqual(r, "children", len(forks.Children), 1)
		expectEqual(r, "failures", len(forks.Failures), 1)
		expectEqual(r, "snapshots' folders", len(r.Folders("snapshots")), 1)
	})
}

func TestAPromotionDeletesOnlyTheSiblings(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		parent := r.Create(host.Spec{})
		forks, err := r.Host.Fork(t.Context(), parent, host.Spec{Tenant: tenant}, 2, true)
		r.Check(err)
		kept, sibling := forks.Children[0].ID, forks.Children[1].ID
		_, err = r.Host.Promote(t.Context(), tenant, kept, "", true)
		r.Check(err)
		r.ExpectStatus(sibling, core.Deleted)
		r.ExpectStatus(kept, core.Running)
		r.ExpectStatus(parent, core.Running)
		_, err = r.Host.Promote(t.Context(), tenant, kept, "", true)
		r.ExpectCode(err, core.CodeConflict)
	})
}
