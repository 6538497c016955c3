package gvisor

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"cubby/internal/guest/nic"
	"cubby/internal/machine"
)

const tunDevice = "/dev/net/tun"

// link is the server's end of a guest's interface. Its writes can be held back.
type link struct {
	tap *os.File
	// writing is held during each write, and for as long as writes are held back.
	writing *semaphore.Weighted
	// closed is cancelled by Close, to interrupt a write that waits.
	closed     context.Context
	markClosed context.CancelFunc
}

func newLink(tap *os.File) *link {
	closed, markClosed := context.WithCancel(context.Background())
	return &link{tap: tap, writing: semaphore.NewWeighted(1), closed: closed, markClosed: markClosed}
}

func (l *link) Read(frame []byte) (int, error) { return l.tap.Read(frame) }

func (l *link) Write(frame []byte) (int, error) {
	if err := l.writing.Acquire(l.closed, 1); err != nil {
		return 0, os.ErrClosed
	}
	defer l.writing.Release(1)
	return l.tap.Write(frame)
}

func (l *link) Close() error {
	l.markClosed()
	return l.tap.Close()
}

// withWritesHeld runs work while no frame reaches the guest. Writes wait meanwhile, as they do for a paused VM.
func (l *link) withWritesHeld(ctx context.Context, work func() error) error {
	if err := l.writing.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer l.writing.Release(1)
	return work()
}

// makeLink makes the guest's interface in the calling thread's namespace, and returns the server's end.
// runsc moves the addresses to the guest's network stack, and the host's stack then ignores the interface's traffic.
func makeLink() (*link, error) {
	tap, err := openTap()
	if err != nil {
		return nil, err
	}
	if err := nic.SetUp(); err != nil {
		return nil, errors.Join(err, tap.Close())
	}
	return newLink(tap), nil
}

// reopenLink returns the link of a running guest, whose kernel has this process id.
func reopenLink(pid int) (*link, error) {
	tap, err := machine.OpenInNetworkOf(pid, openTap)
	if err != nil {
		return nil, err
	}
	return newLink(tap), nil
}

func openTap() (*os.File, error) {
	request, err := unix.NewIfreq(nic.Name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	fd, err := unix.Open(tunDevice, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", tunDevice, err)
	}
	// The interface is persistent, so that it outlasts the server. It ends with its namespace.
	err = errors.Join(unix.IoctlIfreq(fd, unix.TUNSETIFF, request), unix.IoctlSetInt(fd, unix.TUNSETPERSIST, 1))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the guest's link: %w", err), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "link"), nil
}
