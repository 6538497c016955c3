// Package disk copies, measures and durably writes the large, sparse files that
// images and snapshots are made of.
package disk

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Used returns the space that a file or a tree takes. Holes are left out, and a file with several names counts once.
func Used(path string) (int64, error) {
	var total int64
	counted := map[uint64]bool{}
	err := filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && !counted[stat.Ino] {
			counted[stat.Ino] = true
			total += stat.Blocks * 512
		}
		return nil
	})
	return total, err
}

// Free returns the space left on path's file system.
func Free(path string) (int64, error) {
	var stats syscall.Statfs_t
	if err := syscall.Statfs(path, &stats); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	return int64(stats.Bavail) * stats.Bsize, nil
}

// Sync makes a file, or a folder's entries, durable.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	err = file.Sync()
	return errors.Join(err, file.Close())
}

// WriteAndClose writes content to a file and syncs it. It closes the file even after an error.
func WriteAndClose(file *os.File, content []byte) (err error) {
	defer func() { err = errors.Join(err, file.Close()) }()
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.Sync()
}

// SyncTree makes a folder durable with all that is in it, and its name too.
func SyncTree(dir string) error {
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return Sync(path)
	})
	if err != nil {
		return err
	}
	return Sync(filepath.Dir(dir))
}

// WriteManifest writes a small JSON file. The value must have a "version" field.
func WriteManifest(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append(text, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// WriteDurableManifest is WriteManifest for a file that a power cut must leave whole.
func WriteDurableManifest(path string, value any) error {
	draft := path + ".draft"
	if err := WriteManifest(draft, value); err != nil {
		return err
	}
	if err := Sync(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}

// ReadManifest reads what WriteManifest wrote, unless it is newer than this build knows.
func ReadManifest(path string, newestVersion int, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var header struct{ Version int }
	if err := json.Unmarshal(text, &header); err != nil || header.Version < 1 {
		return fmt.Errorf("%s is damaged", path)
	}
	if header.Version > newestVersion {
		return fmt.Errorf("%s has format %d, and this Cubby reads up to %d; upgrade it",
			path, header.Version, newestVersion)
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}
