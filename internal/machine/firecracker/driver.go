// Package firecracker runs each guest in its own Firecracker process, under Firecracker's jailer.
//
// A baked snapshot is a flat memory file, a disk, and Firecracker's state. Each restored machine maps the memory file
// privately. To restore a capture, the driver stops Firecracker with ptrace before it touches that mapping, and
// overlays the capture's pages. All forks of a capture share one copy of those pages, which is called a layer.
// There is no page server, so a guest depends on no process but its own Firecracker.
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

// hardware is a snapshot's manifest. It describes the machine that the snapshot must be restored on.
type hardware struct {
	Version  int    `json:"version"`
	Driver   string `json:"driver"`
	CPU      int    `json:"cpu"`
	MemoryMB int    `json:"memory_mb"`
	// Blank is set if the memory started as zeros, and not as a baked snapshot's memory.
	Blank bool `json:"blank,omitempty"`
	// Holes are the extents in which the initial memory has only zeros.
	Holes []disk.Extent `json:"holes,omitempty"`
	// NoNesting is set if the guest was booted with VT-x and AMD-V hidden.
	NoNesting bool `json:"no_nesting,omitempty"`
}

// Options configure the driver.
type Options struct {
	// Program is Firecracker's path, or its folder. The default is $CUBBY_FIRECRACKER, or else firecracker on PATH.
	Program string
	// CacheDir caches the KVM probe's result until the host restarts. If CacheDir is empty, the probe always runs.
	CacheDir string
	Rates    machine.Rates
}

// Driver implements machine.Driver.
type Driver struct {
	*Programs
	rates  machine.Rates
	kvm    vmm.Probe
	layers sharedLayers
	// wrapConn, if set, wraps each connection to the API. Tests use it to record the requests.
	wrapConn func(net.Conn) net.Conn
}

// New returns a driver, or an error that lists what the host lacks. It boots no guest to find out.
func New(ctx context.Context, options Options) (*Driver, error) {
	programs, err := Find(options.Program)
	if err != nil {
		return nil, errors.Join(err, Lacking())
	}
	_, versionErr := programs.Version(ctx)
	if err := errors.Join(versionErr, Lacking()); err != nil {
		return nil, err
	}
	return &Driver{
		Programs: programs,
		rates:    options.Rates,
		kvm:      vmm.Probe{CacheDir: options.CacheDir, Driver: Name, Retry: true},
	}, nil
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
		j.volumes = guest.From.Volumes
		err = guest.From.CopyDisk(ctx, dir)
	}
	if err := errors.Join(err, disk.WriteManifest(filepath.Join(dir, manifestName), j.hardware)); err != nil {
		return nil, err
	}
	j.addDrives(guest.Root)
	j.files = append(j.files,
		file{name: kernelFile, source: guest.Kernel},
		file{name: initramfsFile, source: guest.Initramfs},
	)
	m, err := d.start(ctx, j)
	if err != nil {
		return nil, err
	}
	if err := m.api.configure(ctx, j.hardware, d.rates); err != nil {
		return nil, m.failStart(ctx, err)
	}
	if err := m.startGuest(ctx, j.hardware, m.api.boot, nil); err != nil {
		return nil, m.failStart(ctx, err)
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
	var overlay overlayFunc
	switch {
	case from.Changes != nil && from.Forked:
		j.layer, err = d.layers.acquire(ctx, from.Changes)
		if err != nil {
			return nil, err
		}
		overlay = j.layer.overlay
	case from.Changes != nil:
		overlay = func(ram vmm.Memory, _ *tracee) error { return from.Changes.Load(ctx, memoryName, ram.Write) }
	}
	m, err := d.start(ctx, j)
	if err != nil {
		j.layer.release()
		return nil, err
	}
	m.holdLayer(j.layer)
	if err := m.startGuest(ctx, j.hardware, m.api.load, overlay); err != nil {
		return nil, m.failStart(ctx, err)
	}
	if err := m.api.setRates(ctx, j.volumes, d.rates); err != nil {
		return nil, m.failStart(ctx, err)
	}
	return m, nil
}

// unpack copies a saved machine's disk and manifest into dir, and returns the jail that restores the machine.
func unpack(ctx context.Context, dir string, from machine.Source) (j jail, err error) {
	j.dir, j.volumes = dir, from.Volumes
	if err := from.CopyManifest(ctx, dir, Name, snapshotVersion, &j.hardware); err != nil {
		return j, err
	}
	if err := j.checkNesting(os.DirFS("/")); err != nil {
		return j, err
	}
	state := file{name: savedFile}
	memory := file{name: memoryFile, source: filepath.Join(from.Baked, memoryName)}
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

// Adopt is Driver.Adopt without a driver. It needs no installed Firecracker, because a jail has its own copy.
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
	m.link, err = machine.OpenInNetworkOf(process.PID, openLink)
	if err != nil {
		return nil, err
	}
	m.Share.countUntil(process.Done())
	return m, nil
}

// Remove implements machine.Driver.
func (*Driver) Remove(dir string) error { return Remove(dir) }

// Owns reports whether the machine in dir is this driver's.
func Owns(dir string) bool {
	id, err := vmm.ReadIdentity(dir)
	return err == nil && id.Program == programName
}

// Remove is Driver.Remove without a driver. It needs no installed Firecracker.
func Remove(dir string) error {
	if err := vmm.End(dir); err != nil {
		return err
	}
	// Only a restart of the host can damage the record, and a restart removes the control groups too.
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
