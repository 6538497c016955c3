package firecracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"cubby/internal/machine"
	"cubby/internal/machine/vmm"
	"cubby/internal/storage/snapshot"
	"cubby/internal/sys/disk"
)

func (m *vm) Capture(ctx context.Context, into *snapshot.Writer) error {
	state, err := m.saveState(ctx)
	if err != nil {
		return err
	}
	ram, changed, err := m.changedMemory()
	if err != nil {
		return err
	}
	if err := into.Save(ctx, memoryName, ram.Size(), changed, ram.Read); err != nil {
		return err
	}
	if err := into.SaveBytes(ctx, devicesName, state); err != nil {
		return err
	}
	for _, name := range []string{diskName, manifestName} {
		if err := into.SaveFile(ctx, name, filepath.Join(m.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// changedMemory returns a paused machine's memory, and the extents in which it differs from the template's.
// Call saveState first, because a save makes the devices finish their work in the guest's memory.
func (m *vm) changedMemory() (ram vmm.Memory, changed []disk.Extent, err error) {
	mappings, err := m.process.Mappings()
	if err != nil {
		return ram, nil, err
	}
	var shared []vmm.Region
	for _, mapping := range mappings {
		if strings.HasPrefix(mapping.Path, "/memfd:"+layerName) {
			shared = append(shared, mapping.Region)
		}
	}
	ram = vmm.Memory{Process: m.process, Regions: m.Regions}
	changed, err = ram.Written(shared...)
	return ram, changed, err
}

// saveState returns the state of a paused machine's processors and devices.
func (m *vm) saveState(ctx context.Context) ([]byte, error) {
	if err := m.api.save(ctx); err != nil {
		return nil, err
	}
	// A save flushes the drives. If a flush fails, Firecracker only logs the failure.
	if err := m.log.check(); err != nil {
		return nil, err
	}
	file, err := m.openInJail(stateFile, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxStateSize {
		return nil, fmt.Errorf("the state that Firecracker wrote has %d bytes, and the mode %v",
			info.Size(), info.Mode())
	}
	state := make([]byte, info.Size())
	_, err = io.ReadFull(file, state)
	return state, err
}

// booted implements machine.Booted.
type booted struct{ *vm }

func (m *booted) Console() string { return m.process.Output.Last(12) }

func (m *booted) Bake(ctx context.Context, snapshot string) error {
	return errors.Join(machine.Bake(snapshot, func() error { return m.saveAs(ctx, snapshot) }), m.Destroy())
}

func (m *booted) saveAs(ctx context.Context, snapshot string) error {
	if err := m.Pause(ctx); err != nil {
		return err
	}
	state, err := m.saveState(ctx)
	if err != nil {
		return err
	}
	ram, used, err := m.changedMemory()
	if err != nil {
		return err
	}
	var baked hardware
	if err := disk.ReadManifest(filepath.Join(m.dir, manifestName), snapshotVersion, &baked); err != nil {
		return err
	}
	baked.Holes = holesBetween(used, ram.Size())
	return errors.Join(
		writeMemory(ctx, filepath.Join(snapshot, memoryName), ram, used),
		m.process.Kill(),
		os.WriteFile(filepath.Join(snapshot, devicesName), state, 0o600),
		disk.WriteManifest(filepath.Join(snapshot, manifestName), baked),
		os.Rename(filepath.Join(m.dir, diskName), filepath.Join(snapshot, diskName)),
	)
}

// writeMemory writes the used pages to a sparse file. Firecracker would write the unused pages too.
func writeMemory(ctx context.Context, path string, ram vmm.Memory, used []disk.Extent) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := file.Truncate(ram.Size()); err != nil {
		return errors.Join(err, file.Close())
	}
	err = snapshot.Copy(ctx, used, ram.Read, snapshot.InPlaces(file.WriteAt))
	return errors.Join(err, file.Close())
}
