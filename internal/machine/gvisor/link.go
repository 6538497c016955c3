package gvisor

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/nic"
)

const tunDevice = "/dev/net/tun"

// makeLink gives the calling thread's namespace the guest's interface, and returns its other end.
// runsc moves the addresses to the guest's own stack, and the host's then ignores all that it sees there.
func makeLink() (*os.File, error) {
	link, err := openTap()
	if err != nil {
		return nil, err
	}
	if err := nic.SetUp(); err != nil {
		return nil, errors.Join(err, link.Close())
	}
	return link, nil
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
	// Persistent, so that it outlasts the server. It ends with its namespace.
	if err := errors.Join(unix.IoctlIfreq(fd, unix.TUNSETIFF, request), unix.IoctlSetInt(fd, unix.TUNSETPERSIST, 1)); err != nil {
		return nil, errors.Join(fmt.Errorf("open the guest's link: %w", err), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "link"), nil
}
