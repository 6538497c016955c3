package gvisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/machine/pidfd"
	"cubby/internal/sys/disk"
	"cubby/internal/sys/tail"
)

const (
	identityName    = "sandbox.json"
	identityVersion = 1
	pidName         = "sandbox.pid"
)

// identity is what a server needs to find a guest's processes and drives again.
type identity struct {
	Version  int              `json:"version"`
	ID       string           `json:"id"`
	Groups   groups           `json:"groups"`
	MemoryMB int              `json:"memory_mb"`
	Baked    string           `json:"baked,omitempty"`
	Volumes  []machine.Volume `json:"volumes,omitempty"`
}

// guest implements machine.Booted.
type guest struct {
	identity
	dir   string
	runsc runsc
	// kernel is the process that is the guest's kernel, or nil if there is none.
	kernel  *pidfd.Process
	link    *link
	console tail.Buffer
	// consoleDone is closed when no process can write to the console.
	consoleDone chan struct{}

	mu sync.Mutex
	// disk and volumes are held open so that they stay mounted until Destroy, even if the guest's processes die.
	disk    *drive
	volumes []*drive
	// exitErr caches the result of exitCause.
	exitErr   error
	destroyed bool
}

func newGuest(dir string, id identity) *guest {
	return &guest{
		identity:    id,
		dir:         dir,
		runsc:       runsc{dir: dir, id: id.ID, lock: make(chan struct{}, 1)},
		consoleDone: make(chan struct{}),
	}
}

// find returns what is left of the guest in dir, or machine.ErrGone if nothing was started there.
func find(dir string) (*guest, error) {
	var id identity
	if err := disk.ReadManifest(filepath.Join(dir, identityName), identityVersion, &id); err != nil {
		// The file is not synced: only a restart of the host, which ends the processes too, can damage it.
		return nil, fmt.Errorf("%w: %w", machine.ErrGone, err)
	}
	g := newGuest(dir, id)
	return g, g.findKernel()
}

func (g *guest) findKernel() (err error) {
	text, _ := os.ReadFile(filepath.Join(g.dir, pidName)) // an interrupted start leaves no file
	if pid, _ := strconv.Atoi(strings.TrimSpace(string(text))); pid > 0 {
		g.kernel, err = pidfd.Find(pid, g.owns)
	}
	return err
}

// owns reports whether a process is in the guest's control group.
func (g *guest) owns(pid int) bool {
	membership, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)) // a process that has ended is in no group
	return strings.Contains(string(membership), "/"+g.ID+"\n")
}

func (g *guest) Link() io.ReadWriteCloser { return g.link }

func (g *guest) Usage() (machine.Usage, error) {
	memory, memoryErr := g.Groups.memory()
	used, diskErr := disk.Used(filepath.Join(g.dir, machine.DiskName))
	// Whoever holds the lock is syncing the drives, so their pending data can be left out.
	if g.mu.TryLock() {
		defer g.mu.Unlock()
		if !g.destroyed && (g.disk.failed() || slices.ContainsFunc(g.volumes, (*drive).failed)) {
			diskErr = machine.ErrWriteLost
		}
		used += g.disk.pending(filepath.Join(g.dir, machine.DiskName))
		for i, mounted := range g.volumes {
			used += mounted.pending(g.Volumes[i].Path)
		}
	}
	return machine.Usage{Memory: memory, Disk: used}, errors.Join(memoryErr, diskErr)
}

func (g *guest) Wait(ctx context.Context) error {
	select {
	case <-g.kernel.Done():
		return g.exitCause()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// exitCause says why the guest ended. The guest's kernel is not the server's child, so its exit status is unknown.
func (g *guest) exitCause() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.exitErr != nil {
		return g.exitErr
	}
	reason := "the guest's first process ended, or gVisor was killed"
	if g.Groups.RanOutOfMemory() {
		reason = "the guest outgrew its memory, and the host killed gVisor"
	} else if message := g.panicMessage(); message != "" {
		reason = "the guest's kernel panicked: " + message
	}
	if output := g.console.Last(4); output != "" {
		reason += ": " + output
	}
	g.exitErr = core.Errorf(core.CodeGuestFailed, "%s", reason)
	return g.exitErr
}

// readLog returns the start of one of runsc's logs.
func (g *guest) readLog(name string) string {
	log, err := os.Open(filepath.Join(g.dir, name))
	if err != nil {
		return ""
	}
	defer log.Close()
	start, _ := io.ReadAll(io.LimitReader(log, 16<<10)) // a partial read is enough
	return string(start)
}

// panicMessage returns the first line of the guest kernel's panic, or "" if it has not panicked.
func (g *guest) panicMessage() string {
	for line := range strings.Lines(g.readLog(panicLogName)) {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			return tail.Clean(line)
		}
	}
	return ""
}

func (g *guest) Console() string { return g.console.Last(12) }

func (g *guest) Pause(ctx context.Context) error {
	if err := g.runsc.ensureState(ctx, "pause", "paused"); err != nil {
		return err
	}
	return g.quiesceVolumes()
}

func (g *guest) Resume(ctx context.Context) error {
	if err := g.removeStamps(); err != nil {
		return err
	}
	err := g.runsc.ensureState(ctx, "resume", "running")
	// A capture has raised the limit. If lowering it fails, the next resume tries again.
	_ = g.Groups.limitMemory(g.MemoryMB)
	return err
}

func (g *guest) Destroy() error {
	if err := g.stop(); err != nil {
		return err
	}
	return os.RemoveAll(g.dir)
}

// stop kills the guest's processes, unmounts its drives and removes its groups. It leaves only the folder.
func (g *guest) stop() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.destroyed {
		return nil
	}
	if g.link != nil {
		_ = g.link.Close() // the gateway may have closed the link already
	}
	if err := g.Groups.killAll(g.owns); err != nil {
		return err
	}
	if g.kernel != nil {
		// The kernel's process has left its group, but may still be releasing its mounts.
		if err := pidfd.Kill(g.kernel); err != nil {
			return err
		}
	}
	err := errors.Join(g.unmountDrives(), g.Groups.Remove())
	g.destroyed = err == nil
	return err
}
