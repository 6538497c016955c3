package e2e

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
)

// deleteAtEnd makes a sandbox that the test did not create end with the test.
func deleteAtEnd(t *testing.T, c *client.Client, sandbox client.Sandbox) box {
	t.Cleanup(func() {
		if err := c.DeleteSandbox(context.Background(), sandbox.ID); err != nil && client.ErrorCode(err) != client.CodeNotFound {
			t.Error(err)
		}
	})
	return box{sandbox, t, c}
}

func (b box) get() client.Sandbox {
	b.t.Helper()
	return must(b.c.GetSandbox(b.t.Context(), b.ID))(b.t)
}

func (b box) delete() {
	b.t.Helper()
	check(b.t, b.c.DeleteSandbox(b.t.Context(), b.ID))
}

func (b box) fork(request client.ForkRequest) box {
	b.t.Helper()
	return deleteAtEnd(b.t, b.c, must(b.c.Fork(b.t.Context(), b.ID, request))(b.t).Sandbox)
}

func (b box) hibernate() {
	b.t.Helper()
	wantEqual(b.t, "status", must(b.c.Hibernate(b.t.Context(), b.ID, client.HibernateRequest{}))(b.t).Status, "hibernated")
}

func (b box) reset(request client.ResetRequest) client.Sandbox {
	b.t.Helper()
	return must(b.c.Reset(b.t.Context(), b.ID, request))(b.t)
}

// snapshot takes a snapshot that is deleted when the test ends.
func (b box) snapshot(name string) client.Snapshot {
	b.t.Helper()
	taken := must(b.c.CreateSnapshot(b.t.Context(), b.ID, client.SnapshotRequest{Name: name}))(b.t)
	b.t.Cleanup(func() {
		if err := b.c.DeleteSnapshot(context.Background(), taken.ID); err != nil && client.ErrorCode(err) != client.CodeSnapshotNotFound {
			b.t.Error(err)
		}
	})
	return taken
}

func (b box) savePoints() []client.Snapshot {
	b.t.Helper()
	all := must(b.c.ListSnapshots(b.t.Context(), client.SnapshotFilter{SandboxID: b.ID}))(b.t)
	return slices.DeleteFunc(all, func(s client.Snapshot) bool { return s.Kind != "save_point" })
}

func (b box) setAutosave(seconds int) {
	b.t.Helper()
	must(b.c.ChangeLifecycle(b.t.Context(), b.ID, client.LifecycleChange{AutosaveSeconds: &seconds}))(b.t)
}

// autosave has the schedule make a save point of all that has happened so far, and then no more.
func (b box) autosave() {
	b.t.Helper()
	b.setAutosave(hourly)
	before := b.get().SavedAt
	b.setAutosave(1)
	fixture.Eventually(b.t, "it has been saved", func() bool { return b.get().SavedAt.After(before) })
	b.setAutosave(hourly)
}

// hourly is an autosave_seconds with which a sandbox recovers from a crash, but is saved only when the test asks.
const hourly = 3600

func (b box) events(kind string) []client.Event {
	b.t.Helper()
	all := must(b.c.ListEvents(b.t.Context(), b.ID))(b.t)
	return slices.DeleteFunc(all, func(event client.Event) bool { return event.Type != kind })
}

// awaitEvent returns the first event of a kind after the given number of them.
func (b box) awaitEvent(kind string, after int) client.Event {
	b.t.Helper()
	fixture.Eventually(b.t, "there is an event "+kind, func() bool { return len(b.events(kind)) > after })
	return b.events(kind)[after]
}

// killMachines kills the VMMs of one sandbox, or with no id, of all.
func (s *server) killMachines(t *testing.T, id string) {
	t.Helper()
	dir := s.MachineDir(id)
	for _, pid := range fixture.ProcessesIn(dir) {
		check(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	fixture.Eventually(t, "they have died", func() bool { return id != "" || len(fixture.ProcessesIn(dir)) == 0 })
}

// crash kills a sandbox's VMM, and returns the event of its recovery.
func (s *server) crash(b box) client.Event {
	b.t.Helper()
	before := len(b.events("recovered"))
	s.killMachines(b.t, b.ID)
	return b.awaitEvent("recovered", before)
}

// requireNothingStored fails if a snapshot or a volume is left on disk.
func (s *server) requireNothingStored(t *testing.T) {
	t.Helper()
	for _, folder := range []string{"snapshots", "volumes"} {
		if left := must(filepath.Glob(filepath.Join(s.DataDir(), folder, "*")))(t); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	}
}

func (s *server) topLayerPath(id string) string {
	return filepath.Join(s.DataDir(), "snapshots", id, id+".layer")
}

// damage changes a byte of a file's first pages.
func damage(t *testing.T, path string) {
	t.Helper()
	content := []byte(readFile(t, path))
	content[100] ^= 1
	check(t, os.WriteFile(path, content, 0o600))
}

// newVolume makes a volume that is deleted when the test ends, after its sandboxes.
func newVolume(t *testing.T, c *client.Client, name string, sizeMB int) {
	t.Helper()
	must(c.CreateVolume(t.Context(), client.VolumeRequest{Name: name, SizeMB: sizeMB}))(t)
	deleteVolumeAtEnd(t, c, name)
}

func deleteVolumeAtEnd(t *testing.T, c *client.Client, name string) {
	t.Cleanup(func() {
		if err := c.DeleteVolume(context.Background(), name); err != nil && client.ErrorCode(err) != client.CodeVolumeNotFound {
			t.Error(err)
		}
	})
}

func withVolume(request client.CreateRequest, mounts ...client.VolumeMount) client.CreateRequest {
	request.Volumes = mounts
	return request
}

var autosaving = client.CreateRequest{Template: "base", AutosaveSeconds: hourly}

// evaluate runs JavaScript in the browser's page, after loading the URL if one is given.
func (b box) evaluate(script string, url ...string) string {
	b.t.Helper()
	check(b.t, b.write("/dev/shm/cdp.py", readFile(b.t, "testdata", "cdp.py")))
	return b.shWithStdin("python3 -S /dev/shm/cdp.py "+strings.Join(url, " "), script)
}
