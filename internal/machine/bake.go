package machine

import (
	"errors"
	"fmt"
	"os"

	"cubby/internal/sys/disk"
)

// Bake makes a snapshot's folder, has fill write it, and syncs it. After a failure there is none.
func Bake(snapshot string, fill func() error) error {
	if err := os.MkdirAll(snapshot, 0o700); err != nil {
		return err
	}
	err := fill()
	if err == nil {
		err = disk.SyncTree(snapshot)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("bake: %w", err), os.RemoveAll(snapshot))
	}
	return nil
}
