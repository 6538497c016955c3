package disk

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Place describes where a folder is kept.
type Place struct {
	FileSystem string
	// Durable is false where a restart or a redeploy is known to lose it.
	Durable bool
	Free    int64
}

// The names of file systems by their magic numbers. The volatile ones do not outlast a restart or a redeploy.
var (
	volatile = map[int64]string{
		unix.TMPFS_MAGIC: "tmpfs", unix.RAMFS_MAGIC: "ramfs", unix.OVERLAYFS_SUPER_MAGIC: "overlay",
	}
	persistent = map[int64]string{
		unix.EXT4_SUPER_MAGIC: "ext4", unix.XFS_SUPER_MAGIC: "xfs",
		unix.BTRFS_SUPER_MAGIC: "btrfs", unix.NFS_SUPER_MAGIC: "nfs",
	}
)

// Describe looks at the file system under dir.
func Describe(dir string) (Place, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Place{}, err
	}
	var stats unix.Statfs_t
	if err := unix.Statfs(resolved, &stats); err != nil {
		return Place{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	temporary := strings.HasPrefix(resolved+"/", "/tmp/") || strings.HasPrefix(resolved+"/", "/var/tmp/")
	return Place{
		FileSystem: cmp.Or(volatile[stats.Type], persistent[stats.Type], "other"),
		Durable:    volatile[stats.Type] == "" && !temporary,
		Free:       int64(stats.Bavail) * stats.Bsize,
	}, nil
}
