package host_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host"
	"cubby/internal/host/hosttest"
	"cubby/internal/host/snapshots"
	"cubby/internal/machine/agentclient"
)

const (
	tenant = hosttest.Tenant
	mib    = 1 << 20
	// moment is too short for any of the host's timers to matter.
	moment = time.Millisecond
)

var errInjected = errors.New("an injected failure")

type rig = hosttest.Rig

// run runs a test on a server with no limits, no pool and no profiles.
func run(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Helper()
	runWith(t, hosttest.Options{}, test)
}

func runWith(t *testing.T, options hosttest.Options, test func(t *testing.T, r *rig)) {
	t.Helper()
	t.Parallel()
	hosttest.Run(t, options, test)
}

func withLifecycle(lifecycle core.Lifecycle) host.Spec { return host.Spec{Lifecycle: lifecycle} }

func autosaving(interval time.Duration) host.Spec {
	return withLifecycle(core.Lifecycle{Persistent: true, Autosave: interval})
}

// inBackground starts a call, and returns when the call has ended or is blocked.
func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	synctest.Wait()
	return result
}

func expectWaiting(r *rig, result <-chan error) {
	r.T.Helper()
	synctest.Wait()
	if len(result) > 0 {
		r.T.Fatalf("the call did not wait, and gave %v", <-result)
	}
}

func expectError(r *rig, err, want error) {
	r.T.Helper()
	if !errors.Is(err, want) {
		r.T.Fatalf("got the error %v, want %v", err, want)
	}
}

func expectEqual[T comparable](r *rig, what string, got, want T) {
	r.T.Helper()
	if got != want {
		r.T.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// expectNothingLeft checks that no sandbox has a listed record, a machine, a supervisor, a snapshot or a claim on room.
func expectNothingLeft(r *rig) {
	r.T.Helper()
	synctest.Wait()
	listed, err := r.Store.Sandboxes.List(r.T.Context(), tenant)
	r.Check(err)
	expectEqual(r, "sandboxes", len(listed), 0)
	expectEqual(r, "machines", len(r.Driver.Machines()), 0)
	expectEqual(r, "machines' folders", len(r.Folders("machines")), 0)
	expectEqual(r, "snapshots' folders", len(r.Folders("snapshots")), 0)
	expectEqual(r, "supervisors", r.Host.Sandboxes.Count(), 0)
	expectEqual(r, "claims", r.Ledger.Totals().Machines, 0)
}

func tryCreate(ctx context.Context, r *rig, spec host.Spec) error {
	spec.Tenant = tenant
	_, err := r.Host.Create(ctx, spec)
	return err
}

func remove(r *rig, id string) error { return r.Host.Delete(r.T.Context(), tenant, id) }
func pause(r *rig, id string) error  { return r.Host.Sandboxes.Pause(r.T.Context(), tenant, id) }
func resume(r *rig, id string) error { return r.Host.Sandboxes.Resume(r.T.Context(), tenant, id) }
func wake(r *rig, id string) error   { return r.Host.Sandboxes.Wake(r.T.Context(), tenant, id) }
func hibernate(r *rig, id string) error {
	return r.Host.Sandboxes.Hibernate(r.T.Context(), tenant, id, "")
}

func reset(r *rig, id string, target host.ResetTarget) error {
	return r.Host.Reset(r.T.Context(), tenant, id, target)
}

func takeSnapshot(r *rig, id, name string) core.Snapshot {
	r.T.Helper()
	taken, err := r.Host.Sandboxes.TakeSnapshot(r.T.Context(), tenant, id, snapshots.Retention{Name: name})
	r.Check(err)
	return taken
}

func fork(r *rig, id string) string {
	r.T.Helper()
	forks, err := r.Host.Fork(r.T.Context(), id, host.Spec{Tenant: tenant}, 1, false)
	r.Check(err)
	return forks.Children[0].ID
}

// crash kills a sandbox's machine, and returns when the server has dealt with that.
func crash(r *rig, id string) {
	r.T.Helper()
	r.Machine(id).Crash()
	synctest.Wait()
}

func savePoints(r *rig, id string) []core.Snapshot {
	r.T.Helper()
	points, err := r.Store.Snapshots.SavePoints(r.T.Context(), id)
	r.Check(err)
	return points
}

func lastEvent(r *rig, id string) core.Event {
	r.T.Helper()
	events := r.Events(id)
	return events[len(events)-1]
}

func setQuota(r *rig, quota core.Quota) {
	r.T.Helper()
	r.Check(r.Store.Tenants.Put(r.T.Context(), core.Tenant{Name: tenant, Quota: quota}))
}

// runCommand runs a command to its end, as the API does.
func runCommand(r *rig, id, cmd string) error { return runCommandUntil(r.T.Context(), r, id, cmd) }

func runCommandUntil(ctx context.Context, r *rig, id, cmd string) error {
	session, err := r.Host.Sandboxes.Use(ctx, tenant, id)
	if err != nil {
		return err
	}
	defer session.Close()
	_, err = session.Agent.Run(session.Context, agentclient.NewCommandID(), wire.Start{Cmd: cmd, Timeout: time.Hour}, nil)
	return session.Explain(err)
}

// startCommand leaves a command running in the background.
func startCommand(r *rig, id, cmd string) {
	r.T.Helper()
	session := r.Use(id)
	defer session.Close()
	_, err := session.Agent.Start(session.Context, agentclient.NewCommandID(), wire.Start{Cmd: cmd}, nil)
	r.Check(err)
	session.LeaveRunning()
}

// damage truncates the layer that a snapshot has added.
func damage(r *rig, snapshot core.Snapshot) {
	r.T.Helper()
	ownLayer := snapshot.Layers[len(snapshot.Layers)-1]
	r.Check(os.Truncate(filepath.Join(r.DataDir, "snapshots", snapshot.ID, ownLayer.Name), 10))
}
