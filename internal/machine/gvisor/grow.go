package gvisor

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/ioctl"
	"cubby/internal/machine"
	"cubby/internal/sys/disk"
	"cubby/internal/sys/ext4"
	"cubby/internal/sys/tail"
)

func (g *guest) GrowVolume(_ context.Context, drive int, size int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if drive >= len(g.volumes) {
		return machine.ErrGone
	}
	mounted := g.volumes[drive]
	if err := os.Truncate(g.Volumes[drive].Path, size); err != nil {
		return err
	}
	if err := ioctl.OnFile(mounted.device, unix.LOOP_SET_CAPACITY, nil); err != nil {
		return err
	}
	err := ioctl.GrowVolume(mounted.root, size)
	if errors.Is(err, unix.EPERM) {
		return fmt.Errorf("grow a mounted file system without CAP_SYS_RESOURCE: %w", errors.ErrUnsupported)
	}
	return err
}

// replayJournal mounts and unmounts a volume that was copied or abandoned while it was mounted.
func replayJournal(ctx context.Context, path string) error {
	mounted, err := mountFile(ctx, path, writableOptions)
	if err != nil {
		return err
	}
	return mounted.close()
}

// growFileSystem grows an unmounted volume's file system to the size of its file.
func growFileSystem(ctx context.Context, path string) error {
	if room, err := hasRoom(path); !room {
		return err
	}
	resize2fs, err := ext4.FindTool("resize2fs")
	if err != nil {
		return err
	}
	if err := replayJournal(ctx, path); err != nil {
		return err
	}
	unmounted, err := openLocked(ctx, path, false)
	if err != nil {
		return err
	}
	defer unmounted.Close()
	// Resize a copy, since a crash in resize2fs would damage the file system.
	draft := path + ".new"
	defer func() { _ = os.Remove(draft) }() // after the rename, there is nothing to remove
	if err := errors.Join(os.RemoveAll(draft), disk.Clone(path, draft)); err != nil {
		return err
	}
	info, err := unmounted.Stat()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, resize2fs, "-f", draft)
	cmd.Env = []string{"RESIZE2FS_FORCE_LAZY_ITABLE_INIT=1"}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("resize2fs: %w: %s", err, tail.Clean(string(output)))
	}
	// resize2fs cuts off a remainder that is too small to use, but the file's size must stay the volume's size.
	if err := errors.Join(os.Truncate(draft, info.Size()), disk.Sync(draft)); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return disk.Sync(filepath.Dir(path))
}

// hasRoom reports whether a volume's file has room that its file system could use.
func hasRoom(path string) (bool, error) {
	const blockCountOffset, blockSize = 1028, 4096
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false, err
	}
	var blocks [4]byte
	if _, err := file.ReadAt(blocks[:], blockCountOffset); err != nil {
		return false, nil // mounting the volume reports what is wrong with it
	}
	size := int64(binary.LittleEndian.Uint32(blocks[:])) * blockSize
	// A new group of blocks has to hold its own tables.
	const groupSize, smallestGroup = 128 << 20, 4 << 20
	return info.Size() > size && (size%groupSize != 0 || info.Size()-size >= smallestGroup), nil
}
