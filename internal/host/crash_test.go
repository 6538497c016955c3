package host_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/machine/fake"
)

func TestATaskThatCrashesFailsAndIsNotRewound(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		r.Check(hibernate(r, id))
		r.Check(wake(r, id))
		crash(r, id)
		r.ExpectStatus(id, core.Failed)
		r.ExpectCode(wake(r, id), core.CodeSandboxEnded)
		r.Check(remove(r, id))
		expectNothingLeft(r)
	})
}

func TestALastingSandboxRecoversFromItsNewestSavePoint(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(autosaving(2 * time.Second))
		r.WriteFile(id, "note", "saved")
		r.Sleep(3 * time.Second)
		r.WriteFile(id, "note", "lost")
		crash(r, id)
		r.ExpectStatus(id, core.Running)
		r.ExpectEvents(id, core.EventCreated, core.EventCrashed, core.EventRecovered)
		expectEqual(r, "the time lost", lastEvent(r, id).Lost, time.Second)
		r.ExpectFile(id, "note", "saved")
	})
}

func TestASandboxThatKeepsCrashingComesBackOnlyWhenItIsUsed(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(autosaving(time.Hour))
		for range 4 {
			crash(r, id)
			r.ExpectStatus(id, core.Running)
		}
		crash(r, id)
		r.Restart()
		r.Sleep(16 * time.Second)
		r.ExpectStatus(id, core.Hibernated)
		r.Check(wake(r, id))
		expectEqual(r, "the last event", lastEvent(r, id).Type, core.EventRecovered)
	})
}

func TestARecoveryIsRetriedOnlyAfterATransientFailure(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		transient, lasting := r.Create(autosaving(time.Hour)), r.Create(autosaving(time.Hour))
		r.Driver.FailOnce(fake.Restore, core.Errorf(core.CodeHostBusy, "the host is busy"))
		crash(r, transient)
		r.Driver.FailOnce(fake.Restore, errInjected)
		crash(r, lasting)
		r.Sleep(15*time.Second - moment)
		r.ExpectStatus(transient, core.Hibernated)
		r.Sleep(time.Second)
		r.ExpectStatus(transient, core.Running)
		r.ExpectStatus(lasting, core.Hibernated)
	})
}

func TestAPausedSandboxThatCrashesDoesNotRunUntilItIsResumed(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(autosaving(time.Hour))
		r.Check(pause(r, id))
		crash(r, id)
		r.ExpectStatus(id, core.Hibernated)
		r.ExpectCode(wake(r, id), core.CodeConflict)

		r.Driver.FailOnce(fake.Restore, errInjected)
		expectError(r, resume(r, id), errInjected)
		expectEqual(r, "the shown status", r.Record(id).ShownStatus(), core.Paused)
		r.Check(resume(r, id))
		r.ExpectStatus(id, core.Running)
		r.ExpectEvents(id, core.EventCreated, core.EventPaused, core.EventCrashed, core.EventRecovered, core.EventResumed)
	})
}

func TestAGuestThatLostAWriteIsNeverSaved(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(autosaving(time.Second))
		r.WriteFile(id, "note", "whole")
		r.Sleep(time.Second)
		r.WriteFile(id, "note", "suspect")
		r.Machine(id).LoseWrite()
		r.ExpectCode(hibernate(r, id), core.CodeGuestFailed)
		r.ExpectFile(id, "note", "whole")
		r.ExpectEvents(id, core.EventCreated, core.EventCrashed, core.EventRecovered)
	})
}

func TestACrashDuringACaptureIsReportedAsACrash(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		id := r.Create(autosaving(time.Hour))
		r.Driver.Intercept(fake.Capture, func(_ context.Context, m *fake.Machine) error {
			m.Crash()
			return errInjected
		})
		if err := hibernate(r, id); err == nil || !strings.Contains(err.Error(), "crashed") {
			t.Errorf("the hibernation gave %v", err)
		}
		synctest.Wait()
		r.ExpectStatus(id, core.Running)
		expectEqual(r, "snapshots' folders", len(r.Folders("snapshots")), 0)
	})
}
