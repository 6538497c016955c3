package host_test

import (
	"context"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host"
	"cubby/internal/host/hosttest"
	"cubby/internal/host/snapshots"
	"cubby/internal/machine"
	"cubby/internal/machine/fake"
)

func TestEachSandboxHasItsOwnIdentityAndADeleteLeavesNothing(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		first, second := r.Create(host.Spec{Env: map[string]string{"COLOUR": "red"}}), r.Create(host.Spec{})
		r.ExpectStatus(first, core.Running)
		a, b := r.Machine(first).Guest(), r.Machine(second).Guest()
		if a.Token == b.Token || a.MachineID == b.MachineID || a.Token != r.Record(first).AgentToken {
			t.Errorf("the guests' identities are %+v and %+v", a.Memory, b.Memory)
		}
		if a.Env["COLOUR"] != "red" || b.Env["COLOUR"] != "" || a.Env["CUBBY_SANDBOX_ID"] != first {
			t.Errorf("the guests' variables are %v and %v", a.Env, b.Env)
		}

		r.Check(remove(r, first))
		r.Check(remove(r, second))
		expectNothingLeft(r)
		r.ExpectEvents(first, core.EventCreated, core.EventDeleted)
		r.ExpectCode(remove(r, first), core.CodeNotFound)
		r.ExpectCode(wake(r, first), core.CodeNotFound)
	})
}

func TestAnotherTenantCannotReachASandbox(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		id, ctx := r.Create(host.Spec{}), t.Context()
		r.ExpectCode(r.Host.Sandboxes.Wake(ctx, "other", id), core.CodeNotFound)
		r.ExpectCode(r.Host.Sandboxes.Pause(ctx, "other", id), core.CodeNotFound)
		r.ExpectCode(r.Host.Delete(ctx, "other", id), core.CodeNotFound)
		r.ExpectStatus(id, core.Running)
	})
}

func TestACreateThatFailsLeavesNothing(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.Driver.FailOnce(fake.Restore, errInjected)
		expectError(r, tryCreate(r.T.Context(), r, host.Spec{}), errInjected)
		expectNothingLeft(r)

		r.Driver.FailOnce(fake.Call(wire.OpRefresh), errInjected)
		r.ExpectCode(tryCreate(r.T.Context(), r, host.Spec{}), core.CodeGuestFailed)
		expectNothingLeft(r)
	})
}

func TestACreateWhoseCallerLeavesLeavesNothing(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.Driver.Hold(fake.Call(wire.OpRefresh))
		ctx, leave := context.WithCancel(t.Context())
		created := inBackground(func() error { return tryCreate(ctx, r, host.Spec{}) })
		expectEqual(r, "machines during the create", len(r.Driver.Machines()), 1)
		leave()
		expectError(r, <-created, context.Canceled)
		expectNothingLeft(r)
	})
}

func TestACreateRefusesWeakerIsolationThanRequired(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.Driver.ChangeInfo(func(info *machine.Info) { info.Isolation, info.Fingerprint = core.Emulated, "emulated" })
		r.ExpectCode(tryCreate(t.Context(), r, host.Spec{RequireIsolation: core.KVM}), core.CodeIsolationUnavailable)
		expectNothingLeft(r)
	})
}

func TestAServerThatRequiresReasonsKeepsNothingWithoutOne(t *testing.T) {
	options := hosttest.Options{Configure: func(config *host.Config) { config.RequireReasons = true }}
	runWith(t, options, func(t *testing.T, r *rig) {
		ctx, id := t.Context(), r.Create(host.Spec{})
		r.ExpectCode(tryCreate(ctx, r, autosaving(time.Minute)), core.CodeReasonRequired)
		r.ExpectCode(hibernate(r, id), core.CodeReasonRequired)
		r.ExpectCode(r.Host.Volumes.Create(ctx, tenant, "data", 0, " "), core.CodeReasonRequired)
		_, err := r.Host.Sandboxes.TakeSnapshot(ctx, tenant, id, snapshots.Retention{})
		r.ExpectCode(err, core.CodeReasonRequired)

		r.Check(r.Host.Sandboxes.Hibernate(ctx, tenant, id, "it has a cart"))
		persisted, err := r.Host.Persisted(ctx, tenant)
		r.Check(err)
		if len(persisted) != 1 || persisted[0].Name != id || persisted[0].Reason != "it has a cart" {
			t.Errorf("what persists is %+v", persisted)
		}
	})
}

func TestADeleteCutsACallShortAndNeedsNoAnswerFromTheGuest(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		command := inBackground(func() error { return runCommand(r, id, "sleep 100") })
		r.Machine(id).SetHung(true)
		hibernation := inBackground(func() error { return hibernate(r, id) })
		r.Sleep(3 * time.Second)
		begun := time.Now()
		r.Check(remove(r, id))
		expectEqual(r, "the delete's duration", time.Since(begun), 0)
		r.ExpectCode(<-command, core.CodeSandboxEnded)
		r.ExpectCode(<-hibernation, core.CodeSandboxEnded)
		expectNothingLeft(r)
	})
}

func TestARemovalThatFailsIsRetried(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		id := r.Create(host.Spec{})
		undo := r.Driver.Fail(fake.Destroy, errInjected)
		r.ExpectCode(remove(r, id), core.CodeNotReady)
		r.Sleep(time.Second)
		expectEqual(r, "status", r.Record(id).Status, core.Stopping)
		r.ExpectCode(wake(r, id), core.CodeSandboxEnded)
		undo()
		r.Sleep(5 * time.Second)
		expectNothingLeft(r)
		r.ExpectEvents(id, core.EventCreated, core.EventDeleted)
	})
}
