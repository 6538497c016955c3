package host_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/supervisor"
	"cubby/internal/machine/fake"
)

func TestAPausedSandboxRefusesCallsAndOutlivesItsTTL(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(withLifecycle(core.Lifecycle{TTL: 2 * time.Second}))
		r.ExpectCode(resume(r, id), core.CodeConflict)
		r.Check(pause(r, id))
		r.ExpectCode(pause(r, id), core.CodeConflict)
		r.ExpectCode(wake(r, id), core.CodeConflict)
		r.Sleep(5 * time.Second)
		r.ExpectStatus(id, core.Paused)

		r.Check(resume(r, id))
		r.Sleep(2*time.Second - moment)
		r.ExpectStatus(id, core.Running)
		r.Sleep(200 * time.Millisecond)
		r.ExpectEvents(id, core.EventCreated, core.EventPaused, core.EventResumed, core.EventExpired)
	})
}

func TestACallInProgressOutlastsALongPause(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		command := inBackground(func() error { return runCommand(r, id, "sleep 1") })
		r.Check(pause(r, id))
		r.Sleep(35 * time.Second)
		expectWaiting(r, command)
		r.Check(resume(r, id))
		r.Check(<-command)
	})
}

func TestAPauseThatFailsLeavesTheSandboxRunning(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		r.Driver.FailOnce(fake.Pause, errInjected)
		expectError(r, pause(r, id), errInjected)
		r.ExpectStatus(id, core.Running)
		r.Check(runCommand(r, id, "true"))
	})
}

func TestAGuestThatDidNotResumeIsAskedAgain(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		startCommand(r, id, "sleep 100") // the retry must not wait to ask the halted guest about this command
		r.Check(pause(r, id))
		r.Driver.FailOnce(fake.Resume, errInjected)
		expectError(r, resume(r, id), errInjected)
		r.Sleep(5 * time.Second)
		r.ExpectStatus(id, core.Running)
	})
}

func TestAGuestThatDidNotResumeCanStillBeSaved(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		r.Check(pause(r, id))
		r.Driver.FailOnce(fake.Resume, errInjected)
		expectError(r, resume(r, id), errInjected)
		hibernation := inBackground(func() error { return hibernate(r, id) })
		r.ExpectStatus(id, core.Hibernated)
		r.Check(<-hibernation)
	})
}

func TestTheTTLCountsFromTheEndOfTheLastUse(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		id := r.Create(withLifecycle(core.Lifecycle{TTL: 2 * time.Second}))
		r.Check(runCommand(r, id, "sleep 5"))
		r.Sleep(time.Second)
		observer, err := r.Host.Sandboxes.Inspect(t.Context(), tenant, id)
		r.Check(err)
		defer observer.Close()
		r.Sleep(time.Second - moment)
		r.ExpectStatus(id, core.Running)
		r.Sleep(moment)
		r.ExpectEvents(id, core.EventCreated, core.EventExpired)
		r.ExpectCode(context.Cause(observer.Context), core.CodeSandboxEnded)
		expectNothingLeft(r)
	})
}

func TestABackgroundCommandCountsAsUseWhileItRuns(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(withLifecycle(core.Lifecycle{TTL: 2 * time.Second}))
		startCommand(r, id, "sleep 5")
		r.Sleep(7*time.Second - moment)
		r.ExpectStatus(id, core.Running)
		r.Sleep(moment)
		r.ExpectStatus(id, core.Deleted)
	})
}

func TestTheLifetimeEndsABusySandboxAndDoesNotCountSleep(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(withLifecycle(core.Lifecycle{MaxLifetime: 3 * time.Second}))
		r.Sleep(time.Second)
		r.Check(hibernate(r, id))
		r.Sleep(5 * time.Second)
		woken := time.Now()
		r.ExpectCode(runCommand(r, id, "sleep 100"), core.CodeSandboxEnded)
		expectEqual(r, "the time from the wake to the end", time.Since(woken), 2*time.Second)
	})
}

func TestAChangedLifecycleAppliesAtOnce(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		id := r.Create(withLifecycle(core.Lifecycle{Persistent: true}))
		r.Sleep(3 * time.Second)
		_, err := r.Host.Sandboxes.ChangeLifecycle(t.Context(), tenant, id, func(lifecycle *core.Lifecycle) {
			*lifecycle = core.Lifecycle{TTL: time.Second}
		})
		r.Check(err)
		r.Sleep(time.Second - moment)
		r.ExpectStatus(id, core.Running)
		r.Sleep(moment)
		r.ExpectStatus(id, core.Deleted)
	})
}

func TestFollowSeesEachMachineAndWakesNothing(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		id := r.Create(withLifecycle(core.Lifecycle{HibernateAfter: time.Second}))
		var machines atomic.Int32
		following := inBackground(func() error {
			return r.Host.Sandboxes.Follow(t.Context(), tenant, id, func(core.Sandbox) {}, func(*supervisor.Session) { machines.Add(1) })
		})
		r.Sleep(3 * time.Second)
		r.ExpectStatus(id, core.Hibernated)
		r.Check(wake(r, id))
		r.Sleep(500 * time.Millisecond)
		expectEqual(r, "machines seen", machines.Load(), 2)
		r.Check(remove(r, id))
		r.ExpectCode(<-following, core.CodeNotFound)
	})
}
