// Package nic gives a guest's one network interface its addresses. A guest with a
// kernel of its own sets them itself; gVisor copies them from a namespace on the host.
package nic

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/ioctl"
	"cubby/internal/guest/proto/wire"
)

// Name is the interface's name.
const Name = "eth0"

// SetUp configures the interface in the calling thread's network namespace. Call it only once:
// touching the interface later would make Chromium abort its loads with ERR_NETWORK_CHANGED.
func SetUp() error {
	err := os.WriteFile("/proc/sys/net/ipv6/conf/"+Name+"/disable_ipv6", []byte("1"), 0)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)

	hardware := hardwareAddress{family: unix.ARPHRD_ETHER}
	copy(hardware.device[:], Name)
	copy(hardware.mac[:], wire.GuestMAC[:])
	if err := ioctl.Pointer(fd, unix.SIOCSIFHWADDR, unsafe.Pointer(&hardware)); err != nil {
		return err
	}
	up := func(r *unix.Ifreq) error { r.SetUint16(unix.IFF_UP); return nil }
	for _, step := range []struct {
		device  string
		request uint
		fill    func(*unix.Ifreq) error
	}{
		{"lo", unix.SIOCSIFFLAGS, up},
		{Name, unix.SIOCSIFMTU, func(r *unix.Ifreq) error { r.SetUint32(wire.MTU); return nil }},
		{Name, unix.SIOCSIFADDR, func(r *unix.Ifreq) error { return r.SetInet4Addr(wire.GuestIP[:]) }},
		{Name, unix.SIOCSIFNETMASK, func(r *unix.Ifreq) error {
			return r.SetInet4Addr([]byte{255, 255, 255, 256 - 1<<(32-wire.PrefixLength)})
		}},
		{Name, unix.SIOCSIFFLAGS, up},
	} {
		request, err := unix.NewIfreq(step.device)
		if err != nil {
			return err
		}
		if err := errors.Join(step.fill(request), unix.IoctlIfreq(fd, step.request, request)); err != nil {
			return fmt.Errorf("configure %s (%#x): %w", step.device, step.request, err)
		}
	}
	return routeThroughGateway(fd)
}

// hardwareAddress is struct ifreq, with a hardware address in its union.
type hardwareAddress struct {
	device [unix.IFNAMSIZ]byte
	family uint16
	mac    [22]byte
}

// routeEntry is struct rtentry on 64-bit Linux.
type routeEntry struct {
	_                          uint64
	destination, gateway, mask unix.RawSockaddrInet4
	flags                      uint16
	_                          [62]byte
}

// neighbourEntry is struct arpreq.
type neighbourEntry struct {
	address unix.RawSockaddrInet4
	family  uint16
	mac     [14]byte
	flags   int32
	_       unix.RawSockaddrInet4
	device  [unix.IFNAMSIZ]byte
}

// routeThroughGateway adds the default route, and a permanent ARP entry for the gateway.
func routeThroughGateway(fd int) error {
	const complete, permanent = 0x2, 0x4
	anywhere := unix.RawSockaddrInet4{Family: unix.AF_INET}
	gateway := unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: wire.GatewayIP}
	route := routeEntry{destination: anywhere, gateway: gateway, mask: anywhere, flags: unix.RTF_UP | unix.RTF_GATEWAY}
	neighbour := neighbourEntry{address: gateway, family: unix.ARPHRD_ETHER, flags: complete | permanent}
	copy(neighbour.mac[:], wire.GatewayMAC[:])
	copy(neighbour.device[:], Name)
	return errors.Join(
		ioctl.Pointer(fd, unix.SIOCADDRT, unsafe.Pointer(&route)),
		ioctl.Pointer(fd, unix.SIOCSARP, unsafe.Pointer(&neighbour)),
	)
}
