package firecracker_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"cubby/e2e/fixture"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/machine/machinetest"
)

func processOf(t *testing.T, dir string) int {
	t.Helper()
	pids := fixture.ProcessesIn(dir)
	if len(pids) != 1 {
		t.Fatalf("the machine's processes are %v", pids)
	}
	return pids[0]
}

func read(t *testing.T, format string, arguments ...any) string {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf(format, arguments...))
	check(t, err)
	return strings.TrimSpace(string(text))
}

func groupOf(t *testing.T, pid int) string {
	t.Helper()
	return "/sys/fs/cgroup" + strings.TrimPrefix(read(t, "/proc/%d/cgroup", pid), "0::")
}

func testJail(t *testing.T, h *machinetest.Harness) {
	guest, dir := h.Restore(t)
	_, otherDir := h.Restore(t)
	pid, other := processOf(t, dir), processOf(t, otherDir)
	for _, field := range []string{"Uid", "Gid"} {
		if ids := fixture.ProcessStatus(pid, field); ids == fixture.ProcessStatus(other, field) || slices.Contains(strings.Fields(ids), "0") {
			t.Errorf("%s is %q, and another jail's %q", field, ids, fixture.ProcessStatus(other, field))
		}
	}
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	check(t, err)
	for _, thread := range threads {
		status := read(t, "/proc/%d/task/%s/status", pid, thread.Name()) + "\n"
		for _, want := range []string{"Seccomp:\t2", "NoNewPrivs:\t1", "CapPrm:\t0000000000000000", "Groups:\t \n", "TracerPid:\t0"} {
			if !strings.Contains(status, want) {
				t.Errorf("a thread lacks %q:\n%s", want, status)
			}
		}
	}
	for _, kind := range []string{"net", "pid", "mnt", "ipc"} {
		seen := map[string]bool{}
		for _, process := range []int{os.Getpid(), pid, other} {
			namespace, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", process, kind))
			check(t, err)
			seen[namespace] = true
		}
		if len(seen) != 3 {
			t.Errorf("a %s namespace is shared: %v", kind, seen)
		}
	}
	if routes := read(t, "/proc/%d/net/route", pid) + read(t, "/proc/%d/net/if_inet6", pid); strings.Contains(routes, "link") {
		t.Errorf("the jail has routes or addresses:\n%s", routes)
	}
	var mounts []string
	for line := range strings.Lines(read(t, "/proc/%d/mounts", pid)) {
		mounts = append(mounts, strings.Fields(line)[1]+" "+strings.Fields(line)[3][:2])
	}
	if slices.Sort(mounts); fmt.Sprint(mounts) != "[/ rw /disk rw /memory ro /root ro]" {
		t.Errorf("the jail has %q", mounts)
	}
	group := groupOf(t, pid)
	if got := read(t, "%s/memory.max", group) + ", " + read(t, "%s/cpu.max", group) + ", " + read(t, "%s/pids.max", group); got != "838860800, 250000 100000, 18" {
		t.Errorf("its limits are %s", got)
	}
	var files unix.Rlimit
	_, limit, _ := strings.Cut(read(t, "/proc/%d/limits", pid), "Max file size")
	_, err = fmt.Sscan(limit, &files.Cur, &files.Max)
	if swap := read(t, "%s/memory.swap.max", group); err != nil || files.Max != core.MaxVolumeMB<<20 || swap != "0" {
		t.Errorf("it may swap %s bytes, and make files of %d (%v)", swap, files.Max, err)
	}
	otherGroup := groupOf(t, other)
	check(t, errors.Join(guest.Destroy(), h.NewDriver().Remove(otherDir)))
	for _, group := range []string{group, otherGroup} {
		if _, err := os.Stat(group); !os.IsNotExist(err) {
			t.Errorf("%s is left (%v)", group, err)
		}
	}
}

func testMemoryLimit(t *testing.T, h *machinetest.Harness) {
	guest, dir := h.Restore(t)
	group := groupOf(t, processOf(t, dir))
	check(t, os.WriteFile(group+"/memory.max", []byte("1M"), 0))
	if err := guest.Machine.Wait(t.Context()); !strings.Contains(err.Error(), "for want of memory") {
		t.Errorf("Wait returned %v", err)
	}
}

func testFlush(t *testing.T, h *machinetest.Harness) {
	from, path := h.Snapshot, newVolume(t, h)
	from.Volumes = []machine.Volume{{Path: path}}
	guest, dir := h.Start(t, from, wire.Volume{Path: "/data", Size: 32 << 20})
	for folder, backing := range map[string]string{"/data": path, "/workspace": filepath.Join(dir, machine.DiskName)} {
		file, err := os.Open(backing)
		check(t, err)
		defer file.Close()
		dirtyAfter := func(cmd string) uint64 {
			machinetest.Shell(t, guest, "cd "+folder+"; "+cmd)
			var cache unix.Cachestat_t
			if err := unix.Cachestat(uint(file.Fd()), &unix.CachestatRange{}, &cache, 0); errors.Is(err, unix.ENOSYS) {
				t.Skip("it needs Linux 6.5 to see what the host has not written yet")
			}
			return cache.Dirty
		}
		// The second write changes no more than the file's content, so no commit of the journal flushes it.
		const write = "dd if=/dev/zero of=file bs=1M count=4 oflag=direct conv=notrunc"
		flushed := dirtyAfter(write + ",fsync; sync")
		var written uint64
		fixture.Eventually(t, "the host has a write in its cache", func() bool { written = dirtyAfter(write); return written >= 1024 })
		if again := dirtyAfter(write + ",fdatasync"); flushed > 16 || again > 16 {
			t.Errorf("%s: the host has %d pages to write before a flush, and %d and %d after one", folder, written, flushed, again)
		}
	}
}

// Each limit is checked against the least time that it allows, which no slowness of the host can fail.
func testRates(t *testing.T, h *machinetest.Harness) {
	const least = 4 * time.Second
	for name, test := range map[string]struct {
		rates      machine.Rates
		cmd, stdin string
	}{
		"bytes to the disk":    {machine.Rates{DiskMB: 1}, "dd if=/dev/zero of=file bs=256k count=22 oflag=direct", ""},
		"requests to the disk": {machine.Rates{DiskOps: 20}, "dd if=/dev/vdb of=/dev/null bs=4k count=110 iflag=direct", ""},
		"bytes out":            {machine.Rates{NetworkMB: 1}, "head -c 5500k /dev/zero", ""},
		"bytes in":             {machine.Rates{NetworkMB: 1}, "cat >/dev/null", strings.Repeat("x", 5500<<10)},
	} {
		// The snapshot was baked with no limits.
		limited := *h
		limited.Launcher.Driver = newDriver(t, test.rates)
		guest, _ := limited.Restore(t)
		began := time.Now()
		result, err := guest.Agent.Run(t.Context(), agentclient.NewCommandID(), wire.Start{Cmd: test.cmd}, []byte(test.stdin))
		if took := time.Since(began); err != nil || result.Code != 0 || took < least {
			t.Errorf("%s: it took %v, and ended with %d, %v", name, took, result.Code, err)
		}
		check(t, guest.Destroy())
	}
}
