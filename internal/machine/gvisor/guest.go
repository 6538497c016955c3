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

// identity finds a guest's processes and drives again.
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
	// silent is closed when nothing can add to the console.
	silent chan struct{}

	mu sync.Mutex
	// disk and volumes are held so that they stay mounted until Destroy, whatever becomes of the processes.
	disk    *drive
	volumes []*drive
	// lastWords are why it ended, once that has been asked.
	lastWords error
	destroyed bool
}

func newGuest(dir string, id identity) *guest {
	return &guest{identity: id, dir: dir, runsc: runsc{dir: dir, id: id.ID, turn: make(chan struct{}, 1)}, silent: make(chan struct{})}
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
	text, _ := os.ReadFile(filepath.Join(g.dir, pidName)) // a start that was cut short has left none
	if pid, _ := strconv.Atoi(strings.TrimSpace(string(text))); pid > 0 {
		g.kernel, err = pidfd.Find(pid, g.owns)
	}
	return err
}

func (g *guest) owns(pid int) bool {
	membership, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)) // one that has ended is in none
	return strings.Contains(string(membership), "/"+g.ID+"\n")
}

func (g *guest) Link() io.ReadWriteCloser { return g.link }

func (g *guest) Usage() (machine.Usage, error) {
	memory, memoryErr := g.Groups.memory()
	used, diskErr := disk.Used(filepath.Join(g.dir, machine.DiskName))
	// Whoever holds the lock is writing them out.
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
		return g.cause()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// cause says why the guest ended. The process is not our child, so its exit status is not to be had.
func (g *guest) cause() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lastWords != nil {
		return g.lastWords
	}
	reason := "the guest's first process ended, or gVisor was killed"
	if g.Groups.RanOutOfMemory() {
		reason = "the guest outgrew its memory, and the host killed gVisor"
	} else if words := g.panicked(); words != "" {
		reason = "the guest's kernel panicked: " + words
	}
	if output := g.console.Last(4); output != "" {
		reason += ": " + output
	}
	g.lastWords = core.Errorf(core.CodeGuestFailed, "%s", reason)
	return g.lastWords
}

// readLog returns the start of one of runsc's logs.
func (g *guest) readLog(name string) string {
	log, err := os.Open(filepath.Join(g.dir, name))
	if err != nil {
		return ""
	}
	defer log.Close()
	start, _ := io.ReadAll(io.LimitReader(log, 16<<10)) // a part will do
	return string(start)
}

// panicked returns the first line of what the guest's kernel said as it failed.
func (g *guest) panicked() string {
	for line := range strings.Lines(g.readLog(panicLogName)) {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			return tail.Clean(line)
		}
	}
	return ""
}

func (g *guest) Console() string { return g.console.Last(12) }

func (g *guest) Pause(ctx context.Context) error {
	if err := g.runsc.enter(ctx, "pause", "paused"); err != nil {
		return err
	}
	return g.restVolumes()
}

func (g *guest) Resume(ctx context.Context) error {
	if err := g.forgetStamps(); err != nil {
		return err
	}
	err := g.runsc.enter(ctx, "resume", "running")
	_ = g.Groups.limitMemory(g.MemoryMB) // a capture has raised it, and the next resume tries again
	return err
}

func (g *guest) Destroy() error {
	if err := g.end(); err != nil {
		return err
	}
	return os.RemoveAll(g.dir)
}

// end leaves nothing of the guest but its folder.
func (g *guest) end() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.destroyed {
		return nil
	}
	if g.link != nil {
		_ = g.link.Close() // its gateway may have closed it already
	}
	if err := g.Groups.empty(g.owns); err != nil {
		return err
	}
	if g.kernel != nil {
		// It has left its group, and may still be letting go of its mounts.
		if err := pidfd.Kill(g.kernel); err != nil {
			return err
		}
	}
	err := errors.Join(g.unmountDrives(), g.Groups.Remove())
	g.destroyed = err == nil
	return err
}
