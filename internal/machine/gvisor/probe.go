package gvisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"cubby/internal/core"
	"cubby/internal/machine"
)

const (
	probeTimeout   = time.Minute
	probeDirPrefix = "gvisor-probe-"
)

// probeResult is the cached result of a probe that passed.
type probeResult struct {
	// program is the file that was probed. An upgrade replaces it under a running server.
	program os.FileInfo
	version string
}

// isFor reports whether the result is about this very file. A nil result is about none.
func (r *probeResult) isFor(program os.FileInfo) bool {
	return r != nil && os.SameFile(r.program, program) && r.program.ModTime().Equal(program.ModTime())
}

// Probe implements machine.Driver. It needs no kernel.
func (d *Driver) Probe(ctx context.Context, _ string) (machine.Info, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	program, err := os.Stat(d.program)
	if err != nil {
		return machine.Info{}, fmt.Errorf("%s has gone; %s", d.program, install)
	}
	if !d.probed.isFor(program) {
		version, err := d.Version(ctx)
		if err != nil {
			return machine.Info{}, err
		}
		if err := d.tryBoot(ctx); err != nil {
			return machine.Info{}, err
		}
		d.probed = &probeResult{program, version}
	}
	platform := core.Platform{Driver: Name, VMM: d.probed.version, CPU: machine.Processor()}
	return machine.Info{
		Platform:    platform,
		Isolation:   core.GVisor,
		Fingerprint: fmt.Sprintln(snapshotVersion, platform, flags),

		RestoresOnSavingVersion: true,
	}, nil
}

// tryBoot checks that gVisor runs on this host. Its error says whether the host is only busy, or lacks something.
func (d *Driver) tryBoot(ctx context.Context) error {
	if err := Lacking(); err != nil {
		return err
	}
	dir, err := d.newProbeDir()
	if err != nil {
		return err
	}
	p := plan{
		hardware: hardware{CPU: 1, MemoryMB: 256},
		program:  d.program, dir: dir, image: filepath.Join(dir, "image"), agent: d.program,
	}
	defer d.images.release(p.image)
	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	g, err := d.bootEmpty(limited, p)
	if err == nil {
		return g.Destroy()
	}
	err = errors.Join(err, Remove(dir))
	// The cause must be one line with no semicolon, since a semicolon starts the remedy.
	cause := strings.NewReplacer("\n", ", ", ";", ",").Replace(err.Error())
	if strings.Contains(cause, "sidecar") {
		return fmt.Errorf("%s lacks a program of its own (%s); put the same release's gvisor-bin folder beside it",
			d.program, cause)
	}
	if limited.Err() == nil && !strings.Contains(strings.ToLower(cause), syscall.ENOSPC.Error()) {
		return fmt.Errorf("gVisor does not run here (%s); it needs CAP_SYS_ADMIN, overlayfs, "+
			"and a place to make control groups, as docs/reference/drivers.md says", cause)
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return core.Errorf(core.CodeHostBusy, "the host is too busy or too full to try gVisor (%s); try again", cause)
}

// bootEmpty boots a guest's kernel with a real guest's mounts, link and groups, and starts no program on it.
func (d *Driver) bootEmpty(ctx context.Context, p plan) (*guest, error) {
	for _, path := range []string{p.image, filepath.Join(p.dir, machine.DiskName)} {
		if err := machine.MakeDisk(ctx, path, 64); err != nil {
			return nil, err
		}
	}
	return d.start(ctx, p)
}

// newProbeDir makes a probe's folder in the cache, or if that fails, among the temporary files.
func (d *Driver) newProbeDir() (string, error) {
	if d.cacheDir != "" && os.MkdirAll(d.cacheDir, 0o755) == nil {
		d.removeStaleProbes()
		if dir, err := os.MkdirTemp(d.cacheDir, probeDirPrefix); err == nil {
			return dir, nil
		}
	}
	return os.MkdirTemp("", "cubby-"+probeDirPrefix)
}

// removeStaleProbes removes the guests of servers that were killed during a probe. If it fails, the next probe tries
// again.
func (d *Driver) removeStaleProbes() {
	entries, _ := os.ReadDir(d.cacheDir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !strings.HasPrefix(entry.Name(), probeDirPrefix) {
			continue
		}
		// Only root's folders are trusted, since a folder's files say which processes to kill.
		if info.Sys().(*syscall.Stat_t).Uid == 0 && time.Since(info.ModTime()) > 2*probeTimeout {
			_ = Remove(filepath.Join(d.cacheDir, entry.Name()))
		}
	}
}

// Lacking returns the first thing that this user or host lacks for gVisor. It boots no guest to find out.
func Lacking() error {
	if os.Geteuid() != 0 {
		return errors.New("gVisor restores a guest only for root; run the server as root")
	}
	for _, need := range []struct{ device, module string }{{tunDevice, "tun"}, {loopControl, "loop"}} {
		device, err := os.OpenFile(need.device, os.O_RDWR, 0)
		if err != nil {
			return fmt.Errorf("gVisor needs %s (%w); run: modprobe %s, or give the container that device",
				need.device, errors.Unwrap(err), need.module)
		}
		_ = device.Close() // nothing was written
	}
	return nil
}
