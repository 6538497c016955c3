package machinetest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"cubby/e2e/fixture"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/machine/instance"
	"cubby/internal/network/gateway"
)

// Run checks the whole contract.
func (h *Harness) Run(t *testing.T) {
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"probe names the driver and its isolation", h.testProbe},
		{"a copy resumes with the snapshot's disk, memory and processes", h.testResume},
		{"a guest has its own kernel and its size", h.testHardware},
		{"a guest is offered no nested virtualisation", h.testNoNesting},
		{"copies share no writes, and leave the snapshot alone", h.testSeparateCopies},
		{"each copy has its own randomness and credential, and the right time", h.testUniqueCopies},
		{"a capture is a layer of what changed, and restores as it was", h.testCaptures},
		{"a source runs on through its captures, and keeps the time", h.testSourceRunsOn},
		{"a capture that is taken under traffic restores with a working network", h.testCaptureUnderTraffic},
		{"a pause neither suspends a shell's job nor counts against a command", h.testPauseIsInvisible},
		{"what has no name on the disk is captured too", h.testOpenFiles},
		{"no process draws a number before its copy is reseeded", h.testNoDrawRepeats},
		{"volumes are attached to a restored guest, grow, and can be read-only", h.testVolumes},
		{"a guest boots from a capture's disk, and can be captured in turn", h.testReboot},
		{"usage counts what is not shared", h.testUsage},
		{"destroy leaves nothing, even of a frozen machine", h.testDestroy},
		{"wait reports a killed machine", h.testKilled},
		{"another driver adopts a machine with its commands", h.testAdopt},
		{"a machine that has gone cannot be adopted", h.testAdoptGone},
		{"a failed or cancelled start leaves nothing", h.testFailedStart},
	} {
		t.Run(test.name, test.run)
	}
}

func (h *Harness) testProbe(t *testing.T) {
	info, err := h.Launcher.Driver.Probe(t.Context(), h.Guest.Kernel)
	check(t, err)
	again, err := h.NewDriver().Probe(t.Context(), h.Guest.Kernel)
	check(t, err)
	if info.Driver == "" || info.Fingerprint == "" || !info.Isolation.AtLeast(core.Emulated) || info != again {
		t.Errorf("probed %+v, and then %+v", info, again)
	}
	if os.Getenv(fixture.KVMVariable) != "" && info.Isolation != core.KVM {
		t.Errorf("this run is meant to be on KVM, and %s", info.Note)
	}
	if info.Isolation == core.Emulated && info.Note == "" {
		t.Error("nothing says why the guests are emulated")
	}
}

func (h *Harness) testResume(t *testing.T) {
	guest, _ := h.Restore(t)
	if got := Shell(t, guest, "cat baked /dev/shm/baked; pgrep -cx sleep"); got != "on disk\nin memory\n1" {
		t.Errorf("the copy has %q", got)
	}
}

func (h *Harness) testHardware(t *testing.T) {
	guest, _ := h.Restore(t)
	hostKernel, err := os.ReadFile("/proc/version")
	check(t, err)
	hostBoot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	check(t, err)
	got := Shell(t, guest, "cat /proc/version /proc/sys/kernel/random/boot_id")
	if got == strings.TrimSpace(string(hostKernel)+string(hostBoot)) {
		t.Errorf("the guest runs the host's kernel: %s", got)
	}
	if got := Shell(t, guest, "cat /proc/sys/kernel/tainted 2>/dev/null || echo 0"); got != "0" {
		t.Errorf("the guest's kernel has met a fault (taint %s):\n%s", got, Shell(t, guest, "dmesg | tail -40"))
	}
	if got := Shell(t, guest, "nproc"); got != strconv.Itoa(guestSize.CPU) {
		t.Errorf("the guest has %s processors", got)
	}
	memoryMB := number(t, Shell(t, guest, "free -m | awk '/Mem/ {print $2}'"))
	if memoryMB > float64(guestSize.MemoryMB) || memoryMB < 0.8*float64(guestSize.MemoryMB) {
		t.Errorf("the guest has %v MiB of memory", memoryMB)
	}
	if got := Shell(t, guest, "head -c 300M /dev/zero 2>&1 >big; true"); !strings.Contains(got, "No space left") {
		t.Errorf("writing past the disk's size gave %q", got)
	}
}

func (h *Harness) testNoNesting(t *testing.T) {
	guest, _ := h.Restore(t)
	// Without a kernel of its own, a guest has no privileged instructions, whatever the processor says.
	if h.Info.Linux {
		if got := Shell(t, guest, "grep -owE 'vmx|svm' /proc/cpuinfo; true"); got != "" {
			t.Errorf("the guest's processors have %q", got)
		}
	}
	const tryKVM = "for m in kvm_intel kvm_amd; do modprobe $m 2>/dev/null && echo $m; done; " +
		"ls /dev/kvm 2>/dev/null; true"
	if got := Shell(t, guest, tryKVM); got != "" {
		t.Errorf("the guest has %q", got)
	}
}

func number(t *testing.T, text string) float64 {
	t.Helper()
	value, err := strconv.ParseFloat(text, 64)
	check(t, err)
	return value
}

func guestClock(t *testing.T, guest *instance.Instance) time.Time {
	t.Helper()
	return time.UnixMilli(int64(number(t, Shell(t, guest, "date +%s%3N"))))
}

func (h *Harness) testSeparateCopies(t *testing.T) {
	first, _ := h.Restore(t)
	second, _ := h.Restore(t)
	Shell(t, first, "echo changed | tee baked /dev/shm/baked new /usr/bin/awk >/dev/null; pkill -x sleep; sync")
	third, _ := h.Restore(t)
	const look = "sync; echo 3 >/proc/sys/vm/drop_caches; cat baked /dev/shm/baked; " +
		"ls; pgrep -cx sleep; awk 'BEGIN {print 7}'"
	const unchanged = "on disk\nin memory\nbaked\n1\n7"
	wantOutput(t, "a running copy", second, look, unchanged)
	wantOutput(t, "a later copy", third, look, unchanged)
}

func (h *Harness) testUniqueCopies(t *testing.T) {
	// Wait long enough that a clock which stood still would be noticed.
	time.Sleep(time.Until(h.BakedAt.Add(5 * time.Second)))
	seen := map[string]bool{}
	for range 3 {
		guest, _ := h.Restore(t)
		random := Shell(t, guest, "od -An -N16 -tx8 /dev/urandom")
		if seen[random] {
			t.Errorf("two copies both drew %s", random)
		}
		seen[random] = true

		before := time.Now()
		clock := guestClock(t, guest)
		if clock.Before(before.Add(-2*time.Second)) || clock.After(time.Now().Add(time.Second)) {
			t.Errorf("the guest's clock said %v at %v", clock, before)
		}
		if _, err := agentclient.New(guest.Gateway.DialGuest, h.Snapshot.Token).Commands(t.Context()); err == nil {
			t.Error("the snapshot's credential still works")
		}
	}
}

func (h *Harness) testUsage(t *testing.T) {
	const mib = 1 << 20
	guest, _ := h.Restore(t)
	measure := func(cmd string) machine.Usage {
		Shell(t, guest, cmd)
		usage, err := guest.Machine.Usage()
		check(t, err)
		return usage
	}
	fresh := measure("cat /dev/shm/baked >/dev/null")
	read := measure("cat /dev/shm/large >/dev/null")
	written := measure("head -c 100M /dev/zero >/dev/shm/new; yes | head -c 50M >new; sync")
	sharesMemory := read.Memory-fresh.Memory < 64*mib && read.Memory < 128*mib
	if fresh.Memory <= 0 || fresh.Disk > 16*mib || sharesMemory != h.Info.SharedMemory {
		t.Errorf("a fresh copy uses %+v, and %+v after reading 128 MiB of its template's", fresh, read)
	}
	if written.Memory-read.Memory < 90*mib || written.Disk-read.Disk < 45*mib {
		t.Errorf("writing 100 MiB to memory and 50 MiB to disk took it from %+v to %+v", read, written)
	}
	// These pages are all alike, so the layer is small, though a restored copy needs the full 100 MiB.
	Shell(t, guest, "yes | head -c 100M >/dev/shm/new")
	h.Capture(t, guest, nil)
	if h.LastCapture.Held[machine.MemoryPart] < 100*mib {
		t.Errorf("a copy would be admitted for %v", h.LastCapture.Held)
	}
}

func signalAll(t *testing.T, dir string, signal syscall.Signal) {
	t.Helper()
	pids := fixture.ProcessesIn(dir)
	if len(pids) == 0 {
		t.Fatal("no process works in the machine's folder")
	}
	for _, pid := range pids {
		check(t, syscall.Kill(pid, signal))
	}
}

func (h *Harness) testDestroy(t *testing.T) {
	guest, dir := h.Restore(t)
	signalAll(t, dir, syscall.SIGSTOP)
	check(t, guest.Machine.Destroy())
	RequireGone(t, dir)
	check(t, guest.Machine.Destroy())
	if err := guest.Machine.Wait(t.Context()); err == nil {
		t.Error("Wait gave no reason")
	}
}

func (h *Harness) testKilled(t *testing.T) {
	guest, dir := h.Restore(t)
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := guest.Machine.Wait(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Wait on a running machine returned %v", err)
	}
	signalAll(t, dir, syscall.SIGKILL)
	if err := guest.Machine.Wait(t.Context()); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Errorf("Wait returned %v", err)
	}
}

func (h *Harness) testAdopt(t *testing.T) {
	guest, dir := h.Restore(t)
	// The link is cut in the middle of a flood, with frames queued in both directions.
	id := agentclient.NewCommandID()
	const flood = "yes & until [ -e go ]; do sleep 0.1; done; kill $!; wait; echo end; exit 3"
	output, err := guest.Agent.Stream(t.Context(), id, wire.Start{Cmd: flood}, nil)
	check(t, err)
	_, err = output.Wait(func(chunk agentclient.Chunk) error {
		if chunk.End > 4<<20 {
			return guest.Release()
		}
		return nil
	})
	if err == nil {
		t.Fatal("a cut stream was reported as a finished command")
	}
	launcher := h.Launcher
	launcher.Driver = h.NewDriver()
	adopted, err := launcher.Adopt(t.Context(), dir, gateway.Policy{}, guest.Agent.Token())
	check(t, err)
	check(t, adopted.Proceed(t.Context()))
	Shell(t, adopted, "touch go")
	output, err = adopted.Agent.Follow(t.Context(), id, 0, true)
	check(t, err)
	defer output.Close()
	var last string
	exit, err := output.Wait(func(chunk agentclient.Chunk) error {
		last = string(chunk.Data)
		return nil
	})
	if err != nil || exit.Code != 3 || !strings.HasSuffix(last, "end\n") {
		t.Errorf("the command ended with %+v, %v", exit, err)
	}
	check(t, adopted.Destroy())
	RequireGone(t, dir)
}

func (h *Harness) testAdoptGone(t *testing.T) {
	guest, dir := h.Restore(t)
	signalAll(t, dir, syscall.SIGKILL)
	_ = guest.Machine.Wait(t.Context()) // only the waiting matters
	driver := h.NewDriver()
	for _, dir := range []string{dir, h.NewDir(t)} {
		if _, err := driver.Adopt(t.Context(), dir); !errors.Is(err, machine.ErrGone) {
			t.Errorf("Adopt returned %v", err)
		}
		check(t, driver.Remove(dir))
		RequireGone(t, dir)
	}
	_, running := h.Restore(t)
	check(t, driver.Remove(running))
	RequireGone(t, running)
}

func (h *Harness) testFailedStart(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	missing, driver := filepath.Join(h.Dir, "missing"), h.Launcher.Driver
	noRoot := h.Guest
	noRoot.Root = missing
	for name, start := range map[string]func(dir string) (any, error){
		"no snapshot": func(dir string) (any, error) {
			return driver.Restore(t.Context(), dir, machine.Source{Root: h.Guest.Root, Baked: missing})
		},
		"no root": func(dir string) (any, error) {
			return driver.Restore(t.Context(), dir, machine.Source{Root: missing, Baked: h.Snapshot.Baked})
		},
		"no root to boot":   func(dir string) (any, error) { return driver.Boot(t.Context(), dir, noRoot) },
		"cancelled restore": func(dir string) (any, error) { return driver.Restore(cancelled, dir, h.Snapshot.Source) },
	} {
		dir := h.NewDir(t)
		if _, err := start(dir); err == nil {
			t.Errorf("%s: it started", name)
		}
		RequireGone(t, dir)
	}
}
