package qemu

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"cubby/internal/machine"
	"cubby/internal/storage/snapshot"
	"cubby/internal/sys/disk"
)

// maxDevicesSize is hundreds of times the size of the state that QEMU normally writes.
const maxDevicesSize = 64 << 20

// withControl calls use with a new connection to QEMU's monitor.
func (m *vm) withControl(ctx context.Context, use func(*control) error) error {
	control, err := dialControl(ctx, m.dir)
	if err != nil {
		return err
	}
	defer control.Close()
	return use(control)
}

func (m *vm) Pause(ctx context.Context) error {
	var drives []struct {
		Stats struct {
			Writes  int64 `json:"failed_wr_operations"`
			Flushes int64 `json:"failed_flush_operations"`
		}
	}
	err := m.withControl(ctx, func(c *control) error {
		if err := c.call("stop", nil, nil); err != nil {
			// A failed write can be why the stop failed, and takes precedence if the counters show one.
			_ = c.call("query-blockstats", nil, &drives)
			return err
		}
		return c.call("query-blockstats", nil, &drives)
	})
	for _, drive := range drives {
		if drive.Stats.Writes+drive.Stats.Flushes > 0 {
			return machine.ErrWriteLost
		}
	}
	return err
}

// CheckWrites never fails, because QEMU reports a failed write to the guest itself.
func (m *vm) CheckWrites() error { return nil }

func (m *vm) Resume(ctx context.Context) error {
	return m.withControl(ctx, func(c *control) error { return c.call("cont", nil, nil) })
}

func (m *vm) GrowVolume(ctx context.Context, drive int, size int64) error {
	return m.withControl(ctx, func(c *control) error {
		return c.call("block_resize", map[string]any{"device": volumeID(drive), "size": size}, nil)
	})
}

func (m *vm) Capture(ctx context.Context, into *snapshot.Writer) error {
	var spec hardware
	if err := disk.ReadManifest(filepath.Join(m.dir, manifestName), snapshotVersion, &spec); err != nil {
		return err
	}
	if err := m.saveDevices(ctx); err != nil {
		return err
	}
	ram, err := m.findMemory(spec.MemoryMB)
	if err != nil {
		return err
	}
	pages, err := pagesToKeep(ram, spec)
	if err != nil {
		return err
	}
	if err := into.Save(ctx, memoryName, ram.Size(), pages, ram.Read); err != nil {
		return err
	}
	for _, name := range []string{diskName, devicesName, manifestName} {
		if err := into.SaveFile(ctx, name, filepath.Join(m.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// saveDevices writes the devices' state to the machine's folder. xen-save-devices-state is the only command that leaves
// out private memory. Despite its name, it needs no Xen.
func (m *vm) saveDevices(ctx context.Context) error {
	path := filepath.Join(m.dir, devicesName)
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	if err := giveToVMM(path); err != nil {
		return err
	}
	// Unless told that this is no live migration, QEMU would give up its disks.
	err := m.withControl(ctx, func(c *control) error {
		return c.call("xen-save-devices-state", map[string]any{"filename": devicesName, "live": false}, nil)
	})
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() > maxDevicesSize {
		return fmt.Errorf("QEMU wrote %d bytes of device state", info.Size())
	}
	return nil
}
