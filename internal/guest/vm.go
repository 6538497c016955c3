package guest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/ioctl"
	"cubby/internal/guest/proto/wire"
)

// linux is the kernel of a VM.
type linux struct{}

func (linux) renew(r *wire.Refresh, keep *os.File) ([]wire.Connection, error) {
	now := unix.NsecToTimespec(r.UnixNano)
	if err := unix.ClockSettime(unix.CLOCK_REALTIME, &now); err != nil {
		return nil, fmt.Errorf("set the clock: %w", err)
	}
	if err := reseed(r.Seed); err != nil {
		return nil, fmt.Errorf("reseed the kernel: %w", err)
	}
	if r.ResetConnections {
		if err := resetConnections(keep); err != nil {
			return nil, fmt.Errorf("reset dead connections: %w", err)
		}
	}
	return nil, nil
}

// reseed mixes seed in and rekeys at once; left alone, the kernel would go on
// with the snapshot's key for up to a minute.
func reseed(seed []byte) error {
	pool := struct {
		bits, size int32
		data       [64]byte
	}{}
	pool.size = int32(copy(pool.data[:], seed))
	pool.bits = pool.size * 8
	fd, err := unix.Open("/dev/urandom", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_, unseeded := unix.Getrandom(make([]byte, 1), unix.GRND_NONBLOCK)
	if err := ioctl.Pointer(fd, unix.RNDADDENTROPY, unsafe.Pointer(&pool)); err != nil {
		return err
	}
	if errors.Is(unseeded, unix.EAGAIN) {
		// A first seed rekeys by itself, and has another processor patch the generator's code.
		// Running that code meanwhile can panic a kernel that QEMU 7.2 emulates.
		time.Sleep(100 * time.Millisecond)
		return nil
	}
	return ioctl.Pointer(fd, unix.RNDRESEEDCRNG, nil)
}

func (linux) hasBootID() bool { return false }

func (linux) forkInto(g group, attributes *syscall.SysProcAttr, fork func() error) error {
	fd, err := syscall.Open(string(g), syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	attributes.UseCgroupFD, attributes.CgroupFD = true, fd
	return fork()
}

func (linux) kill(g group) (bool, error) {
	if err := os.WriteFile(string(g)+"/cgroup.kill", []byte("1"), 0); err != nil {
		return false, err
	}
	events, err := os.ReadFile(string(g) + "/cgroup.events")
	return bytes.Contains(events, []byte("populated 0")), err
}

// freeze need not wait for the freezer to finish: from this write on, no process can return to user space.
func (linux) freeze(frozen bool) error {
	value := []byte("0")
	if frozen {
		value = []byte("1")
	}
	return errors.Join(
		os.WriteFile(commandGroups+"/cgroup.freeze", value, 0),
		os.WriteFile(string(browserGroup)+"/cgroup.freeze", value, 0),
	)
}

func (linux) checkCapture() error { return nil }

// volumeDevice returns the block device of a volume's drive.
// A VMM that decides at boot whether a drive is writable has a second set of drives, which are read-only.
func volumeDevice(drive int, readOnly bool) string {
	second := fmt.Sprintf("/dev/vd%c", 'c'+wire.MaxVolumes+drive)
	if readOnly && exists(second) {
		return second
	}
	return fmt.Sprintf("/dev/vd%c", 'c'+drive)
}

func (linux) mountVolume(drive int, volume wire.Volume) error {
	device := volumeDevice(drive, volume.ReadOnly)
	m := mount{device, volume.Path, "ext4", unix.MS_NOATIME | unix.MS_NODEV, "noinit_itable,discard"}
	if volume.ReadOnly {
		// Otherwise ext4 would try to replay a journal, on a drive that fails every write.
		file, err := os.Open(device)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := unix.IoctlSetPointerInt(int(file.Fd()), unix.BLKROSET, 1); err != nil {
			return err
		}
		m.flags |= unix.MS_RDONLY
	}
	err := mountAll(m)
	switch {
	case volume.ReadOnly && errors.Is(err, unix.EROFS):
		return failf(wire.CauseConflict,
			"the volume for %s was not detached cleanly; attach it once for writing, which repairs it", volume.Path)
	case wire.IsDamage(err):
		return failf(wire.CauseConflict, wire.DamagedVolume, volume.Path)
	case err != nil:
		return aboutPath(volume.Path, err)
	}
	return nil
}

func (linux) growVolume(root *os.File, size int64) error { return ioctl.GrowVolume(root, size) }

func (linux) freezeVolume(root *os.File, frozen bool) error {
	if frozen {
		return ioctl.OnFile(root, ioctl.FreezeFileSystem, nil)
	}
	return ioctl.OnFile(root, ioctl.ThawFileSystem, nil)
}
