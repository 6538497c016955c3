package qemu_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"cubby/e2e/fixture"
	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/machine/machinetest"
	"cubby/internal/machine/qemu"
	"cubby/internal/network/gateway"
	"cubby/internal/sys/disk"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDriver(t *testing.T) {
	cache, err := fixture.Cache()
	check(t, err)
	h := machinetest.New(t, func() machine.Driver {
		driver, err := qemu.New(qemu.Options{CacheDir: cache.Dir})
		check(t, err)
		return driver
	})
	t.Logf("isolation: %s", h.Info.Isolation)

	t.Run("contract", h.Run)
	t.Run("QEMU is confined", func(t *testing.T) { testConfinement(t, h) })
	t.Run("a process that has the machine's old PID is spared", func(t *testing.T) { testReusedPID(t, h) })
	t.Run("a machine whose PID was never saved is found", func(t *testing.T) {
		_, dir := h.Restore(t)
		editIdentity(t, dir, 0)
		check(t, h.NewDriver().Remove(dir))
		machinetest.RequireGone(t, dir)
	})
	t.Run("a capture has the pages that the host has swapped out", func(t *testing.T) { testSwappedPages(t, h) })
	t.Run("a capture leaves out the pages that the guest has freed", func(t *testing.T) { testFreedPages(t, h) })
	t.Run("a damaged snapshot is refused", func(t *testing.T) { testDamagedSnapshot(t, h) })
	t.Run("the smallest guest boots from an initramfs that fills its last page", func(t *testing.T) {
		info, err := os.Stat(h.Guest.Initramfs)
		check(t, err)
		check(t, os.Truncate(h.Guest.Initramfs, info.Size()|4095))
		guest := h.Guest
		guest.Size.MemoryMB = 256
		booted, err := h.Launcher.Boot(t.Context(), h.NewDir(t), guest, gateway.Policy{})
		check(t, err)
		check(t, booted.Destroy())
	})
	t.Run("an emulated guest's second processor starts after the boot", func(t *testing.T) { testLateProcessor(t, h) })
	t.Run("a kernel panic ends the machine", func(t *testing.T) {
		guest, _ := h.Restore(t)
		machinetest.Shell(t, guest, "(sleep 1; echo c > /proc/sysrq-trigger) >/dev/null 2>&1 &")
		if err := guest.Machine.Wait(t.Context()); !strings.Contains(err.Error(), "kernel panicked") {
			t.Errorf("Wait returned %v", err)
		}
	})
}

// With it running, one boot in about 200 panicked, which is too few for a test to wait for.
func testLateProcessor(t *testing.T, h *machinetest.Harness) {
	if h.Info.Isolation != core.Emulated {
		t.Skip("this host's guests are not emulated")
	}
	guest, _ := h.Restore(t)
	const want = "Marking stable\nRun /init\nProcessor 1 APIC"
	if got := machinetest.Shell(t, guest, "dmesg | grep -oE 'Marking stable|Run /init|Processor 1 APIC'"); got != want {
		t.Errorf("the kernel's log has %q, want %q", got, want)
	}
}

func testConfinement(t *testing.T, h *machinetest.Harness) {
	_, dir := h.Restore(t)
	pids := fixture.ProcessesIn(dir)
	if len(pids) != 1 {
		t.Fatalf("the machine's processes are %v", pids)
	}
	pid := pids[0]
	for field, want := range map[string]string{"Seccomp": "2", "NoNewPrivs": "1", "CapEff": "0000000000000000"} {
		if got := fixture.ProcessStatus(pid, field); got != want {
			t.Errorf("%s is %q, want %q", field, got, want)
		}
	}
	for _, kind := range []string{"net", "pid"} {
		ours, oursErr := os.Readlink("/proc/self/ns/" + kind)
		theirs, theirsErr := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
		check(t, errors.Join(oursErr, theirsErr))
		if ours == theirs {
			t.Errorf("QEMU shares our %s namespace", kind)
		}
	}
	routes, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/route", pid))
	check(t, err)
	if strings.Count(string(routes), "\n") > 1 {
		t.Errorf("QEMU has routes:\n%s", routes)
	}
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	check(t, err)
	private := false
	for line := range strings.Lines(string(maps)) {
		private = private || (strings.HasSuffix(line, "/snapshot/memory\n") && strings.Fields(line)[1] == "rw-p")
	}
	if !private {
		t.Error("the snapshot's memory is not mapped copy-on-write")
	}
}

func testSwappedPages(t *testing.T, h *machinetest.Harness) {
	guest, dir := h.Restore(t)
	want := machinetest.Shell(t, guest, "head -c 20M /dev/urandom > /dev/shm/new; md5sum /dev/shm/new")
	pid := fixture.ProcessesIn(dir)[0]
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	check(t, err)
	var memory struct{ start, size uintptr }
	for line := range strings.Lines(string(maps)) {
		if strings.HasSuffix(line, "/snapshot/memory\n") {
			_, err = fmt.Sscanf(line, "%x-%x", &memory.start, &memory.size)
			memory.size -= memory.start
		}
	}
	handle, openErr := unix.PidfdOpen(pid, 0)
	check(t, errors.Join(err, openErr))
	defer unix.Close(handle)
	_, _, errno := unix.Syscall6(unix.SYS_PROCESS_MADVISE, uintptr(handle), uintptr(unsafe.Pointer(&memory)), 1, unix.MADV_PAGEOUT, 0, 0)
	if fixture.ProcessStatus(pid, "VmSwap") == "0 kB" {
		t.Skipf("it needs root and a host with swap, and no page was swapped out (%v)", errno)
	}
	captured, _ := h.Capture(t, guest, nil)
	restored, _ := h.Start(t, captured)
	if got := machinetest.Shell(t, restored, "md5sum /dev/shm/new"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// A guest of this size takes its pages from beyond the devices' addresses first.
func testFreedPages(t *testing.T, small *machinetest.Harness) {
	large := *small
	large.Guest.Size.MemoryMB = 3584
	booted, err := large.Launcher.Boot(t.Context(), large.NewDir(t), large.Guest, gateway.Policy{})
	check(t, err)
	large.Snapshot, err = booted.Bake(t.Context(), filepath.Join(t.TempDir(), "large"))
	check(t, err)
	for _, h := range []*machinetest.Harness{small, &large} {
		const sums = "cat /dev/shm/piece-* | md5sum"
		source, _ := h.Restore(t)
		// The pieces that stay lie among those that go. The small guest has 101 MiB of /dev/shm left, or less with a larger kernel or agent.
		machinetest.Shell(t, source, "cd /dev/shm; head -c 1M /dev/urandom > seed; for i in $(seq 90); do cat seed; done | split -b 100K -a 4 -d - piece-")
		full, _ := h.Capture(t, source, nil)
		before := h.LastCapture.Held[machine.MemoryPart]
		want := machinetest.Shell(t, source, "rm /dev/shm/piece-*[1-9]; "+sums)
		captured, _ := h.Capture(t, source, full.Changes)
		after := h.LastCapture.Held[machine.MemoryPart]
		if before-after < 60<<20 {
			t.Errorf("a guest of %d MiB freed 81, and its capture went from %d to %d", h.Guest.Size.MemoryMB, before>>20, after>>20)
		}
		restored, _ := h.Start(t, captured)
		if got := machinetest.Shell(t, restored, "head -c 81M /dev/zero > /dev/shm/again; dmesg | grep -iE 'bad page|BUG:'; "+sums); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func editIdentity(t *testing.T, dir string, pid int) {
	t.Helper()
	path, identity := filepath.Join(dir, "process.json"), map[string]any{}
	check(t, disk.ReadManifest(path, 1, &identity))
	identity["pid"] = pid
	check(t, disk.WriteManifest(path, identity))
}

func testReusedPID(t *testing.T, h *machinetest.Harness) {
	bystander := exec.CommandContext(t.Context(), "sleep", "1000")
	check(t, bystander.Start())
	t.Cleanup(func() { _ = bystander.Wait() })
	_, dir := h.Restore(t)
	editIdentity(t, dir, bystander.Process.Pid)
	if _, err := h.NewDriver().Adopt(t.Context(), dir); !errors.Is(err, machine.ErrGone) {
		t.Errorf("Adopt returned %v", err)
	}
	check(t, h.NewDriver().Remove(dir))
	if state := fixture.ProcessStatus(bystander.Process.Pid, "State"); !strings.HasPrefix(state, "S") {
		t.Errorf("the bystander's state is %q", state)
	}
}

func testDamagedSnapshot(t *testing.T, h *machinetest.Harness) {
	for name, damage := range map[string]struct{ file, content, want string }{
		"cut devices":    {"devices", "QEVM", "QEMU"},
		"newer format":   {"snapshot.json", `{"version": 2}`, "upgrade"},
		"another driver": {"snapshot.json", `{"version": 1, "driver": "other"}`, "the other driver"},
	} {
		damaged := filepath.Join(h.Dir, name)
		check(t, os.Mkdir(damaged, 0o700))
		entries, err := os.ReadDir(h.Snapshot.Baked)
		check(t, err)
		for _, entry := range entries {
			if entry.Name() != damage.file {
				check(t, os.Link(filepath.Join(h.Snapshot.Baked, entry.Name()), filepath.Join(damaged, entry.Name())))
			}
		}
		check(t, os.WriteFile(filepath.Join(damaged, damage.file), []byte(damage.content), 0o600))
		dir := h.NewDir(t)
		if _, err := h.Launcher.Driver.Restore(t.Context(), dir, machine.Source{Root: h.Guest.Root, Baked: damaged}); err == nil || !strings.Contains(err.Error(), damage.want) {
			t.Errorf("%s: Restore returned %v", name, err)
		}
		machinetest.RequireGone(t, dir)
	}
}

func TestUnusableQEMU(t *testing.T) {
	if _, err := qemu.New(qemu.Options{Program: filepath.Join(t.TempDir(), "absent")}); err == nil || !strings.Contains(err.Error(), "apt-get install") {
		t.Errorf("a missing QEMU gave %v", err)
	}
	for says, want := range map[string]string{"QEMU emulator version 6.2.0 (Debian)": "needs 7.2", "hello": "does not say"} {
		program := filepath.Join(t.TempDir(), "qemu")
		check(t, os.WriteFile(program, []byte("#!/bin/sh\necho '"+says+"'\n"), 0o700))
		driver, err := qemu.New(qemu.Options{Program: program})
		check(t, err)
		if _, err := driver.Version(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", says, err)
		}
	}
}
