package gvisor_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cubby/e2e/fixture"
	"cubby/e2e/fixture/suite"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/machine/gvisor"
	"cubby/internal/machine/machinetest"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/volume"
	"cubby/internal/sys/disk"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDriver(t *testing.T) {
	fixture.SkipIfShort(t)
	if why := fixture.WhyNoGVisor(); why != nil {
		suite.Skip(t, why)
	}
	h := machinetest.New(t, func() machine.Driver {
		runsc, err := fixture.Runsc()
		check(t, err)
		driver, err := gvisor.New(t.Context(), gvisor.Options{Program: runsc})
		check(t, err)
		return driver
	})
	t.Logf("runsc %s", h.Info.VMM)
	t.Run("contract", h.Run)
	for name, test := range map[string]func(*testing.T, *machinetest.Harness){
		"gVisor is confined, and the host has none of its mounts":           testConfinement,
		"no loop device or control group is left":                           testNothingIsLeft,
		"a volume that a VM has written is never mounted":                   testUntrustedVolume,
		"a volume keeps its stamp unless the guest has written to it":       testStamps,
		"a guest that gets past its agent's guard ends at its limit":        testMemoryLimit,
		"a capture leaves out the template's pages, though they move":       testBakedPages,
		"what gVisor cannot save is refused by name, and the guest runs on": testUnsavable,
		"readers that start at once share a volume that was left mounted":   testReaders,
	} {
		t.Run(name, func(t *testing.T) { test(t, h) })
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func testConfinement(t *testing.T, h *machinetest.Harness) {
	t.Setenv("A_SECRET", "the server's")
	guest, dir := h.Restore(t)
	kernel := strings.TrimSpace(read(t, filepath.Join(dir, "sandbox.pid")))
	for _, kind := range []string{"net", "pid", "mnt", "user"} {
		ours, oursErr := os.Readlink("/proc/self/ns/" + kind)
		theirs, theirsErr := os.Readlink("/proc/" + kernel + "/ns/" + kind)
		if check(t, errors.Join(oursErr, theirsErr)); ours == theirs {
			t.Errorf("gVisor shares our %s namespace", kind)
		}
	}
	if routes := read(t, "/proc/"+kernel+"/net/route"); strings.Count(routes, "\n") > 1 || !strings.Contains(read(t, "/proc/"+kernel+"/status"), "Seccomp:\t2") {
		t.Errorf("gVisor has no seccomp filter, or the host has routes for it:\n%s", routes)
	}
	for _, pid := range fixture.ProcessesIn(dir) {
		if strings.Contains(read(t, fmt.Sprintf("/proc/%d/environ", pid)), "A_SECRET") {
			t.Errorf("process %d has the server's variables", pid)
		}
	}
	if strings.Contains(read(t, "/proc/self/mountinfo"), filepath.Base(dir)) {
		t.Error("the guest's mounts are in the host's namespace")
	}
	// A write to any of these would reach the host's own disk.
	attempts := fmt.Sprintf(`mount -o remount,rw /dev/.cubby/init; for path in %s/file /dev/.cubby/init; do echo x >> $path && echo wrote $path; done 2>/dev/null
		mknod disk b 7 0 2>/dev/null && head -c1 disk && echo read a device; true`, wire.VolumeDir(3))
	if got := machinetest.Shell(t, guest, attempts); got != "" {
		t.Error(got)
	}
}

func newVolume(t *testing.T, h *machinetest.Harness) (volume.Volume, machine.Source) {
	v := volume.Volume{Dir: filepath.Join(h.Dir, filepath.Base(t.Name()))}
	check(t, v.Format(t.Context(), 16))
	from := h.Snapshot.Source
	from.Volumes = []machine.Volume{{Path: v.Path(), MountPath: "/data", Trusted: true}}
	return v, from
}

// attached returns the files under dir that are attached to loop devices.
func attached(dir string) (files []string) {
	devices, _ := filepath.Glob("/sys/block/loop*/loop/backing_file")
	for _, device := range devices {
		if file, _ := os.ReadFile(device); strings.HasPrefix(string(file), dir) {
			files = append(files, string(file))
		}
	}
	return files
}

func testNothingIsLeft(t *testing.T, h *machinetest.Harness) {
	v, source := newVolume(t, h)
	from := h.Snapshot
	from.Source = source
	for _, byAnother := range []bool{false, true} {
		guest, dir := h.Start(t, from, wire.Volume{Path: "/data"})
		_, membership, _ := strings.Cut(read(t, "/proc/"+strings.TrimSpace(read(t, filepath.Join(dir, "sandbox.pid")))+"/cgroup"), "/cubby-")
		id, _, _ := strings.Cut(membership, "\n")
		groups := func() (found []string) {
			for pattern := "/sys/fs/cgroup/"; len(pattern) < 30; pattern += "*/" {
				matches, _ := filepath.Glob(pattern + "cubby-" + id)
				found = append(found, matches...)
			}
			return found
		}
		if len(groups()) == 0 || len(slices.Concat(attached(dir), attached(v.Dir))) != 2 {
			t.Fatalf("a running guest has the groups %v, and the devices %v and %v", groups(), attached(dir), attached(v.Dir))
		}
		if byAnother {
			check(t, gvisor.Remove(dir))
		}
		check(t, guest.Destroy())
		fixture.Eventually(t, "all has gone", func() bool { return len(slices.Concat(groups(), attached(dir), attached(v.Dir))) == 0 })
	}
}

func testUntrustedVolume(t *testing.T, h *machinetest.Harness) {
	v, from := newVolume(t, h)
	before := read(t, v.Path())
	for _, readOnly := range []bool{false, true} {
		from.Volumes[0].Trusted, from.Volumes[0].ReadOnly = false, readOnly
		dir := h.NewDir(t)
		if _, err := h.Launcher.Driver.Restore(t.Context(), dir, from); err == nil || !strings.Contains(err.Error(), "/data has been written by a VM") {
			t.Errorf("Restore returned %v", err)
		}
		machinetest.RequireGone(t, dir)
	}
	if read(t, v.Path()) != before {
		t.Error("the volume has changed")
	}
}

func testStamps(t *testing.T, h *machinetest.Harness) {
	v, source := newVolume(t, h)
	from := h.Snapshot
	from.Source = source
	moved := func(since int64) bool {
		stamp, err := v.Stamp()
		check(t, err)
		return stamp != since
	}
	for afterwards, wantMoved := range map[string]bool{"": false, "cat /data/file": false, "echo more >> /data/file": true} {
		guest, _ := h.Start(t, from, wire.Volume{Path: "/data"})
		machinetest.Shell(t, guest, "date > /data/file")
		check(t, guest.Halt(t.Context(), wire.Freeze{}))
		marked, err := v.Mark()
		if check(t, err); afterwards != "" {
			check(t, guest.Proceed(t.Context()))
			machinetest.Shell(t, guest, afterwards)
		}
		if check(t, guest.Destroy()); moved(marked) != wantMoved {
			t.Errorf("after %q, moved is %v", afterwards, !wantMoved)
		}
	}
	marked, err := v.Mark()
	check(t, err)
	unused, _ := h.Start(t, from)
	if check(t, unused.Destroy()); moved(marked) {
		t.Error("a guest that wrote nothing has moved the volume")
	}
	source.Root = filepath.Join(h.Dir, "missing")
	if _, err := h.Launcher.Driver.Restore(t.Context(), h.NewDir(t), source); err == nil || moved(marked) {
		t.Errorf("a start that ended with %v has moved the volume", err)
	}
}

func testMemoryLimit(t *testing.T, h *machinetest.Harness) {
	guest, _ := h.Restore(t)
	ctx, stop := guest.WhileRunning(t.Context())
	defer stop()
	_, _ = guest.Agent.Run(ctx, agentclient.NewCommandID(), wire.Start{Cmd: "kill -STOP 1; head -c 3G /dev/zero | tail; kill -CONT 1", Timeout: time.Minute}, nil)
	fixture.Eventually(t, "it has ended", func() bool { return ctx.Err() != nil })
	if err := guest.Machine.Wait(t.Context()); !strings.Contains(err.Error(), "outgrew its memory") {
		t.Errorf("Wait returned %v", err)
	}
}

func testBakedPages(t *testing.T, h *machinetest.Harness) {
	booted, err := h.Launcher.Boot(t.Context(), h.NewDir(t), h.Guest, gateway.Policy{})
	check(t, err)
	machinetest.Shell(t, booted.Instance, "cd /dev/shm; head -c 5M /dev/urandom > first; head -c 40M /dev/urandom > second")
	baked, err := booted.Bake(t.Context(), filepath.Join(h.Dir, "noise"))
	check(t, err)
	guest, _ := h.Start(t, baked)
	want := machinetest.Shell(t, guest, "cd /dev/shm; rm first; md5sum second")
	captured, size := h.Capture(t, guest, nil)
	captured.Baked = baked.Baked
	restored, _ := h.Start(t, captured)
	if got := machinetest.Shell(t, restored, "cd /dev/shm; md5sum *"); got != want || size > 5<<20 {
		t.Errorf("a layer of %d bytes gave %s, and not %s", size, got, want)
	}
}

func testUnsavable(t *testing.T, h *machinetest.Harness) {
	guest, _ := h.Restore(t)
	const hold = "; exec 3<>it; rm it; sleep 1000 >/dev/null 2>&1 &"
	for making, want := range map[string]string{"mkfifo it": `deleted pipe "/workspace/it"`, "truncate -s 1T it": `deleted files open, such as "/workspace/it"`} {
		holder := machinetest.Shell(t, guest, making+hold+" echo $!")
		if err := guest.Halt(t.Context(), wire.Freeze{Capture: true}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", making, err)
		}
		check(t, guest.Proceed(t.Context()))
		machinetest.Shell(t, guest, "kill "+holder+"; while kill -0 "+holder+"; do sleep 0.1; done")
	}
	// The most that it lets pass, and what it recommends.
	machinetest.Shell(t, guest, "head -c 16M /dev/urandom > it"+hold+" cd /dev/shm; mkfifo it"+hold+" truncate -s 1G it"+hold)
	captured, size := h.Capture(t, guest, nil)
	restored, _ := h.Start(t, captured)
	if got := machinetest.Shell(t, restored, "ls -l /proc/*/fd/3 2>/dev/null | grep -c 'it (deleted)'"); got != "3" || size < 16<<20 {
		t.Errorf("a layer of %d bytes has %s of them", size, got)
	}
}

func testReaders(t *testing.T, h *machinetest.Harness) {
	v, source := newVolume(t, h)
	from := h.Snapshot
	from.Source = source
	writer, _ := h.Start(t, from, wire.Volume{Path: "/data"})
	machinetest.Shell(t, writer, "echo kept > /data/file")
	check(t, writer.Halt(t.Context(), wire.Freeze{Volumes: true}))
	clone := v.Path() + ".clone"
	check(t, disk.Clone(v.Path(), clone))
	from.Volumes = []machine.Volume{{Path: clone, ReadOnly: true, Trusted: true}}
	var readers sync.WaitGroup
	for range 3 {
		dir := h.NewDir(t)
		readers.Go(func() {
			renewal := agentclient.Renewal{Token: "new", Volumes: []wire.Volume{{Path: "/data", ReadOnly: true}}}
			reader, err := h.Launcher.Restore(t.Context(), dir, from, gateway.Policy{}, renewal)
			var text strings.Builder
			if err == nil {
				t.Cleanup(func() { check(t, reader.Destroy()) })
				err = reader.Agent.ReadFile(t.Context(), "/data/file", &text)
			}
			if text.String() != "kept\n" {
				t.Errorf("read %q, %v", &text, err)
			}
		})
	}
	readers.Wait()
}
