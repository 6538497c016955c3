package machine

import (
	"context"
	"math"
	"os"
	"path/filepath"

	"cubby/internal/core"
	"cubby/internal/sys/disk"
)

// File names that are the same in a machine's folder, in a baked snapshot, and as parts of a capture.
const (
	// DiskName is a guest's own disk.
	DiskName = "disk.ext4"
	// ManifestName says what a snapshot must be restored on. It has a "version" and a "driver".
	ManifestName = "snapshot.json"
)

// MakeFolder makes a machine's folder, which must not exist.
func MakeFolder(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	return os.Mkdir(dir, 0o700)
}

// CopyDisk copies the saved machine's disk into dir, a machine's folder.
func (s Source) CopyDisk(ctx context.Context, dir string) error {
	if s.Changes != nil {
		return s.Changes.LoadFile(ctx, DiskName, filepath.Join(dir, DiskName))
	}
	return disk.Clone(filepath.Join(s.Baked, DiskName), filepath.Join(dir, DiskName))
}

// CopyManifest copies the saved machine's manifest into dir, and decodes it. It refuses another driver's manifest.
func (s Source) CopyManifest(ctx context.Context, dir, driver string, version int, into any) (err error) {
	path := filepath.Join(dir, ManifestName)
	if s.Changes != nil {
		err = s.Changes.LoadFile(ctx, ManifestName, path)
	} else {
		err = disk.Share(filepath.Join(s.Baked, ManifestName), path)
	}
	if err != nil {
		return err
	}
	// Each driver numbers its own versions, so the driver's name is checked first, at any version.
	var maker struct{ Driver string }
	if err := disk.ReadManifest(path, math.MaxInt, &maker); err == nil && maker.Driver != "" && maker.Driver != driver {
		return OtherDriver(maker.Driver, driver)
	}
	return disk.ReadManifest(path, version, into)
}

// OtherDriver returns the error for a snapshot that was saved by maker, which driver cannot restore.
func OtherDriver(maker, driver string) error {
	return core.Errorf(core.CodeConflict, "this was saved by the %s driver, and %s cannot restore it; "+
		"it is kept, for a server with --driver %[1]s", maker, driver)
}
