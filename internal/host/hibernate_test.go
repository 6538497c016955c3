package host_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host"
	"cubby/internal/host/capacity"
	"cubby/internal/host/hosttest"
	"cubby/internal/machine"
	"cubby/internal/machine/fake"
)

func TestAnIdleSandboxHibernatesAndWakesAtItsNextUse(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		id := r.Create(withLifecycle(core.Lifecycle{HibernateAfter: 2 * time.Second, TTL: 3 * time.Second}))
		r.Sleep(time.Second)
		r.WriteFile(id, "note", "kept")
		oldToken := r.Record(id).AgentToken
		r.Sleep(2*time.Second - moment)
		r.ExpectStatus(id, core.Running)
		r.Sleep(moment)
		r.ExpectStatus(id, core.Hibernated)
		expectEqual(r, "supervisors", r.Host.Sandboxes.Count(), 0)
		expectEqual(r, "claims", r.Ledger.Totals().Machines, 0)

		r.Sleep(11 * time.Second) // past the TTL, and past a search for overdue sandboxes
		r.ExpectFile(id, "note", "kept")
		r.ExpectEvents(id, core.EventCreated, core.EventHibernated, core.EventWoken)
		guest := r.Machine(id).Guest()
		if guest.Token == oldToken || !slices.Equal(guest.Occasions, []string{"create", "wake"}) {
			t.Errorf("the woken guest is %+v", guest.Memory)
		}
	})
}

func TestAHibernationWaitsBrieflyForCallsAndThenCutsThem(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		short := inBackground(func() error { return runCommand(r, id, "sleep 1") })
		long := inBackground(func() error { return runCommand(r, id, "sleep 100") })
		r.Check(hibernate(r, id))
		r.Check(<-short)
		r.ExpectCode(<-long, core.CodeConflict)
		r.ExpectStatus(id, core.Hibernated)
	})
}

func TestACallDuringAHibernationWaitsAndWakesTheSandbox(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		release := r.Driver.Hold(fake.Capture)
		hibernation := inBackground(func() error { return hibernate(r, id) })
		command := inBackground(func() error { return runCommand(r, id, "true") })
		expectWaiting(r, command)
		release()
		r.Check(<-hibernation)
		r.Check(<-command)
		r.ExpectEvents(id, core.EventCreated, core.EventHibernated, core.EventWoken)
	})
}

func TestAnIdleHibernationThatFailsIsReportedAndRetried(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(withLifecycle(core.Lifecycle{HibernateAfter: time.Second, TTL: 2 * time.Second}))
		r.Driver.FailOnce(fake.Capture, errInjected)
		r.Sleep(30 * time.Second)
		r.ExpectStatus(id, core.Running)
		expectEqual(r, "snapshots' folders", len(r.Folders("snapshots")), 0)
		r.Sleep(3 * time.Second)
		r.ExpectEvents(id, core.EventCreated, core.EventSaveFailed, core.EventHibernated)
	})
}

func TestCallersShareOneWakeAndItsFailure(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		r.Check(hibernate(r, id))
		wakeTogether := func() (first, second error) {
			restores, release := r.Driver.Count(fake.Restore), r.Driver.Hold(fake.Restore)
			a := inBackground(func() error { return wake(r, id) })
			b := inBackground(func() error { return wake(r, id) })
			r.Sleep(moment)
			release()
			first, second = <-a, <-b
			expectEqual(r, "restores", r.Driver.Count(fake.Restore)-restores, 1)
			return first, second
		}
		r.Driver.FailOnce(fake.Call(wire.OpRefresh), errInjected)
		first, second := wakeTogether()
		r.ExpectCode(first, core.CodeGuestFailed)
		r.ExpectCode(second, core.CodeGuestFailed)
		r.ExpectStatus(id, core.Hibernated)

		r.Check(errors.Join(wakeTogether()))
		// The failed wake does not make this one a recovery.
		r.ExpectEvents(id, core.EventCreated, core.EventHibernated, core.EventWoken)
	})
}

func TestAWakeFallsBackFromADamagedSavePoint(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		for _, text := range []string{"older", "newer"} {
			r.WriteFile(id, "note", text)
			r.Sleep(moment)
			r.Check(hibernate(r, id))
		}
		damage(r, savePoints(r, id)[1])
		r.ExpectFile(id, "note", "older")
		r.ExpectEvents(id, core.EventCreated, core.EventHibernated, core.EventWoken, core.EventHibernated,
			core.EventDamaged, core.EventRecovered)
		expectEqual(r, "save points", len(savePoints(r, id)), 1)
	})
}

func TestASandboxWithNoWholeSavePointStaysAsleepUntilItIsReset(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		r.Check(hibernate(r, id))
		damage(r, savePoints(r, id)[0])
		r.ExpectCode(wake(r, id), core.CodeSnapshotDamaged)
		r.ExpectStatus(id, core.Hibernated)
		r.Check(reset(r, id, host.ResetTarget{}))
		r.ExpectStatus(id, core.Running)
	})
}

func TestAWakeOnAnotherProcessorBootsFromTheDisk(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		id := r.Create(host.Spec{Env: map[string]string{"COLOUR": "red"}})
		r.WriteFile(id, "note", "kept")
		login := webstate.State{Cookies: []webstate.Cookie{{Name: "session", Value: "1", Domain: "shop.example", Path: "/"}}}
		r.Machine(id).Edit(func(guest *fake.Guest) { guest.Login = login })
		r.Check(hibernate(r, id))
		r.Driver.ChangeInfo(func(info *machine.Info) { info.CPU = "another processor" })

		r.ExpectFile(id, "note", "kept")
		guest := r.Machine(id).Guest()
		if !r.Record(id).Cold || !guest.Login.Equal(login) || guest.Env["COLOUR"] != "red" || !slices.Equal(guest.Occasions, []string{"boot"}) {
			t.Errorf("cold: %v; the guest is %+v", r.Record(id).Cold, guest.Memory)
		}
	})
}

func TestAFailedRestoreBootsOnlyAfterAnUpgrade(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		r.Check(hibernate(r, id))
		r.Driver.Fail(fake.Restore, errInjected)
		expectError(r, wake(r, id), errInjected)
		r.Driver.ChangeInfo(func(info *machine.Info) { info.VMM = "2.0" })
		r.Check(wake(r, id))
		expectEqual(r, "cold", r.Record(id).Cold, true)
	})
}

func TestAutosaveKeepsOnlyTheNewestSavePoints(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(autosaving(time.Second))
		r.Sleep((core.NewestSavePoints + 2) * time.Second)
		r.ExpectStatus(id, core.Running)
		expectEqual(r, "captures", r.Driver.Count(fake.Capture), core.NewestSavePoints+2)
		expectEqual(r, "save points", len(savePoints(r, id)), core.NewestSavePoints)
		expectEqual(r, "snapshots' folders", len(r.Folders("snapshots")), core.NewestSavePoints)
		r.Check(remove(r, id))
		expectNothingLeft(r)
	})
}

func TestAFullDiskFailsAutosavesWithOneEvent(t *testing.T) {
	runWith(t, hosttest.Options{Limits: capacity.Limits{DiskReserve: 100 * mib}}, func(_ *testing.T, r *rig) {
		id := r.Create(autosaving(time.Second))
		r.SetFree(machine.Usage{Disk: 100 * mib})
		r.Sleep(3 * time.Second)
		r.ExpectStatus(id, core.Running)
		r.ExpectEvents(id, core.EventCreated, core.EventSaveFailed)
		r.ExpectCode(hibernate(r, id), core.CodeHostDiskFull)

		r.SetFree(machine.Usage{Disk: 1000 * mib})
		r.Sleep(time.Second)
		expectEqual(r, "save points", len(savePoints(r, id)), 1)
	})
}
