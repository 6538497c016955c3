package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/wire"
)

const nic = "eth0"

// setUpNetwork runs once, at boot. Touching the interface later would make
// Chromium abort its loads with ERR_NETWORK_CHANGED.
func setUpNetwork() error {
	err := os.WriteFile("/proc/sys/net/ipv6/conf/"+nic+"/disable_ipv6", []byte("1"), 0)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)

	up := func(r *unix.Ifreq) error { r.SetUint16(unix.IFF_UP); return nil }
	for _, step := range []struct {
		device  string
		request uint
		fill    func(*unix.Ifreq) error
	}{
		{"lo", unix.SIOCSIFFLAGS, up},
		{nic, unix.SIOCSIFMTU, func(r *unix.Ifreq) error { r.SetUint32(wire.MTU); return nil }},
		{nic, unix.SIOCSIFADDR, func(r *unix.Ifreq) error { return r.SetInet4Addr(wire.GuestIP[:]) }},
		{nic, unix.SIOCSIFNETMASK, func(r *unix.Ifreq) error {
			return r.SetInet4Addr([]byte{255, 255, 255, 256 - 1<<(32-wire.PrefixLength)})
		}},
		{nic, unix.SIOCSIFFLAGS, up},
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

func routeThroughGateway(fd int) error {
	const complete, permanent = 0x2, 0x4
	anywhere := unix.RawSockaddrInet4{Family: unix.AF_INET}
	gateway := unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: wire.GatewayIP}
	route := routeEntry{destination: anywhere, gateway: gateway, mask: anywhere, flags: unix.RTF_UP | unix.RTF_GATEWAY}
	neighbour := neighbourEntry{address: gateway, family: unix.ARPHRD_ETHER, flags: complete | permanent}
	copy(neighbour.mac[:], wire.GatewayMAC[:])
	copy(neighbour.device[:], nic)
	return errors.Join(ioctl(fd, unix.SIOCADDRT, unsafe.Pointer(&route)), ioctl(fd, unix.SIOCSARP, unsafe.Pointer(&neighbour)))
}

func ioctl(fd int, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(argument)); errno != 0 {
		return fmt.Errorf("ioctl %#x: %w", request, errno)
	}
	return nil
}

// withFD lends a file's descriptor without making it blocking, as Fd would.
func withFD(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var result error
	err = raw.Control(func(fd uintptr) { result = use(int(fd)) })
	return errors.Join(err, result)
}

type listener struct{ socket syscall.RawConn }

func listen() (*listener, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	// Bound to the NIC, it does not answer anything inside the guest.
	if err := errors.Join(
		unix.BindToDevice(fd, nic),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.Bind(fd, &unix.SockaddrInet4{Addr: wire.GuestIP, Port: wire.AgentPort}),
		unix.Listen(fd, 512),
	); err != nil {
		return nil, err
	}
	socket, err := os.NewFile(uintptr(fd), "listener").SyscallConn()
	return &listener{socket}, err
}

// accept returns the next connection that comes from the server.
func (l *listener) accept() (*os.File, error) {
	for {
		var (
			fd        int
			peer      unix.Sockaddr
			acceptErr error
		)
		err := l.socket.Read(func(socket uintptr) bool {
			fd, peer, acceptErr = unix.Accept4(int(socket), unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
			return !errors.Is(acceptErr, unix.EAGAIN)
		})
		if err := errors.Join(err, acceptErr); err != nil {
			return nil, err
		}
		if address, ok := peer.(*unix.SockaddrInet4); ok && address.Addr == wire.GatewayIP {
			return os.NewFile(uintptr(fd), "call"), nil
		}
		if err := unix.Close(fd); err != nil {
			return nil, err
		}
	}
}
