package transfer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"cubby/client"
)

var (
	errOverLimit = errors.New("it would pass the limit on what is copied out; raise --max-copy-mb")
	errLocalPath = errors.New("cannot write it here")
)

// destination is a local folder that is created when it is first needed.
type destination struct {
	dir string
	// keepExecutable honours the guest's execute bit.
	keepExecutable bool
	root           *os.Root
}

func (d *destination) makeDir(relative string) error {
	if d.root == nil {
		if err := os.MkdirAll(d.dir, 0o777); err != nil {
			return err
		}
		root, err := os.OpenRoot(d.dir)
		if err != nil {
			return err
		}
		d.root = root
	}
	if err := d.root.MkdirAll(relative, 0o777); err != nil {
		return fmt.Errorf("%w: %w", errLocalPath, err)
	}
	return nil
}

func (d *destination) close() {
	if d.root != nil {
		closeReader(d.root)
	}
}

func localMode(info client.FileInfo, keepExecutable bool) fs.FileMode {
	if keepExecutable && len(info.Mode) > 3 && (info.Mode[3] == 'x' || info.Mode[3] == 's') {
		return 0o777
	}
	return 0o666
}

// write replaces a file with all that fill produces, or leaves it as it was.
func (d *destination) write(relative string, mode fs.FileMode, fill func(io.Writer) error) error {
	if err := d.makeDir(path.Dir(relative)); err != nil {
		return err
	}
	temp := path.Join(path.Dir(relative), ".cubby-"+rand.Text())
	file, err := d.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err := fillAndClose(file, fill); err != nil {
		return errors.Join(err, d.root.Remove(temp))
	}
	if err := d.root.Rename(temp, relative); err != nil {
		return errors.Join(fmt.Errorf("%w: %w", errLocalPath, errors.Unwrap(err)), d.root.Remove(temp))
	}
	return nil
}

func fillAndClose(file *os.File, fill func(io.Writer) error) error {
	err := fill(file)
	return errors.Join(err, file.Close())
}

// Stream writes one guest file to w.
func (c *Copier) Stream(ctx context.Context, guestPath string, w io.Writer) error {
	n, err := c.read(ctx, guestPath, w, c.MaxBytes-c.Bytes)
	c.Bytes += n // even if it failed, or endless files could each use the whole budget
	return err
}

// read copies a file unless it is longer than limit, whatever size the guest claimed for it.
func (c *Copier) read(ctx context.Context, guestPath string, w io.Writer, limit int64) (int64, error) {
	file, err := c.Client.OpenFile(ctx, c.SandboxID, guestPath)
	if err != nil {
		return 0, err
	}
	defer closeReader(file)
	n, err := io.Copy(w, io.LimitReader(file, limit))
	if err != nil {
		return n, err
	}
	more, err := io.Copy(io.Discard, io.LimitReader(file, 1))
	if more > 0 {
		return n, errOverLimit
	}
	return n, err
}

// fetch copies one entry of a walk.
func (c *Copier) fetch(
	ctx context.Context, guestPath string, info client.FileInfo, to *destination, relative string,
) error {
	switch {
	case isFolder(info):
		return to.makeDir(relative)
	case IsLink(info):
		c.skip(guestPath, "it is a symbolic link")
		return nil
	case !isRegular(info):
		c.skip(guestPath, "it is not a regular file")
		return nil
	case info.Size > c.MaxBytes-c.Bytes:
		return errOverLimit
	}
	fill := func(w io.Writer) error { return c.Stream(ctx, guestPath, w) }
	if err := to.write(relative, localMode(info, to.keepExecutable), fill); err != nil {
		return err
	}
	c.Copied = append(c.Copied, relative)
	return nil
}

// DownloadTree copies the contents of a guest's folder into localDir, which it creates.
func (c *Copier) DownloadTree(ctx context.Context, guestDir, localDir string) error {
	to := &destination{dir: localDir, keepExecutable: true}
	defer to.close()
	if err := to.makeDir("."); err != nil {
		return err
	}
	tree := walker{copier: c, top: guestDir, visit: func(relative string, info client.FileInfo) error {
		return c.fetch(ctx, path.Join(guestDir, relative), info, to, relative)
	}}
	return c.finish(tree.walk(ctx, ""))
}

// DownloadFile copies a file that the user named to a path that the user named,
// so links are followed at both ends.
func (c *Copier) DownloadFile(ctx context.Context, guestPath string, info client.FileInfo, localPath string) error {
	fill := func(w io.Writer) error { return c.Stream(ctx, guestPath, w) }
	return SaveFile(localPath, localMode(info, !IsLink(info)), fill)
}

// SaveFile replaces the file that the user named with all that fill produces, or leaves it as it was.
func SaveFile(localPath string, mode fs.FileMode, fill func(io.Writer) error) error {
	// Renaming over /dev/null or a pipe would replace it.
	if existing, err := os.Stat(localPath); err == nil && !existing.Mode().IsRegular() {
		device, err := os.OpenFile(localPath, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return fillAndClose(device, fill)
	}
	if resolved, err := filepath.EvalSymlinks(localPath); err == nil {
		localPath = resolved
	}
	to := &destination{dir: filepath.Dir(localPath)}
	defer to.close()
	return to.write(filepath.Base(localPath), mode, fill)
}
