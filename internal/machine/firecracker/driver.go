// Package firecracker runs each guest in a Firecracker of its own, under its jailer.
//
// A baked snapshot is a flat memory file, a disk, and Firecracker's state. Each
// copy maps the memory privately. A capture's pages are laid over that mapping
// before Firecracker looks at it, from one copy that all its forks share.
// No process serves pages, so there is none whose death a guest could notice.
package firecracker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"cubby/internal/machine"
	"cubby/internal/machine/vmm"
	"cubby/internal/sys/disk"
)

// Name is the driver's name.
const Name = "firecracker"

const programName = "Firecracker"

// The files in a baked snapshot. A capture's parts have the same names.
const (
	memoryName   = machine.MemoryPart
	diskName     = machine.DiskName
	devicesName  = "devices"
	manifestName = machine.ManifestName
)

const snapshotVersion = 1

// hardware is what a snapshot must be restored on.
type hardware struct {
	Version  int    `json:"version"`
	Driver   string `json:"driver"`
	CPU      int    `json:"cpu"`
	MemoryMB int    `json:"memory_mb"`
	// Blank is set if the memory started as zeros, and not as a baked snapshot's.
	Blank bool `json:"blank,omitempty"`
	// Holes are where the memory that it started from has only zeros.
	Holes []disk.Extent `json:"holes,omitempty"`
	// NoNesting is set if the guest was booted with VT-x and AMD-V hidden.
	NoNesting bool `json:"no_nesting,omitempty"`
}

// Options configure the driver.
type Options struct {
	// Program is Firecracker's path, or its folder. The default is $CUBBY_FIRECRACKER, or else firecracker on PATH.
	Program string
	// CacheDir remembers the KVM probe until the host restarts. If empty, it is always run.
	CacheDir string
	Rates    machine.Rates
}

// Driver implements machine.Driver.
type Driver struct {
	*Programs
	rates  machine.Rates
	kvm    vmm.Probe
	layers sharedLayers
	// overhear is for the tests that record the API.
	overhear func(net.Conn) net.Conn
}

// New returns an error if it is plain without a boot that no guest could start.
func New(ctx context.Context, options Options) (*Driver, error) {
	programs, err := Find(options.Program)
	if err == nil {
		_, err = programs.Version(ctx)
	}
	if err := errors.Join(err, Lacking()); err != nil {
		return nil, err
	}
	return &Driver{Programs: programs, rates: options.Rates, kvm: vmm.Probe{CacheDir: options.CacheDir, Driver: Name, Retry: true}}, nil
}

// Boot implements machine.Driver.
func (d *Driver) Boot(ctx context.Context, dir string, guest machine.Guest) (_ machine.Booted, err error) {
	if err := machine.MakeFolder(dir); err != nil {
		return nil, err
	}
	defer removeOnError(dir, &err)
	j := jail{dir: dir, hardware: hardware{
		Version: snapshotVersion, Driver: Name, CPU: guest.Size.CPU, MemoryMB: guest.Size.MemoryMB,
		Blank: guest.From != nil, NoNesting: true,
	}}
	if guest.From == nil {
		err = machine.MakeDisk(ctx, filepath.Join(dir, diskName), guest.Size.DiskMB)
	} else {
		j.volumes, err = guest.From.Volumes, guest.From.CopyDisk(ctx, dir)
	}
	if err := errors.Join(err, disk.WriteManifest(filepath.Join(dir, manifestName), j.hardware)); err != nil {
		return nil, err
	}
	j.addDrives(guest.Root)
	j.files = append(j.files, file{name: kernelFile, source: guest.Kernel}, file{name: initramfsFile, source: guest.Initramfs})
	m, err := d.start(ctx, j)
	if err != nil {
		return nil, err
	}
	if err = m.api.configure(ctx, j.hardware, d.rates); err == nil {
		err = m.withMemory(ctx, j.hardware, m.api.boot, nil)
	}
	if err != nil {
		return nil, m.abandon(ctx, err)
	}
	return &booted{m}, nil
}

// Restore implements machine.Driver.
func (d *Driver) Restore(ctx context.Context, dir string, from machine.Source) (_ machine.Machine, err error) {
	if err := machine.MakeFolder(dir); err != nil {
		return nil, err
	}
	defer removeOnError(dir, &err)
	j, err := unpack(ctx, dir, from)
	if err != nil {
		return nil, err
	}
	var layer *sharedLayer
	var lay layFunc
	if from.Changes != nil && from.Forked {
		if layer, err = d.layers.take(ctx, from.Changes); err != nil {
			return nil, err
		}
		j.layer, lay = layer, layer.lay
	} else if from.Changes != nil {
		lay = func(ram vmm.Memory, _ *tracee) error { return from.Changes.Load(ctx, memoryName, ram.Write) }
	}
	m, err := d.start(ctx, j)
	if err != nil {
		layer.release()
		return nil, err
	}
	m.keep(layer)
	if err = m.withMemory(ctx, j.hardware, m.api.load, lay); err == nil {
		err = m.api.limit(ctx, j.volumes, d.rates)
	}
	if err != nil {
		return nil, m.abandon(ctx, err)
	}
	return m, nil
}

// unpack gives a machine's folder its disk and its manifest, and returns the jail that restores it.
func unpack(ctx context.Context, dir string, from machine.Source) (j jail, err error) {
	j.dir, j.volumes = dir, from.Volumes
	if err := from.CopyManifest(ctx, dir, Name, snapshotVersion, &j.hardware); err != nil {
		return j, err
	}
	if err := j.checkNesting(os.DirFS("/")); err != nil {
		return j, err
	}
	state, memory := file{name: savedFile}, file{name: memoryFile, source: filepath.Join(from.Baked, memoryName)}
	if from.Changes == nil {
		state.content, err = os.ReadFile(filepath.Join(from.Baked, devicesName))
	} else {
		state.content, err = from.Changes.LoadBytes(ctx, devicesName)
	}
	if j.Blank {
		memory = file{name: memoryFile, size: int64(j.MemoryMB) << 20}
		j.Holes = []disk.Extent{{Length: memory.size}}
	}
	j.addDrives(from.Root)
	j.files = append(j.files, state, memory)
	return j, errors.Join(err, from.CopyDisk(ctx, dir))
}

// Adopt implements machine.Driver.
func (*Driver) Adopt(ctx context.Context, dir string) (machine.Machine, error) {
	return Adopt(ctx, dir)
}

// Adopt is Driver.Adopt, which needs no program: a jail has its own copy.
func Adopt(ctx context.Context, dir string) (machine.Machine, error) {
	process, err := vmm.Find(dir)
	if err != nil {
		return nil, err
	}
	m := &vm{dir: dir, process: process}
	if err := disk.ReadManifest(filepath.Join(dir, recordName), recordVersion, &m.record); err != nil {
		return nil, err
	}
	if len(m.Regions) == 0 {
		return nil, fmt.Errorf("%w: it had not started", machine.ErrGone)
	}
	m.api = api{dial: m.dialAPI}
	// A machine that an older Cubby started has no log.
	if err := m.openLog(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := errors.Join(m.followConsole(), m.Pause(ctx)); err != nil {
		return nil, err
	}
	if m.link, err = machine.OpenInNetworkOf(process.PID, openLink); err != nil {
		return nil, err
	}
	m.Share.holdUntil(process.Done())
	return m, nil
}

// Remove implements machine.Driver.
func (*Driver) Remove(dir string) error { return Remove(dir) }

// Owns reports whether the machine in dir is this driver's.
func Owns(dir string) bool {
	id, err := vmm.ReadIdentity(dir)
	return err == nil && id.Program == programName
}

// Remove is Driver.Remove, which needs no program.
func Remove(dir string) error {
	if err := vmm.End(dir); err != nil {
		return err
	}
	// Only a restart of the host, which removes its groups too, can damage the record.
	var r record
	if disk.ReadManifest(filepath.Join(dir, recordName), recordVersion, &r) == nil {
		if err := r.Groups.Remove(); err != nil {
			return err
		}
	}
	return os.RemoveAll(dir)
}

func removeOnError(dir string, err *error) {
	if *err != nil {
		*err = errors.Join(*err, Remove(dir))
	}
}
