package machine

import (
	"context"

	"cubby/internal/storage/volume"
	"cubby/internal/sys/ext4"
)

// FindExt4Tool returns the path of one of e2fsprogs' programs, which are not on an ordinary user's PATH.
func FindExt4Tool(name string) (string, error) { return ext4.FindTool(name) }

// MakeDisk makes a guest's own disk: an empty ext4 file system that is nearly all holes, so that copying it is cheap.
func MakeDisk(ctx context.Context, path string, sizeMB int) error {
	return ext4.Format(ctx, path, sizeMB,
		"-O", "sparse_super2,^resize_inode", "-J", "size=16", "-E", ext4.LazyInit+",num_backup_sb=0")
}

// MakeVolumeDisk makes an empty disk in a volume's format, which can grow while it is mounted.
func MakeVolumeDisk(ctx context.Context, path string, sizeMB int) error {
	return volume.MakeDisk(ctx, path, sizeMB)
}

// MakeDiskOf makes an ext4 disk that holds a folder's files.
func MakeDiskOf(ctx context.Context, path string, sizeMB int, folder string) error {
	return ext4.Format(ctx, path, sizeMB, "-d", folder, "-E", ext4.LazyInit)
}
