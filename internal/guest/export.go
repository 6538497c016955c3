package guest

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

// emptiedOnExport are kept as folders, without their contents.
var emptiedOnExport = map[string]bool{"/proc": true, "/sys": true, "/dev": true, "/tmp": true}

// exportRoot sends the whole file system, from which the server makes a new
// image. The server never reads a guest's disk itself.
func (*agent) exportRoot(c *call) error {
	firstNames := map[[2]uint64]wire.Bytes{}
	buffer := make([]byte, wire.ChunkSize)
	err := filepath.WalkDir("/", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == "/" {
			return err
		}
		file, info, err := describe(path)
		if err != nil {
			return err
		}
		stat, ok := info.Sys().(*syscall.Stat_t)
		if !ok || info.Mode()&(fs.ModeSocket|fs.ModeDevice|fs.ModeNamedPipe) != 0 {
			return nil
		}
		entry := wire.Entry{File: file, UID: stat.Uid, GID: stat.Gid}
		entry.Name = wire.Bytes(path[1:])
		if info.Mode().IsRegular() && stat.Nlink > 1 {
			inode := [2]uint64{stat.Dev, stat.Ino}
			entry.Target, entry.HardLink = firstNames[inode]
			if !entry.HardLink {
				firstNames[inode] = entry.Name
			}
		}
		if err := c.sendEntry(path, entry, buffer); err != nil {
			return err
		}
		if emptiedOnExport[path] && info.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.WriteFrame(wire.KindEnd, nil)
}

// sendEntry sends an entry's description and, for a regular file's first name, its content.
func (c *call) sendEntry(path string, entry wire.Entry, buffer []byte) error {
	if !entry.Mode.IsRegular() || entry.HardLink {
		return c.reply(entry)
	}
	if size, err := unix.Getxattr(path, "security.capability", buffer[:64]); err == nil {
		entry.Capabilities = buffer[:size]
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := c.reply(entry); err != nil {
		return err
	}
	data := c.DataWriter()
	if _, err := io.CopyBuffer(data, io.LimitReader(file, entry.Size), buffer); err != nil {
		return err
	}
	// Left in the guest's cache, a whole image would cost the host its size in memory.
	if err := unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED); err != nil {
		return err
	}
	return data.Close()
}
