package qemu

import (
	"errors"
	"os"
	"path/filepath"

	"cubby/internal/machine/qemu/freepages"
	"cubby/internal/machine/vmm"
	"cubby/internal/sys/disk"
)

// findMemory locates the guest's RAM in QEMU: the only private file mapping of the guest's size. It is one range there,
// even though the guest sees it split around its devices.
func (m *vm) findMemory(sizeMB int) (vmm.Memory, error) {
	mappings, err := m.process.Mappings()
	if err != nil {
		return vmm.Memory{}, err
	}
	for _, mapping := range mappings {
		if mapping.Access == "rw-p" && mapping.Path != "" && mapping.Size == int64(sizeMB)<<20 {
			return vmm.Memory{Process: m.process, Regions: []vmm.Region{mapping.Region}}, nil
		}
	}
	return vmm.Memory{}, errors.New("QEMU has no private mapping of the guest's memory")
}

// pagesToKeep returns the pages that a paused guest has written and not freed since.
// QEMU's own free page reporting is not used: it would punch holes in the template that all guests share.
func pagesToKeep(ram vmm.Memory, spec hardware) ([]disk.Extent, error) {
	written, err := ram.Written()
	if err != nil || spec.KernelNote == 0 {
		return written, err
	}
	// If the free pages cannot be found, it is always safe to keep every written page.
	if used, err := freepages.Drop(ram, spec.KernelNote, written); err == nil {
		return used, nil
	}
	return written, nil
}

// recordKernelNote completes the manifest of a machine that has been baked.
func recordKernelNote(snapshot string) error {
	var spec hardware
	manifest := filepath.Join(snapshot, manifestName)
	if err := disk.ReadManifest(manifest, snapshotVersion, &spec); err != nil {
		return err
	}
	memory, err := os.Open(filepath.Join(snapshot, memoryName))
	if err != nil {
		return err
	}
	defer memory.Close()
	places, err := disk.Extents(memory)
	if err != nil {
		return err
	}
	spec.KernelNote, err = freepages.FindNote(memory, places)
	if err != nil {
		return err
	}
	return disk.WriteManifest(manifest, spec)
}
