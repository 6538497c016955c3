// Package gvisor runs guests on gVisor, for hosts without KVM. Each guest has its own kernel, which is a process.
//
// A guest gets the files that a VM would: the image, overlaid with the guest's own disk, and its volumes. But the
// host's kernel mounts them, in a namespace that ends with the guest, and the guest never sees their blocks.
// A guest's saved memory is runsc's checkpoint.
package gvisor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"cubby/internal/machine"
	"cubby/internal/machine/image"
	"cubby/internal/sys/disk"
)

// Name is the driver's name.
const Name = "gvisor"

// agentName is the guest agent's file. A baked snapshot has it, as do the folder and the captures of a booted machine.
const agentName = "agent"

const snapshotVersion = 1

// hardware is a snapshot's manifest. It describes the machine that the snapshot must be restored on.
type hardware struct {
	Version  int    `json:"version"`
	Driver   string `json:"driver"`
	Runsc    string `json:"runsc"`
	CPU      int    `json:"cpu"`
	MemoryMB int    `json:"memory_mb"`
	// Booted is set if the machine was not restored, and so takes neither agent nor pages from a baked snapshot.
	Booted bool `json:"booted,omitempty"`
}

// Options configure the driver.
type Options struct {
	// Program is the runsc for new guests. The default is $CUBBY_RUNSC, runsc on PATH, or the newest in CacheDir.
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
	p := plan{
		program: d.program, dir: dir, image: guest.Root,
		agent: filepath.Join(dir, agentName), command: []string{"start"},
	}
	p.hardware = hardware{
		Version: snapshotVersion, Driver: Name, Runsc: info.VMM,
		CPU: guest.Size.CPU, MemoryMB: guest.Size.MemoryMB, Booted: true,
	}
	if guest.From != nil {
		p.volumes = guest.From.Volumes
	}
	if err := prepareDisk(ctx, dir, guest); err != nil {
		return nil, err
	}
	if err := writeAgent(p.agent, agent); err != nil {
		return nil, err
	}
	if err := disk.WriteManifest(filepath.Join(dir, machine.ManifestName), p.hardware); err != nil {
		return nil, err
	}
	return d.start(ctx, p)
}

// prepareDisk gives a guest that is about to boot an empty disk, or a copy of a saved machine's disk.
func prepareDisk(ctx context.Context, dir string, guest machine.Guest) error {
	if guest.From == nil {
		return machine.MakeDisk(ctx, filepath.Join(dir, machine.DiskName), guest.Size.DiskMB)
	}
	// Copying the manifest checks that this driver saved the disk.
	if err := guest.From.CopyManifest(ctx, dir, Name, snapshotVersion, &hardware{}); err != nil {
		return err
	}
	return guest.From.CopyDisk(ctx, dir)
}

func writeAgent(path string, program []byte) error {
	return errors.Join(os.WriteFile(path, program, 0o700), os.Chmod(path, 0o755))
}

// Restore implements machine.Driver.
func (d *Driver) Restore(ctx context.Context, dir string, from machine.Source) (_ machine.Machine, err error) {
	if err := machine.MakeFolder(dir); err != nil {
		return nil, err
	}
	defer removeOnError(dir, &err)
	p := plan{
		dir: dir, image: from.Root, volumes: from.Volumes,
		agent: filepath.Join(from.Baked, agentName), baked: from.Baked,
	}
	if err := from.CopyManifest(ctx, dir, Name, snapshotVersion, &p.hardware); err != nil {
		return nil, err
	}
	p.program, err = d.programFor(ctx, p.Runsc)
	if err != nil {
		return nil, err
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
		// runsc keeps the files open. If they cannot be removed now, they are removed with the machine's folder.
		defer func() { _ = os.RemoveAll(checkpoint) }()
	}
	if err := from.CopyDisk(ctx, dir); err != nil {
		return nil, err
	}
	// With --background, the guest runs while its pages are still being read.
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
	g.runsc.program = d.programForRunning(ctx, dir)
	if err := g.reattach(ctx); err != nil {
		return nil, errors.Join(err, g.closeDrives())
	}
	return g, nil
}

// programForRunning returns the runsc that started the guest in dir. If that has gone, it returns the runsc for new
// guests, which may well be able to pause and save the guest.
func (d *Driver) programForRunning(ctx context.Context, dir string) string {
	var spec hardware
	if err := disk.ReadManifest(filepath.Join(dir, machine.ManifestName), snapshotVersion, &spec); err != nil {
		return d.program
	}
	program, err := d.programFor(ctx, spec.Runsc)
	if err != nil {
		return d.program
	}
	return program
}

// reattach opens the drives and the link of a guest that another server started, and pauses the guest.
func (g *guest) reattach(ctx context.Context) (err error) {
	if err := errors.Join(g.reopenDrives(), g.removeCheckpoints()); err != nil {
		return err
	}
	if err := g.Pause(ctx); err != nil {
		return err
	}
	g.link, err = reopenLink(g.kernel.PID)
	return err
}

// Remove implements machine.Driver.
func (*Driver) Remove(dir string) error { return Remove(dir) }

// Remove is Driver.Remove without a driver. It needs no installed runsc.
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
