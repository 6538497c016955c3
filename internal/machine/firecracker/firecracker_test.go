package firecracker_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cubby/internal/fixture"
	"cubby/internal/machine"
	"cubby/internal/machine/firecracker"
	"cubby/internal/machine/machinetest"
	"cubby/internal/sandbox"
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

func newVolume(t *testing.T, h *machinetest.Harness) string {
	t.Helper()
	path := filepath.Join(h.Dir, sandbox.NewID("volume"))
	check(t, machine.MakeVolumeDisk(t.Context(), path, 32))
	return path
}
