package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// The host's folders in the data folder. Each has one entry for each id.
const (
	machinesDir  = "machines"
	snapshotsDir = "snapshots"
	volumesDir   = "volumes"
	transfersDir = "transfers"
)

func (h *Host) dir(name string) string { return filepath.Join(h.config.DataDir, name) }

// removeUnrecorded removes the machines, snapshots, volumes and transfers that no record names.
// Data is written before its record and removed after it, so a crash can leave such files.
func (h *Host) removeUnrecorded(ctx context.Context) error {
	awake, err := h.config.Store.Sandboxes.Awake(ctx)
	if err != nil {
		return fmt.Errorf("list the sandboxes that were awake: %w", err)
	}
	var machineIDs []string
	for _, record := range awake {
		machineIDs = append(machineIDs, record.ID)
	}
	if err := h.removeAllBut(h.dir(machinesDir), machineIDs, h.config.Instances.Driver.Remove); err != nil {
		return fmt.Errorf("remove machines that have no record: %w", err)
	}
	if err := h.Snapshots.RemoveUnrecorded(ctx); err != nil {
		return fmt.Errorf("remove snapshots that have no record: %w", err)
	}
	if err := os.RemoveAll(h.dir(transfersDir)); err != nil {
		return fmt.Errorf("remove unfinished transfers: %w", err)
	}
	volumeIDs, err := h.config.Store.Volumes.IDs(ctx)
	if err != nil {
		return fmt.Errorf("list the volumes: %w", err)
	}
	if err := h.removeAllBut(h.dir(volumesDir), volumeIDs, os.RemoveAll); err != nil {
		return fmt.Errorf("remove volumes that have no record: %w", err)
	}
	return nil
}

// removeAllBut removes each entry of a folder whose name is not among the ids.
func (h *Host) removeAllBut(dir string, ids []string, remove func(path string) error) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	recorded := make(map[string]bool, len(ids))
	for _, id := range ids {
		recorded[id] = true
	}
	var failures []error
	for _, entry := range entries {
		if recorded[entry.Name()] {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		h.config.Logger.Warn("removing what has no record", "path", path)
		failures = append(failures, remove(path))
	}
	return errors.Join(failures...)
}
