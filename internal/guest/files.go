package guest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"cubby/internal/guest/proto/wire"
)

// resolve makes a path absolute. A relative path starts in the workspace.
func resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(wire.Workspace, path)
}

func (c *call) path() string { return resolve(string(c.Path)) }

// describe returns the facts about a file. It does not follow a symbolic link.
func describe(path string) (wire.File, fs.FileInfo, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return wire.File{}, nil, err
	}
	file := wire.File{Name: wire.Bytes(info.Name()), Size: info.Size(), Mode: info.Mode(), MTime: info.ModTime().Unix()}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(path) // some links in /proc have no readable target
		file.Target = wire.Bytes(target)
	}
	return file, info, nil
}

func (c *call) replyWithFile(path string) error {
	file, _, err := describe(path)
	if err != nil {
		return aboutPath(path, err)
	}
	return c.reply(file)
}

func (*agent) statFile(c *call) error { return c.replyWithFile(c.path()) }

func (*agent) readFile(c *call) error {
	path := c.path()
	// Without O_NONBLOCK, opening a named pipe would wait for its writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return aboutPath(path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return aboutPath(path, err)
	}
	if err := requireRegular(path, info); err != nil {
		return err
	}
	if err := c.replyWithFile(path); err != nil {
		return err
	}
	return aboutPath(path, c.SendData(file, info.Size()))
}

func requireRegular(path string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return failf(wire.CauseInvalid, "%q is a folder, not a file", path)
	case !info.Mode().IsRegular():
		return failf(wire.CauseInvalid, "%q is a device, pipe or socket, not a regular file", path)
	}
	return nil
}

func (*agent) listDirectory(c *call) error {
	path := c.path()
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return aboutPath(path, err)
	}
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return c.WriteFrame(wire.KindEnd, nil)
		}
		if err != nil {
			return aboutPath(path, err)
		}
		for _, name := range names {
			file, _, err := describe(filepath.Join(path, name))
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err != nil {
				return err
			}
			if err := c.reply(file); err != nil {
				return err
			}
		}
	}
}

func (*agent) makeDirectory(c *call) error {
	path := c.path()
	if err := os.MkdirAll(path, 0o755); err != nil {
		return aboutPath(path, err)
	}
	return c.replyWithFile(path)
}

func (*agent) removeFile(c *call) error {
	path := c.path()
	if path == "/" {
		return failf(wire.CauseInvalid, "the root folder cannot be removed")
	}
	err := os.Remove(path)
	if errors.Is(err, syscall.ENOTEMPTY) {
		if !c.Recursive {
			return failf(wire.CauseConflict, "folder %q is not empty; remove it recursively", path)
		}
		err = os.RemoveAll(path)
	}
	if err != nil {
		return aboutPath(path, err)
	}
	return c.reply(wire.Done{})
}
