package firecracker_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"cubby/e2e/fixture"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/machine/firecracker"
	"cubby/internal/machine/machinetest"
	"cubby/internal/storage/snapshot"
	"cubby/internal/sys/disk"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDriver(t *testing.T, rates machine.Rates) *firecracker.Driver {
	t.Helper()
	cache, err := fixture.Cache()
	check(t, err)
	driver, err := firecracker.New(t.Context(), firecracker.Options{CacheDir: cache.Dir, Rates: rates})
	check(t, err)
	return driver
}

func TestDriver(t *testing.T) {
	if os.Getenv(fixture.KVMVariable) == "" {
		t.Skip("it needs KVM and a real Firecracker, so make test-firecracker runs it")
	}
	h := machinetest.New(t, func() machine.Driver { return newDriver(t, machine.Rates{}) })
	t.Logf("Firecracker %s", h.Info.VMM)

	t.Run("contract", h.Run)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *machinetest.Harness)
	}{
		{"each machine has a jail of its own", testJail},
		{"a machine past its group's memory is killed, and says so", testMemoryLimit},
		{"forks share their snapshot's pages, and need no process for them", testForksShare},
		{"freed pages go back to the host, and out of the next capture", testFreePages},
		{"a state with another size of memory is refused", testOtherSize},
		{"a guest's flush reaches the host's disk", testFlush},
		{"a write that the host lost is never captured, by this server or the next", testLostWrite},
		{"memory that was saved with nested virtualisation is refused", testSavedWithNesting},
		{"the server's rates hold, whatever the snapshot's were", testRates},
		{"a guest has the entropy device, and its panic ends the machine", testEntropyAndPanic},
		{"the recorded exchanges are this version's", testRecording},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, h) })
	}
}

func testEntropyAndPanic(t *testing.T, h *machinetest.Harness) {
	guest, _ := h.Restore(t)
	if got := machinetest.Shell(t, guest, "cat /sys/class/misc/hw_random/rng_current; head -c 64 /dev/hwrng | wc -c"); got != "virtio_rng.0\n64" {
		t.Errorf("the guest has %q", got)
	}
	machinetest.Shell(t, guest, "(sleep 1; echo c > /proc/sysrq-trigger) >/dev/null 2>&1 &")
	if err := guest.Machine.Wait(t.Context()); !strings.Contains(err.Error(), "kernel panicked") || !strings.Contains(err.Error(), "Kernel Offset") {
		t.Errorf("Wait returned %v", err)
	}
}

func testLostWrite(t *testing.T, h *machinetest.Harness) {
	ctx, small := t.Context(), t.TempDir()
	check(t, unix.Mount("tmpfs", small, "tmpfs", 0, "size=40m"))
	t.Cleanup(func() { check(t, unix.Unmount(small, unix.MNT_DETACH)) })
	from, path, filler := h.Snapshot, filepath.Join(small, "volume"), filepath.Join(small, "filler")
	check(t, machine.MakeVolumeDisk(ctx, path, 32))
	from.Volumes = []machine.Volume{{Path: path}}
	guest, dir := h.Start(t, from, wire.Volume{Path: "/data", Size: 32 << 20})
	machinetest.Shell(t, guest, "echo Failed to execute Out virtio block request >/dev/ttyS0; echo kept >/data/old; sync")
	check(t, guest.Machine.CheckWrites())

	if err := os.WriteFile(filler, make([]byte, 40<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	write := wire.Start{Cmd: "yes | dd of=/data/new bs=1M count=4 iflag=fullblock conv=fsync"}
	_, runErr := guest.Agent.Run(ctx, agentclient.NewCommandID(), write, nil)
	check(t, os.Remove(filler))

	w, err := h.Snapshots.Begin(ctx, "lost", snapshot.Options{})
	check(t, err)
	defer w.Close()
	got := map[string]error{"the command": runErr}
	_, got["Usage"] = guest.Machine.Usage()
	got["Pause"] = guest.Machine.Pause(ctx)
	got["Capture"] = guest.Machine.Capture(ctx, w)
	check(t, guest.Release())
	_, got["Adopt"] = h.NewDriver().Adopt(ctx, dir)
	for call, err := range got {
		if !errors.Is(err, machine.ErrWriteLost) {
			t.Errorf("%s returned %v", call, err)
		}
	}
}

func testSavedWithNesting(t *testing.T, h *machinetest.Harness) {
	if on, _ := machine.HostNesting(os.DirFS("/")); !on {
		t.Skip("this host's KVM has nested virtualisation off, so such memory is safe here")
	}
	from := h.Snapshot.Source
	from.Baked = t.TempDir()
	for _, name := range []string{"memory", "devices", machine.DiskName} {
		check(t, disk.Share(filepath.Join(h.Snapshot.Baked, name), filepath.Join(from.Baked, name)))
	}
	const manifest = `{"version": 1, "driver": "firecracker", "cpu": 2, "memory_mb": 512}`
	check(t, os.WriteFile(filepath.Join(from.Baked, machine.ManifestName), []byte(manifest), 0o600))
	dir := h.NewDir(t)
	if _, err := h.Launcher.Driver.Restore(t.Context(), dir, from); !errors.Is(err, machine.ErrMemoryRefused) {
		t.Errorf("Restore returned %v", err)
	}
	machinetest.RequireGone(t, dir)
}

func newVolume(t *testing.T, h *machinetest.Harness) string {
	t.Helper()
	path := filepath.Join(h.Dir, core.NewID("volume"))
	check(t, machine.MakeVolumeDisk(t.Context(), path, 32))
	return path
}
