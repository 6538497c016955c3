package firecracker_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cubby/e2e/fixture"
	"cubby/internal/machine"
	"cubby/internal/machine/instance"
	"cubby/internal/machine/machinetest"
	"cubby/internal/network/gateway"
	"cubby/internal/sys/disk"
)

const mib = 1 << 20

func memoryOf(t *testing.T, guest *instance.Instance) int64 {
	t.Helper()
	usage, err := guest.Machine.Usage()
	check(t, err)
	return usage.Memory
}

func privateMemory(t *testing.T, dir string) (bytes int64) {
	t.Helper()
	_, err := fmt.Sscan(fixture.ProcessStatus(processOf(t, dir), "RssAnon"), &bytes)
	check(t, err)
	return bytes << 10
}

func openLayers() (count int) {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range descriptors {
		if target, _ := os.Readlink(path); strings.Contains(target, "cubby-layer") {
			count++
		}
	}
	return count
}

func testForksShare(t *testing.T, h *machinetest.Harness) {
	const look = "cksum /dev/shm/new"
	source, _ := h.Restore(t)
	want := machinetest.Shell(t, source, "head -c 1M /dev/urandom >piece; for i in $(seq 96); do cat piece; done >/dev/shm/new; "+look)
	captured, _ := h.Capture(t, source, nil)
	check(t, source.Destroy())
	fixture.Eventually(t, "earlier tests' layers are closed", func() bool { return openLayers() == 0 })

	first, firstDir := h.Start(t, captured)
	second, secondDir := h.Start(t, captured)
	captured.Forked = false
	woken, wokenDir := h.Start(t, captured)
	for _, guest := range []*instance.Instance{first, second, woken} {
		if got := machinetest.Shell(t, guest, look); got != want {
			t.Errorf("a copy has %s, want %s", got, want)
		}
	}
	t.Logf("of a layer of %d MiB, a fork that has read it all has %d to itself, and a woken copy %d",
		h.LastCapture.Held[machine.MemoryPart]/mib, privateMemory(t, secondDir)/mib, privateMemory(t, wokenDir)/mib)
	if privateMemory(t, secondDir) > privateMemory(t, wokenDir)-64*mib || openLayers() != 1 {
		t.Errorf("the forks do not share the pages; %d layers are open", openLayers())
	}
	if together := memoryOf(t, first) + memoryOf(t, second); together < 96*mib {
		t.Errorf("the forks' usage of %d leaves out their layer", together)
	}
	if place := read(t, "/proc/%d/fdinfo/0", processOf(t, firstDir)); !strings.HasPrefix(place, fmt.Sprintf("pos:\t%d\n", h.Guest.Size.MemoryMB*mib)) {
		t.Errorf("the serial port could read the layer: %s", place)
	}
	// Try to change the layer, as a compromised Firecracker would.
	if layer, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/0", processOf(t, firstDir)), os.O_WRONLY, 0); err == nil {
		if _, err := layer.Write([]byte{1}); !errors.Is(err, syscall.EPERM) {
			t.Errorf("a write to the layer gave %v", err)
		}
		check(t, layer.Close())
	}

	// One fork writes, and another dies. The last fork runs on without the driver that made its layer.
	machinetest.Shell(t, first, "dd if=/dev/zero of=/dev/shm/new bs=1M count=48 conv=notrunc")
	check(t, errors.Join(first.Destroy(), woken.Destroy(), second.Release()))
	launcher := h.Launcher
	launcher.Driver = h.NewDriver()
	adopted, err := launcher.Adopt(t.Context(), secondDir, gateway.Policy{}, second.Agent.Token())
	check(t, err)
	check(t, adopted.Proceed(t.Context()))
	again, _ := h.Capture(t, adopted, nil)
	check(t, adopted.Destroy())
	last, _ := h.Start(t, again)
	if got := machinetest.Shell(t, last, look); got != want {
		t.Errorf("a copy of the adopted fork has %s, want %s", got, want)
	}
	check(t, last.Destroy())
	fixture.Eventually(t, "the layers are closed", func() bool { return openLayers() == 0 })
}

func testFreePages(t *testing.T, h *machinetest.Harness) {
	const look = "cksum /dev/shm/kept"
	source, _ := h.Restore(t)
	want := machinetest.Shell(t, source, "yes freed | head -c 128M >/dev/shm/freed; head -c 4M /dev/urandom >/dev/shm/kept; "+look)
	full, _ := h.Capture(t, source, nil)
	held := h.LastCapture.Held[machine.MemoryPart]
	check(t, source.Destroy())

	// A woken copy gives back pages of its own, and of its template.
	full.Forked = false
	guest, _ := h.Start(t, full)
	before := memoryOf(t, guest)
	machinetest.Shell(t, guest, "rm /dev/shm/freed /dev/shm/large")
	fixture.Eventually(t, "the host has the memory back", func() bool { return memoryOf(t, guest) < before-80*mib })
	emptied, _ := h.Capture(t, guest, full.Changes)
	if now := h.LastCapture.Held[machine.MemoryPart]; now > held-64*mib {
		t.Errorf("the capture holds %d bytes, and held %d", now, held)
	}
	check(t, guest.Destroy())
	restored, _ := h.Start(t, emptied)
	// New memory is zeros, whatever the template has there.
	const fresh = `; python3 -c 'import mmap; m = mmap.mmap(-1, 300 << 20); print(m.find(b"f"))'`
	if got := machinetest.Shell(t, restored, look+fresh); got != want+"\n-1" {
		t.Errorf("the copy has %q, want %q", got, want)
	}
}

// A compromised Firecracker can save any state, and the Firecracker that restores it does not check the manifest.
func testOtherSize(t *testing.T, h *machinetest.Harness) {
	path, manifest := filepath.Join(h.Snapshot.Baked, machine.ManifestName), map[string]any{}
	check(t, disk.ReadManifest(path, 1, &manifest))
	defer func() {
		manifest["memory_mb"] = h.Guest.Size.MemoryMB
		check(t, disk.WriteManifest(path, manifest))
	}()
	for _, size := range []int{h.Guest.Size.MemoryMB / 2, h.Guest.Size.MemoryMB * 2} {
		manifest["memory_mb"] = size
		check(t, disk.WriteManifest(path, manifest))
		dir := h.NewDir(t)
		if _, err := h.Launcher.Driver.Restore(t.Context(), dir, h.Snapshot.Source); err == nil || !strings.Contains(err.Error(), "another size") {
			t.Errorf("a manifest of %d MiB gave %v", size, err)
		}
		machinetest.RequireGone(t, dir)
	}
}
