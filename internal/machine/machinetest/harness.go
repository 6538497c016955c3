// Package machinetest is the contract of machine.Driver, as tests on real guests.
// A driver passes it unchanged.
package machinetest

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cubby/e2e/fixture"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/machine/agentclient"
	"cubby/internal/machine/image"
	"cubby/internal/machine/instance"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/snapshot"
	"cubby/internal/sys/seal"
)

var guestSize = core.Size{CPU: 2, MemoryMB: 512, DiskMB: 256}

// Harness is a driver with one baked snapshot. A driver's own tests may use it too.
type Harness struct {
	// NewDriver returns a driver that shares nothing in memory with earlier drivers.
	NewDriver func() machine.Driver
	Launcher  instance.Launcher
	Guest     machine.Guest
	Info      machine.Info
	Snapshot  instance.Snapshot
	Snapshots *snapshot.Store
	// LastCapture describes what Capture last wrote.
	LastCapture snapshot.Summary
	BakedAt     time.Time
	// Dir holds all of the harness's files. Its name has special characters, and is too long for a socket's path.
	Dir string
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// New boots the base image, leaves a file and a process in it, and bakes it.
func New(t *testing.T, newDriver func() machine.Driver) *Harness {
	fixture.SkipIfShort(t)
	root, err := fixture.Image(image.Base)
	check(t, err)
	dir := filepath.Join(t.TempDir(), "a, b=c: "+strings.Repeat("é", 60))
	check(t, os.Mkdir(dir, 0o700))
	check(t, fixture.BuildPrograms(dir))
	program, err := os.ReadFile(filepath.Join(dir, "cubby-agent"))
	check(t, err)
	// The contract's policies allow nothing, so this resolver is never asked.
	resolver := netip.MustParseAddrPort("127.0.0.1:9")
	network, err := gateway.NewNetwork(gateway.Config{DNS: []netip.AddrPort{resolver}})
	check(t, err)
	h := &Harness{
		NewDriver: newDriver, Dir: dir, Launcher: instance.Launcher{Driver: newDriver(), Network: network},
		Guest: machine.Guest{
			Kernel: root.Kernel(), Initramfs: filepath.Join(dir, "initramfs"), Root: root.Root(), Size: guestSize,
		},
	}
	h.Info, err = h.Launcher.Driver.Probe(t.Context(), h.Guest.Kernel)
	check(t, err)
	key, err := seal.Create(filepath.Join(dir, "key"))
	check(t, err)
	h.Snapshots = &snapshot.Store{Dir: filepath.Join(dir, "captures"), Key: key}
	check(t, root.WriteInitramfs(h.Guest.Initramfs, program))

	bootDir := h.NewDir(t)
	booted, err := h.Launcher.Boot(t.Context(), bootDir, h.Guest, gateway.Policy{})
	check(t, err)
	Shell(t, booted.Instance, "echo on disk > baked; echo in memory > /dev/shm/baked; "+
		"head -c 128M /dev/zero > /dev/shm/large; sleep 100000 >/dev/null 2>&1 &")
	h.Snapshot, err = booted.Bake(t.Context(), filepath.Join(dir, "snapshot"))
	check(t, err)
	h.BakedAt = time.Now()
	RequireGone(t, bootDir)
	return h
}

// NewDir names a machine's folder, and removes the machine when the test ends.
func (h *Harness) NewDir(t testing.TB) string {
	dir := filepath.Join(h.Dir, "machines", core.NewID("m"))
	t.Cleanup(func() { check(t, h.Launcher.Driver.Remove(dir)) })
	return dir
}

// Restore starts a copy of the snapshot, and returns it with its folder.
func (h *Harness) Restore(t testing.TB) (*instance.Instance, string) {
	t.Helper()
	return h.Start(t, h.Snapshot)
}

// Shell runs a command that must succeed, and returns its trimmed output.
func Shell(t testing.TB, guest *instance.Instance, cmd string) string {
	t.Helper()
	start := wire.Start{Cmd: cmd, Timeout: 2 * time.Minute}
	result, err := guest.Agent.Run(context.WithoutCancel(t.Context()), agentclient.NewCommandID(), start, nil)
	if err != nil || result.Code != 0 {
		t.Fatalf("%s: exit %d, %v\n%s%s", cmd, result.Code, err, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(string(result.Stdout))
}

// RequireGone fails the test if a machine has left a folder or a process.
func RequireGone(t testing.TB, dir string) {
	t.Helper()
	if _, err := os.Lstat(dir); !os.IsNotExist(err) {
		t.Errorf("the machine's folder is still there (%v)", err)
	}
	if pids := fixture.ProcessesIn(dir); len(pids) > 0 {
		t.Errorf("the machine's processes %v are still running", pids)
	}
}
