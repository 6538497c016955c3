package host_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host"
	"cubby/internal/machine"
	"cubby/internal/machine/fake"
)

func TestANewServerAdoptsMachinesAsTheyWere(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		running, paused, asleep := r.Create(host.Spec{}), r.Create(host.Spec{}), r.Create(host.Spec{})
		r.Check(pause(r, paused))
		r.Check(hibernate(r, asleep))
		before := r.Machine(running)
		r.Stop()
		expectEqual(r, "paused while no server runs", before.Paused(), true)

		r.Start()
		synctest.Wait()
		r.ExpectStatus(running, core.Running)
		r.ExpectStatus(paused, core.Paused)
		r.ExpectStatus(asleep, core.Hibernated)
		expectEqual(r, "the machine", r.Machine(running), before)
		expectEqual(r, "claims", r.Ledger.Totals().Machines, 2)
		r.ExpectEvents(running, core.EventCreated, core.EventAdopted)
		r.Check(resume(r, paused))
		r.Check(runCommand(r, paused, "true"))
	})
}

func TestAStopInGoodOrderLosesNothingEvenIfTheHostRestarts(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(withLifecycle(core.Lifecycle{MaxLifetime: 3 * time.Second}))
		r.WriteFile(id, "note", "kept")
		r.Sleep(time.Second)
		r.Stop()
		r.Driver.PowerOff()
		r.Sleep(time.Hour)
		r.Start()
		r.Sleep(2*time.Second - moment)
		r.ExpectEvents(id, core.EventCreated, core.EventWoken)
		r.ExpectFile(id, "note", "kept")
		r.Sleep(moment)
		r.ExpectStatus(id, core.Deleted)
	})
}

func TestAKilledServersMachinesAreAdoptedWithAllTheirState(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		r.WriteFile(id, "note", "unsaved")
		// The kill comes while the guest is halted for a capture.
		r.Driver.Hold(fake.Capture)
		hibernation := inBackground(func() error { return hibernate(r, id) })
		r.Kill()
		expectCutShort(r, <-hibernation)
		expectEqual(r, "paused while no server runs", r.Machine(id).Paused(), true)
		r.Start()
		r.ExpectFile(id, "note", "unsaved")
		r.ExpectStatus(id, core.Running)
	})
}

func TestAfterAPowerCutOnlyLastingSandboxesComeBack(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		task, lasting := r.Create(host.Spec{}), r.Create(autosaving(time.Second))
		r.WriteFile(lasting, "note", "saved")
		r.Sleep(time.Second)
		r.WriteFile(lasting, "note", "lost")
		r.Kill()
		r.Driver.PowerOff()
		r.Start()
		synctest.Wait()
		r.ExpectStatus(task, core.Failed)
		r.ExpectStatus(lasting, core.Running)
		r.ExpectEvents(lasting, core.EventCreated, core.EventCrashed, core.EventRecovered)
		r.ExpectFile(lasting, "note", "saved")
	})
}

func TestANewServerRemovesHalfMadeSandboxesAndFilesWithNoRecord(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		release := r.Driver.Hold(fake.Call(wire.OpRefresh))
		created := inBackground(func() error { return tryCreate(t.Context(), r, host.Spec{}) })
		r.Kill()
		expectCutShort(r, <-created)
		release()
		expectEqual(r, "machines while no server runs", len(r.Driver.Machines()), 1)
		for _, stray := range []string{"machines/sb-stray", "snapshots/snap-stray", "volumes/vol-stray"} {
			r.Check(os.MkdirAll(filepath.Join(r.DataDir, stray), 0o700))
		}
		r.Start()
		expectNothingLeft(r)
		expectEqual(r, "volumes' folders", len(r.Folders("volumes")), 0)
	})
}

func TestAWakeThatAKillCutsShortCountsAsARecovery(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		r.Check(hibernate(r, id))
		r.Driver.Intercept(fake.Call(wire.OpRefresh), func(context.Context, *fake.Machine) error {
			time.Sleep(time.Second)
			return nil
		})
		woken := inBackground(func() error { return wake(r, id) })
		r.Kill()
		expectCutShort(r, <-woken)
		r.Start()
		r.Sleep(2 * time.Second)
		r.ExpectEvents(id, core.EventCreated, core.EventHibernated, core.EventRecovered)
	})
}

func TestAHungGuestDoesNotHoldUpTheServersStart(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		r.Stop()
		r.Machine(id).SetHung(true)
		begun := time.Now()
		r.Start()
		expectEqual(r, "the start's duration", time.Since(begun), 0)
		r.Check(remove(r, id))
		expectNothingLeft(r)
	})
}

func TestANewServerDoesNotAdoptAMachineBelowItsMinimumIsolation(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.Driver.ChangeInfo(func(info *machine.Info) { info.Isolation, info.Fingerprint = core.Emulated, "emulated" })
		id := r.Create(host.Spec{})
		r.Kill()
		r.Options.Configure = func(config *host.Config) { config.MinIsolation = core.KVM }
		r.Start()
		r.ExpectStatus(id, core.Failed)
	})
}

// expectCutShort checks the result of a call that was in progress when the server was killed.
func expectCutShort(r *rig, err error) {
	r.T.Helper()
	expectEqual(r, "whether the call failed", err != nil, true)
}
