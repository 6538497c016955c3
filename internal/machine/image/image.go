// Package image builds what a guest boots from: a read-only root file system, a
// kernel, and an initramfs that holds the agent.
//
// Archives are converted to ext4 in this process. Nothing is unpacked or mounted on
// the host, so a hostile archive cannot reach the host's files.
package image

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/Microsoft/hcsshim/ext4/tar2ext4"

	"cubby/internal/sys/disk"
)

// MaxRootBytes bounds a root file system.
const MaxRootBytes = 16 << 30

const (
	formatVersion = 1
	manifestName  = "image.json"
	rootName      = "root.ext4"
	kernelName    = "vmlinux"
)

// Image is an immutable folder with a root file system, a kernel and its modules.
type Image struct {
	Dir string
	// Env is the environment that commands in the image need, such as an OCI image's ENV.
	Env map[string]string
}

type manifest struct {
	Version int               `json:"version"`
	Env     map[string]string `json:"env,omitempty"`
}

// Open returns the image in dir.
func Open(dir string) (Image, error) {
	var m manifest
	if err := disk.ReadManifest(filepath.Join(dir, manifestName), formatVersion, &m); err != nil {
		return Image{}, err
	}
	image := Image{Dir: dir, Env: m.Env}
	for _, path := range []string{image.Root(), image.Kernel()} {
		if _, err := os.Stat(path); err != nil {
			return Image{}, err
		}
	}
	return image, nil
}

// Root is the path of the ext4 root file system.
func (i Image) Root() string { return filepath.Join(i.Dir, rootName) }

// Kernel is the path of the uncompressed kernel.
func (i Image) Kernel() string { return filepath.Join(i.Dir, kernelName) }

func (i Image) modules() ([]string, error) {
	entries, err := os.ReadDir(i.Dir)
	var paths []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".ko" {
			paths = append(paths, filepath.Join(i.Dir, entry.Name()))
		}
	}
	return paths, err
}

// CopyTo makes a copy of the image in dir. The copy stays valid if the original is deleted.
func (i Image) CopyTo(dir string) (Image, error) {
	if err := i.shareKernel(dir); err != nil {
		return Image{}, err
	}
	if err := disk.Share(i.Root(), filepath.Join(dir, rootName)); err != nil {
		return Image{}, err
	}
	return commit(dir, i.Env)
}

// WithRoot makes an image in dir from i's kernel and the tar archive that write produces.
func (i Image) WithRoot(dir string, env map[string]string, write func(io.Writer) error) (Image, error) {
	if err := i.shareKernel(dir); err != nil {
		return Image{}, err
	}
	if err := writeRoot(dir, write); err != nil {
		return Image{}, err
	}
	return commit(dir, env)
}

func (i Image) shareKernel(dir string) error {
	modules, err := i.modules()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, path := range append(modules, i.Kernel()) {
		if err := disk.Share(path, filepath.Join(dir, filepath.Base(path))); err != nil {
			return err
		}
	}
	return nil
}

// commit writes the manifest, whose presence says that the image is complete, and syncs the folder.
func commit(dir string, env map[string]string) (Image, error) {
	if err := disk.WriteManifest(filepath.Join(dir, manifestName), manifest{formatVersion, env}); err != nil {
		return Image{}, err
	}
	return Image{Dir: dir, Env: env}, disk.SyncTree(dir)
}

// createShared makes a file that a VMM under another uid can read once it is
// handed a descriptor. The parent folders keep other users out.
func createShared(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return nil, err
	}
	if err := file.Chmod(0o644); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// pipe runs produce into consume, and returns the failure that came first.
func pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	reader, writer := io.Pipe()
	produced := make(chan error, 1)
	go func() {
		buffered := bufio.NewWriterSize(writer, 1<<20)
		err := catch(func() error { return produce(buffered) })
		if err == nil {
			err = buffered.Flush()
		}
		produced <- err
		writer.CloseWithError(err)
	}()
	err := catch(func() error { return consume(reader) })
	if err == nil {
		_, err = io.Copy(io.Discard, reader) // an archive's padding
	}
	select {
	case produceErr := <-produced:
		if produceErr != nil {
			return produceErr
		}
	default:
		reader.CloseWithError(io.ErrClosedPipe)
		<-produced //nolint:errcheck // the producer's error only reports the closed pipe
	}
	return err
}

// catch turns a panic into an error, so that a hostile archive cannot end the server. The libraries at both ends of
// a pipe were written for archives that a container runtime has checked.
func catch(work func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("make the root file system: %v", fault)
		}
	}()
	return work()
}

// writeRoot converts the tar archive that write produces into the ext4 root file system in dir.
func writeRoot(dir string, write func(io.Writer) error) error {
	file, err := createShared(filepath.Join(dir, rootName))
	if err != nil {
		return err
	}
	err = pipe(write, func(archive io.Reader) error {
		if err := tar2ext4.ConvertTarToExt4(archive, file, tar2ext4.MaximumDiskSize(MaxRootBytes)); err != nil {
			return fmt.Errorf("make the root file system: %w", err)
		}
		return nil
	})
	return errors.Join(err, file.Close())
}
