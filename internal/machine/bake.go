package machine

import (
	"errors"
	"fmt"
	"os"

	"cubby/internal/sys/disk"
)

// Bake makes a snapshot's folder, calls fill to write its files, and syncs it. After a failure, the folder is removed.
func Bake(snapshot string, fill func() error) error {
	if err := os.MkdirAll(snapshot, 0o700); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return errors.Join(fmt.Errorf("bake: %w", err), os.RemoveAll(snapshot))
	}
	if err := disk.SyncTree(snapshot); err != nil {
		return errors.Join(fmt.Errorf("sync the baked snapshot: %w", err), os.RemoveAll(snapshot))
	}
	return nil
}
