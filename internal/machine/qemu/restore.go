package qemu

import (
	"context"
	"os"
	"path/filepath"

	"cubby/internal/machine"
	"cubby/internal/machine/vmm"
)

// Restore implements machine.Driver.
func (d *Driver) Restore(ctx context.Context, dir string, from machine.Source) (_ machine.Machine, err error) {
	if err := machine.MakeFolder(dir); err != nil {
		return nil, err
	}
	defer d.removeOnError(dir, &err)
	spec, devices, err := unpack(ctx, dir, from)
	if err != nil {
		return nil, err
	}
	version, err := d.knownVersion(ctx)
	if err != nil {
		return nil, err
	}
	c := d.newCommand(dir)
	// Before 8.2, QEMU opens even a file that it maps privately for writing.
	access, options := giveToVMM, ",share=off"
	if vmm.AtLeast(version, 8, 2) {
		access, options = showToVMM, ",share=off,readonly=on,rom=off"
	}
	base := filepath.Join(from.Baked, memoryName)
	if spec.Blank {
		base = filepath.Join(dir, memoryName)
		c.err = makeBlank(base, spec.MemoryMB)
	}
	c.addMachine(spec, c.pathOf(base, access)+options, c.pathOf(from.Root), from.Volumes)
	c.add("-serial", "null", "-incoming", "defer")
	if from.Changes != nil {
		// A stream of devices alone does not name its machine.
		c.add("-global", "migration.send-configuration=off")
	}
	m, control, err := c.startMachine(ctx)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	if from.Changes != nil {
		// Memory comes before the devices, which read their queues from it as they load.
		ram, err := m.findMemory(spec.MemoryMB)
		if err != nil {
			return nil, m.failStart(ctx, err)
		}
		if err := from.Changes.Load(ctx, memoryName, ram.Write); err != nil {
			return nil, m.failStart(ctx, err)
		}
	}
	if err := control.loadDevices(devices); err != nil {
		return nil, m.failStart(ctx, err)
	}
	return m, nil
}

// unpack gives a machine's folder its disk and its manifest, and returns the path of its devices' state.
func unpack(ctx context.Context, dir string, from machine.Source) (spec hardware, devices string, err error) {
	if err := from.CopyManifest(ctx, dir, Name, snapshotVersion, &spec); err != nil {
		return spec, "", err
	}
	devices = filepath.Join(from.Baked, devicesName)
	if from.Changes != nil {
		devices = filepath.Join(dir, devicesName)
		if err := from.Changes.LoadFile(ctx, devicesName, devices); err != nil {
			return spec, "", err
		}
	}
	return spec, devices, from.CopyDisk(ctx, dir)
}

// makeBlank makes a sparse file of zeros.
func makeBlank(path string, sizeMB int) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	return os.Truncate(path, int64(sizeMB)<<20)
}
