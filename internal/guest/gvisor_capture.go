package guest

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

// maxDeletedBytes bounds the files that are open and deleted. gVisor saves them through its own memory, at 17 times their size.
const maxDeletedBytes = 16 << 20

// checkCapture looks for what would make gVisor's checkpoint fail, or end the guest.
func (gvisor) checkCapture() error {
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is valid
	counted, total := map[[2]uint64]bool{}, int64(0)
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // one that has been closed is no obstacle
		path, deleted := strings.CutSuffix(target, " (deleted)")
		var file unix.Stat_t
		var place unix.Statfs_t
		if !deleted || unix.Stat(descriptor, &file) != nil || unix.Statfs(descriptor, &place) != nil || place.Type != unix.V9FS_MAGIC {
			continue
		}
		const remedy = "close it, or keep such files in /dev/shm"
		switch inode := [2]uint64{file.Dev, file.Ino}; {
		case file.Mode&unix.S_IFMT == unix.S_IFIFO:
			return failf(wire.CauseConflict, "gVisor cannot save a sandbox while the deleted pipe %q is open; %s", path, remedy)
		case file.Mode&unix.S_IFMT == unix.S_IFREG && !counted[inode]:
			if counted[inode], total = true, total+file.Size; total > maxDeletedBytes {
				return failf(wire.CauseConflict, "gVisor cannot save a sandbox that has over %d MiB of deleted files open, such as %q; %s", maxDeletedBytes>>20, path, remedy)
			}
		}
	}
	return nil
}
