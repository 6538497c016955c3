package guest

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/nic"
	"cubby/internal/guest/proto/wire"
)

// listener accepts the server's calls. It uses system calls directly, since the agent must not import net.
type listener struct{ socket syscall.RawConn }

func listen() (*listener, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	// The socket is bound to the NIC, so it answers nothing inside the guest.
	if err := errors.Join(
		unix.BindToDevice(fd, nic.Name),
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
