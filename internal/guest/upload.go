package guest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"cubby/internal/guest/proto/wire"
)

// writeFile replaces a file atomically: an interrupted upload changes nothing.
func (*agent) writeFile(c *call) error {
	path := c.path()
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, err := os.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return aboutPath(path, err)
	}
	if old != nil {
		if err := requireRegular(path, old); err != nil {
			return err
		}
	}
	// Missing parents are made only once the content is whole.
	staging := nearestFolder(filepath.Dir(path))
	if err := requireRoom(staging, path, c.Size); err != nil {
		return err
	}
	temp, err := os.CreateTemp(staging, ".cubby-upload-")
	if errors.Is(err, fs.ErrNotExist) {
		return failf(wire.CauseInvalid, "%q: that file system takes no new files", path)
	}
	if err != nil {
		return aboutPath(path, err)
	}
	if err := errors.Join(c.receiveInto(temp, old), temp.Close()); err != nil {
		return aboutPath(path, errors.Join(err, os.Remove(temp.Name())))
	}
	if err := moveInto(temp.Name(), path); err != nil {
		return aboutPath(path, errors.Join(err, os.Remove(temp.Name())))
	}
	return c.replyWithFile(path)
}

// moveInto renames a file, and first makes the destination's missing parents.
func moveInto(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// receiveInto asks the server for the content, and writes it to temp.
// If temp is to replace an old file, it gets that file's owner and, by default, its mode.
func (c *call) receiveInto(temp *os.File, old fs.FileInfo) error {
	if err := c.reply(wire.Done{}); err != nil {
		return err
	}
	if _, err := c.ReceiveData(temp); err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if old != nil {
		mode = old.Mode().Perm()
		if owner, ok := old.Sys().(*syscall.Stat_t); ok {
			if err := temp.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
				return err
			}
		}
	}
	if c.Mode != 0 {
		mode = fs.FileMode(c.Mode).Perm()
	}
	// The sync is where a full disk on the host's side would show.
	return errors.Join(temp.Chmod(mode), temp.Sync())
}

// nearestFolder returns path, or else its nearest ancestor that exists.
func nearestFolder(path string) string {
	for path != "/" && !exists(path) {
		path = filepath.Dir(path)
	}
	return path
}

func requireRoom(dir, path string, size int64) error {
	var stats syscall.Statfs_t
	if err := syscall.Statfs(dir, &stats); err != nil {
		return aboutPath(path, err)
	}
	if free := int64(stats.Bavail) * stats.Bsize; stats.Blocks > 0 && size > free {
		return failf(wire.CauseDiskFull, "%q needs %d bytes, and %d are free", path, size, free)
	}
	return nil
}
