package host_test

import (
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/machine/fake"
)

func TestAResetDropsTheStateSoThatNoCrashBringsItBack(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		spec := autosaving(time.Second)
		spec.Env = map[string]string{"COLOUR": "red"}
		id := r.Create(spec)
		r.WriteFile(id, "note", "unwanted")
		r.Sleep(time.Second)
		command := inBackground(func() error { return runCommand(r, id, "sleep 100") })
		r.Check(reset(r, id, host.ResetTarget{}))
		r.ExpectCode(<-command, core.CodeConflict)
		r.ExpectFile(id, "note", "")
		expectEqual(r, "the variable", r.Machine(id).Guest().Env["COLOUR"], "red")
		expectEqual(r, "snapshots' folders", len(r.Folders("snapshots")), 0)
		crash(r, id)
		r.ExpectFile(id, "note", "")
	})
}

func TestAResetToASnapshotKeepsTheOrigin(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		r.WriteFile(id, "note", "good")
		takeSnapshot(r, id, "good")
		r.WriteFile(id, "note", "bad")
		r.Check(pause(r, id))
		r.Check(reset(r, id, host.ResetTarget{Snapshot: "good"}))
		r.ExpectFile(id, "note", "good")
		r.Check(reset(r, id, host.ResetTarget{}))
		r.ExpectFile(id, "note", "")
	})
}

func TestAResetBeforeAHostFindsTheLastSavePointWithoutContact(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(autosaving(time.Second))
		r.WriteFile(id, "note", "before")
		r.Sleep(time.Second)
		r.Machine(id).Edit(func(guest *fake.Guest) { guest.Contacts = []string{"bad.example"} })
		r.WriteFile(id, "note", "after")
		r.Sleep((core.NewestSavePoints + 1) * time.Second)
		r.Check(reset(r, id, host.ResetTarget{BeforeHost: "bad.example"}))
		r.ExpectFile(id, "note", "before")
		expectEqual(r, "save points", len(savePoints(r, id)), 1)
	})
}

func TestARefusedResetChangesNothing(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		damage(r, takeSnapshot(r, id, "damaged"))
		r.WriteFile(id, "note", "kept")
		r.ExpectCode(reset(r, id, host.ResetTarget{Snapshot: "damaged"}), core.CodeSnapshotDamaged)
		r.ExpectCode(reset(r, id, host.ResetTarget{Snapshot: "missing"}), core.CodeSnapshotNotFound)
		r.ExpectCode(reset(r, id, host.ResetTarget{Template: "missing"}), core.CodeTemplateNotFound)
		r.ExpectCode(reset(r, id, host.ResetTarget{Snapshot: "a", Template: "b"}), core.CodeInvalid)
		r.ExpectFile(id, "note", "kept")
	})
}

func TestAResetWhoseStartFailsStillDropsTheOldState(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		r.WriteFile(id, "note", "unwanted")
		r.Driver.FailOnce(fake.Restore, errInjected)
		expectError(r, reset(r, id, host.ResetTarget{}), errInjected)
		r.ExpectStatus(id, core.Hibernated)
		r.ExpectFile(id, "note", "")
	})
}
