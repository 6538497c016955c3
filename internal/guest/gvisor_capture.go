package guest

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

// maxDeletedBytes bounds the total size of the files that are open and deleted.
// gVisor saves such files through its own memory, and needs 17 times their size.
const maxDeletedBytes = 16 << 20

// checkCapture looks for open, deleted files that would make gVisor's checkpoint fail, or end the guest.
func (gvisor) checkCapture() error {
	const remedy = "close it, or keep such files in /dev/shm"
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is valid
	counted := map[[2]uint64]bool{}
	var total int64
	for _, descriptor := range descriptors {
		path, file, found := deletedDiskFile(descriptor)
		if !found {
			continue
		}
		kind := file.Mode & unix.S_IFMT
		if kind == unix.S_IFIFO {
			return failf(wire.CauseConflict,
				"gVisor cannot save a sandbox while the deleted pipe %q is open; %s", path, remedy)
		}
		inode := [2]uint64{file.Dev, file.Ino}
		if kind != unix.S_IFREG || counted[inode] {
			continue
		}
		counted[inode] = true
		total += file.Size
		if total > maxDeletedBytes {
			return failf(wire.CauseConflict,
				"gVisor cannot save a sandbox that has over %d MiB of deleted files open, such as %q; %s",
				maxDeletedBytes>>20, path, remedy)
		}
	}
	return nil
}

// deletedDiskFile describes the file behind a descriptor in /proc, if the file is deleted and is on the host's disk.
func deletedDiskFile(descriptor string) (path string, file unix.Stat_t, found bool) {
	target, _ := os.Readlink(descriptor) // a descriptor that has been closed is no obstacle
	path, deleted := strings.CutSuffix(target, " (deleted)")
	var fileSystem unix.Statfs_t
	if !deleted || unix.Stat(descriptor, &file) != nil || unix.Statfs(descriptor, &fileSystem) != nil {
		return "", file, false
	}
	return path, file, fileSystem.Type == unix.V9FS_MAGIC
}
