package firecracker

import (
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"os"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

const (
	tunDevice = "/dev/net/tun"
	// tapName is the same in every namespace, so a restore needs no override.
	tapName = "link"
	// linkBuffer holds the windows of several connections. Frames beyond it are dropped, and TCP sends them again.
	linkBuffer = 16 << 20
)

// makeTap makes the only interface of the calling thread's namespace, for a jail's user to open. It has no address.
func makeTap(uid int) error {
	tun, err := unix.Open(tunDevice, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open %s: %w", tunDevice, err)
	}
	defer unix.Close(tun)
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq(tapName)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI | unix.IFF_VNET_HDR)
	err = errors.Join(
		unix.IoctlIfreq(tun, unix.TUNSETIFF, request),
		unix.IoctlSetInt(tun, unix.TUNSETOWNER, uid),
		unix.IoctlSetInt(tun, unix.TUNSETPERSIST, 1),
		disableIPv6(),
	)
	request.SetUint32(wire.MTU)
	err = errors.Join(err, unix.IoctlIfreq(socket, unix.SIOCSIFMTU, request))
	request.SetUint16(unix.IFF_UP | unix.IFF_NOARP)
	if err := errors.Join(err, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)); err != nil {
		return fmt.Errorf("make the guest's link: %w", err)
	}
	return nil
}

// disableIPv6 stops the host's kernel from sending its own packets to the guest.
func disableIPv6() error {
	err := os.WriteFile("/proc/sys/net/ipv6/conf/"+tapName+"/disable_ipv6", []byte("1"), 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the host has no IPv6
	}
	return err
}

// openLink returns the host's side of the interface. It is a packet socket, since Firecracker has the tap's descriptor.
func openLink() (*os.File, error) {
	request, err := unix.NewIfreq(tapName)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("open the guest's link: %w", err)
	}
	if err := bindToTap(fd, request); err != nil {
		return nil, errors.Join(fmt.Errorf("open the guest's link: %w", err), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "link"), nil
}

// bindToTap configures a packet socket, and binds it to the interface that request names.
func bindToTap(fd int, request *unix.Ifreq) error {
	err := errors.Join(
		unix.IoctlIfreq(fd, unix.SIOCGIFINDEX, request),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, linkBuffer),
		// The interface's queue comes up a moment after Firecracker has opened it, and would drop the first frames.
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_QDISC_BYPASS, 1),
	)
	if err != nil {
		return err
	}
	address := unix.SockaddrLinklayer{Protocol: bits.ReverseBytes16(unix.ETH_P_ALL), Ifindex: int(request.Uint32())}
	return unix.Bind(fd, &address)
}
