// Package gvisor runs guests on gVisor: a kernel of their own that is a process, for hosts without KVM.
//
// A guest gets the files that a VM would: the image, overlaid with a disk of its
// own, and its volumes. But the host's kernel mounts them, in a namespace that ends
// with the guest, and the guest never sees their blocks. Its memory is runsc's checkpoint.
package gvisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"cubby/internal/machine"
	"cubby/internal/machine/image"
	"cubby/internal/sys/disk"
)

// Name is the driver's name.
const Name = "gvisor"

// agentName is in a baked snapshot, and in the folder and the captures of a machine that was booted.
const agentName = "agent"

const snapshotVersion = 1

// hardware is what a snapshot must be restored on.
type hardware struct {
	Version  int    `json:"version"`
	Driver   string `json:"driver"`
	Runsc    string `json:"runsc"`
	CPU      int    `json:"cpu"`
	MemoryMB int    `json:"memory_mb"`
	// Booted is set if it started afresh, so that it takes neither agent nor pages from a baked snapshot.
	Booted bool `json:"booted,omitempty"`
}

// Options configure the driver.
type Options struct {
	// Program is runsc's path. The default is $CUBBY_RUNSC, or else runsc on PATH or in CacheDir's bin.
	Program  string
	CacheDir string
}

// Driver implements machine.Driver.
type Driver struct {
	program, cacheDir string
	images            imageMounts

	mu     sync.Mutex
	probed *probeResult
}

// Boot implements machine.Driver.
func (d *Driver) Boot(ctx context.Context, dir string, guest machine.Guest) (_ machine.Booted, err error) {
	info, err := d.Probe(ctx, "")
	if err != nil {
		return nil, err
	}
	agent, err := image.AgentIn(guest.Initramfs)
	if err != nil {
		return nil, err
	}
	if err := machine.MakeFolder(dir); err != nil {
		return nil, err
	}
	defer removeOnError(dir, &err)
	p := plan{dir: dir, image: guest.Root, agent: filepath.Join(dir, agentName), command: []string{"start"}}
	if guest.From == nil {
		err = machine.MakeDisk(ctx, filepath.Join(dir, machine.DiskName), guest.Size.DiskMB)
	} else if err = guest.From.CopyManifest(ctx, dir, Name, snapshotVersion, &hardware{}); err == nil {
		p.volumes, err = guest.From.Volumes, guest.From.CopyDisk(ctx, dir)
	}
	p.hardware = hardware{snapshotVersion, Name, info.VMM, guest.Size.CPU, guest.Size.MemoryMB, true}
	if err := errors.Join(err, writeAgent(p.agent, agent), disk.WriteManifest(filepath.Join(dir, machine.ManifestName), p.hardware)); err != nil {
		return nil, err
	}
	return d.start(ctx, p)
}

func writeAgent(path string, program []byte) error {
	return errors.Join(os.WriteFile(path, program, 0o700), os.Chmod(path, 0o755))
}

// Restore implements machine.Driver.
func (d *Driver) Restore(ctx context.Context, dir string, from machine.Source) (_ machine.Machine, err error) {
	info, err := d.Probe(ctx, "")
	if err != nil {
		return nil, err
	}
	if err := machine.MakeFolder(dir); err != nil {
		return nil, err
	}
	defer removeOnError(dir, &err)
	p := plan{dir: dir, image: from.Root, agent: filepath.Join(from.Baked, agentName), volumes: from.Volumes, baked: from.Baked}
	if err := from.CopyManifest(ctx, dir, Name, snapshotVersion, &p.hardware); err != nil {
		return nil, err
	}
	if p.Runsc != info.VMM {
		return nil, fmt.Errorf("runsc restores only what the same version saved, and this was saved by %s", p.Runsc)
	}
	if p.Booted {
		p.agent, p.baked = filepath.Join(dir, agentName), ""
		if err := errors.Join(from.Changes.LoadFile(ctx, agentName, p.agent), os.Chmod(p.agent, 0o755)); err != nil {
			return nil, err
		}
	}
	checkpoint := filepath.Join(from.Baked, checkpointName)
	if from.Changes != nil {
		checkpoint = filepath.Join(dir, checkpointName)
		p.unpack = func(ctx context.Context) error { return unpackCheckpoint(ctx, from.Changes, p.baked, checkpoint) }
		defer func() { _ = os.RemoveAll(checkpoint) }() // runsc has its files open; if they stay, they go with the folder
	}
	if err := from.CopyDisk(ctx, dir); err != nil {
		return nil, err
	}
	// In the background, the guest runs while its pages are still being read.
	p.command = []string{"restore", "--detach", "--background", "--image-path=" + checkpoint}
	return d.start(ctx, p)
}

// Adopt implements machine.Driver.
func (d *Driver) Adopt(ctx context.Context, dir string) (machine.Machine, error) {
	g, err := find(dir)
	if err != nil {
		return nil, err
	}
	if g.kernel == nil {
		return nil, machine.ErrGone
	}
	g.runsc.program = d.program
	if err = errors.Join(g.reopenDrives(), g.removeCheckpoints()); err == nil {
		err = g.Pause(ctx)
	}
	if err == nil {
		g.link, err = reopenLink(g.kernel.PID)
	}
	if err != nil {
		return nil, errors.Join(err, g.closeDrives())
	}
	return g, nil
}

// Remove implements machine.Driver.
func (*Driver) Remove(dir string) error { return Remove(dir) }

// Remove is Driver.Remove, which needs no runsc.
func Remove(dir string) error {
	g, err := find(dir)
	if errors.Is(err, machine.ErrGone) {
		return os.RemoveAll(dir)
	}
	if err != nil {
		return err
	}
	return g.Destroy()
}

// Owns reports whether the machine in dir is this driver's.
func Owns(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, identityName))
	return err == nil
}

func removeOnError(dir string, err *error) {
	if *err != nil {
		*err = errors.Join(*err, Remove(dir))
	}
}
