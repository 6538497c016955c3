package host_test

import (
	"slices"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/capacity"
	"cubby/internal/host/hosttest"
	"cubby/internal/machine"
	"cubby/internal/machine/fake"
)

// refillTime is long enough for the pool to notice a change, and to replace a machine.
const refillTime = 3 * time.Second

// runWithPool runs a test once the pool has its one machine of the browser template.
func runWithPool(t *testing.T, limits capacity.Limits, test func(t *testing.T, r *rig, pooled *fake.Machine)) {
	t.Helper()
	configure := func(config *host.Config) { config.PoolEach, config.PoolTotal = 1, 1 }
	runWith(t, hosttest.Options{Limits: limits, Configure: configure}, func(t *testing.T, r *rig) {
		r.Host.Pool.KeepReady(core.BrowserTemplate)
		r.Sleep(time.Second)
		expectEqual(r, "ready machines", r.Host.Pool.Ready(), 1)
		test(t, r, r.Driver.Machines()[0])
	})
}

func TestACreateTakesThePooledMachineAndThePoolRefills(t *testing.T) {
	runWithPool(t, capacity.Limits{}, func(t *testing.T, r *rig, pooled *fake.Machine) {
		expectEqual(r, "paused in the pool", pooled.Paused(), true)
		tokenInPool := pooled.Guest().Token
		id := r.Create(host.Spec{Env: map[string]string{"COLOUR": "red"}})
		expectEqual(r, "the machine", r.Machine(id), pooled)
		r.ExpectStatus(id, core.Running)
		guest := pooled.Guest()
		if guest.Env["COLOUR"] != "red" || guest.Token == tokenInPool || len(guest.Commands) > 0 || !slices.Equal(guest.Occasions, []string{"create"}) {
			t.Errorf("the guest is %+v", guest.Memory)
		}
		expectEqual(r, "the first is pooled", r.Record(id).Pooled, true)
		expectEqual(r, "the second is pooled", r.Record(r.Create(host.Spec{})).Pooled, false)
		r.Sleep(refillTime)
		expectEqual(r, "ready machines", r.Host.Pool.Ready(), 1)
	})
}

func TestACreateRestoresAMachineIfThePooledOneDoesNotResume(t *testing.T) {
	runWithPool(t, capacity.Limits{}, func(_ *testing.T, r *rig, _ *fake.Machine) {
		r.Driver.FailOnce(fake.Resume, errInjected)
		id := r.Create(host.Spec{})
		r.ExpectStatus(id, core.Running)
		expectEqual(r, "pooled", r.Record(id).Pooled, false)
		expectEqual(r, "machines", len(r.Driver.Machines()), 1)
	})
}

func TestThePoolReplacesAMachineThatCrashesOrIsOutdated(t *testing.T) {
	runWithPool(t, capacity.Limits{}, func(t *testing.T, r *rig, pooled *fake.Machine) {
		expectReplaced := func() {
			t.Helper()
			r.Sleep(refillTime)
			machines := r.Driver.Machines()
			if len(machines) != 1 || machines[0] == pooled || r.Host.Pool.Ready() != 1 {
				t.Fatalf("there are %d machines, and %d are ready", len(machines), r.Host.Pool.Ready())
			}
			pooled = machines[0]
		}
		pooled.Crash()
		expectReplaced()
		r.Driver.ChangeInfo(func(info *machine.Info) { info.Fingerprint = "upgraded" })
		_, err := r.Host.TemplateGeneration(t.Context(), tenant, core.BrowserTemplate)
		r.Check(err)
		expectReplaced()
	})
}

func TestThePoolGivesUpItsRoomBeforeAnySandboxDoes(t *testing.T) {
	runWithPool(t, capacity.Limits{MemoryBudget: 520 * mib}, func(_ *testing.T, r *rig, _ *fake.Machine) {
		createVolume(r, "data")
		id := r.Create(withVolume("data")) // a sandbox with a volume gets no pooled machine
		r.Sleep(refillTime)
		r.ExpectStatus(id, core.Running)
		expectEqual(r, "machines", len(r.Driver.Machines()), 1)
	})
}

func TestNoPooledMachineOutlivesItsServer(t *testing.T) {
	runWithPool(t, capacity.Limits{}, func(_ *testing.T, r *rig, _ *fake.Machine) {
		r.Kill()
		expectEqual(r, "machines after a kill", len(r.Driver.Machines()), 1)
		r.Start()
		expectNothingLeft(r)

		r.Host.Pool.KeepReady(core.BrowserTemplate)
		r.Sleep(time.Second)
		expectEqual(r, "ready machines", r.Host.Pool.Ready(), 1)
		r.Stop()
		expectEqual(r, "machines after a stop", len(r.Driver.Machines()), 0)
	})
}
