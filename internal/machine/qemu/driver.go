// Package qemu runs guests on QEMU's microvm machine, with KVM where it works and emulated elsewhere.
//
// A baked snapshot is a flat memory file, a disk, and the devices' state. Each copy maps the memory privately, so the
// pages that it does not write are shared. A capture reads the written pages out of QEMU's address space, and a restore
// writes them back.
package qemu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/machine/vmm"
	"cubby/internal/sys/disk"
)

// Name is the driver's name.
const Name = "qemu"

const programName = "QEMU"

// The files in a machine's folder, and in a baked snapshot. A capture's parts have the same names.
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
	QEMU     string `json:"qemu"`
	KVM      bool   `json:"kvm"`
	CPU      int    `json:"cpu"`
	MemoryMB int    `json:"memory_mb"`
	// Blank is set if the memory started as zeros, and not as a baked snapshot's.
	Blank bool `json:"blank,omitempty"`
	// KernelNote is the offset of the kernel's VMCOREINFO note in memory, if the bake found it; see freepages.
	KernelNote int64 `json:"kernel_note,omitempty"`
}

// Options configure the driver.
type Options struct {
	// Program is QEMU's path. The default is $CUBBY_QEMU, or else qemu-system-x86_64 on PATH.
	Program string
	// CacheDir stores the KVM probe's answer until the host restarts. If it is empty, every driver probes.
	CacheDir string
	// Host lets emulated guests run VMs of their own. It is for tests on a machine without KVM.
	Host bool
}

// Driver implements machine.Driver.
type Driver struct {
	program string
	host    bool
	kvm     vmm.Probe

	mu      sync.Mutex
	version string
}

// New finds QEMU.
func New(options Options) (*Driver, error) {
	name := cmp.Or(options.Program, os.Getenv("CUBBY_QEMU"), "qemu-system-x86_64")
	program, err := exec.LookPath(name)
	if err != nil {
		return nil, fmt.Errorf("%s is not installed; run: sudo apt-get install qemu-system-x86", name)
	}
	program, err = filepath.Abs(program)
	if err != nil {
		return nil, fmt.Errorf("find %s: %w", name, err)
	}
	return &Driver{program: program, host: options.Host, kvm: vmm.Probe{CacheDir: options.CacheDir, Driver: Name}}, nil
}

// Boot implements machine.Driver.
func (d *Driver) Boot(ctx context.Context, dir string, guest machine.Guest) (_ machine.Booted, err error) {
	probed, err := d.Probe(ctx, guest.Kernel)
	if err != nil {
		return nil, err
	}
	if err := machine.MakeFolder(dir); err != nil {
		return nil, err
	}
	defer d.removeOnError(dir, &err)
	spec := hardware{
		Version: snapshotVersion, Driver: Name, QEMU: probed.VMM, KVM: probed.Isolation == core.KVM,
		CPU: guest.Size.CPU, MemoryMB: guest.Size.MemoryMB, Blank: guest.From != nil,
	}
	memory, sharing := filepath.Join(dir, memoryName), ",share=on"
	var volumes []machine.Volume
	if guest.From == nil {
		err = machine.MakeDisk(ctx, filepath.Join(dir, diskName), guest.Size.DiskMB)
	} else {
		sharing, volumes = ",share=off", guest.From.Volumes
		err = guest.From.CopyDisk(ctx, dir)
	}
	if err != nil {
		return nil, err
	}
	if err := makeBlank(memory, spec.MemoryMB); err != nil {
		return nil, fmt.Errorf("make the guest's memory file: %w", err)
	}
	if err := disk.WriteManifest(filepath.Join(dir, manifestName), spec); err != nil {
		return nil, err
	}
	c := d.newCommand(dir)
	c.addMachine(spec, c.pathOf(memory, giveToVMM)+sharing, c.pathOf(guest.Root), volumes)
	c.addKernel(guest.Kernel, c.addInitramfs(guest.Initramfs))
	m, control, err := c.startMachine(ctx)
	if err != nil {
		return nil, err
	}
	return &booted{m}, control.Close()
}

// Adopt implements machine.Driver.
func (d *Driver) Adopt(ctx context.Context, dir string) (machine.Machine, error) {
	p, err := vmm.Find(dir)
	if err != nil {
		return nil, err
	}
	control, err := dialControl(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	var status struct{ Status string }
	if err := control.call("query-status", nil, &status); err != nil {
		return nil, err
	}
	if status.Status != "running" && status.Status != "paused" {
		return nil, fmt.Errorf("%w: QEMU says %q", machine.ErrGone, status.Status)
	}
	// Stopping drops the frames that QEMU queued for the former server. Otherwise QEMU would wait on them for ever.
	if err := control.call("stop", nil, nil); err != nil {
		return nil, err
	}
	link, err := dialLink(dir)
	if err != nil {
		return nil, err
	}
	return &vm{dir: dir, process: p, link: link}, nil
}

// Remove implements machine.Driver.
func (*Driver) Remove(dir string) error { return Remove(dir) }

// Owns reports whether the machine in dir is this driver's.
func Owns(dir string) bool {
	id, err := vmm.ReadIdentity(dir)
	return err == nil && id.Program == programName
}

// Remove is Driver.Remove for a host that may have no QEMU.
func Remove(dir string) error {
	if err := vmm.End(dir); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

func (d *Driver) removeOnError(dir string, err *error) {
	if *err != nil {
		*err = errors.Join(*err, d.Remove(dir))
	}
}
