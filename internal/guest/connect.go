package guest

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cubby/internal/guest/proto/wire"
)

// dialLoopback tries IPv6 second, where a server that was told to listen on localhost may be.
func dialLoopback(port uint16) (*os.File, error) {
	socket, err := dial(unix.AF_INET, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(port)})
	if errors.Is(err, unix.ECONNREFUSED) {
		if socket, err := dial(unix.AF_INET6, &unix.SockaddrInet6{Addr: [16]byte{15: 1}, Port: int(port)}); err == nil {
			return socket, nil
		}
	}
	return socket, err
}

func dial(family int, address unix.Sockaddr) (*os.File, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	// A connection that a signal has interrupted goes on being made.
	for err = unix.EINTR; errors.Is(err, unix.EINTR) || errors.Is(err, unix.EALREADY); {
		err = unix.Connect(fd, address)
	}
	if err == nil || errors.Is(err, unix.EISCONN) {
		err = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	}
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		_ = unix.Close(fd) // nothing was sent
		return nil, err
	}
	return os.NewFile(uintptr(fd), "loopback"), nil
}

// connect carries a connection to a port that listens only inside the guest.
func (a *agent) connect(c *call) error {
	if c.Port == browserPort && !c.Watch {
		resident, err := a.resident()
		if err != nil {
			return err
		}
		return resident.host(c)
	}
	socket, err := dialLoopback(c.Port)
	if err != nil {
		return failf(wire.CauseNoListener, "nothing in the sandbox listens on port %d of localhost; start the server there first", c.Port)
	}
	if c.Watch {
		address := addressOf(socket)
		watchers.Store(address, true)
		defer watchers.Delete(address)
	}
	defer socket.Close()
	return carry(c, socket, func() { closeAll(socket) })
}

// carry copies both ways. When the server has left it calls hangUp, which must end the socket's reads.
func carry(c *call, socket *os.File, hangUp func()) error {
	if err := c.reply(wire.Done{}); err != nil {
		return err
	}
	received := make(chan struct{})
	go func() {
		defer close(received)
		_, _ = c.ReceiveData(socket) // whichever side has left, it is over
		hangUp()
	}()
	err := c.SendData(socket, 64<<10)
	select {
	case <-received:
	case <-c.gone:
	}
	return err
}

func (*agent) listPorts(c *call) error {
	// A kernel without IPv6 has no second table.
	four, _ := os.ReadFile("/proc/net/tcp")
	six, _ := os.ReadFile("/proc/net/tcp6")
	ours := append(devToolsPorts(string(four)), wire.AgentPort, browserPort)
	return c.reply(slices.DeleteFunc(listenersIn(string(four)+string(six)), func(port uint16) bool { return slices.Contains(ours, port) }))
}

// listenersIn returns the ports that are listened on, in order, from the text of /proc/net/tcp and tcp6.
func listenersIn(table string) (ports []uint16) {
	return slices.Sorted(maps.Keys(listeningSockets(table)))
}

// listeningSockets returns the inode of each port's socket.
func listeningSockets(table string) map[uint16]string {
	const listening, inodeField = "0A", 9
	sockets := map[uint16]string{}
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[3] == listening {
			if _, port, ok := endpointIn(fields[1]); ok {
				sockets[port] = fields[min(inodeField, len(fields)-1)]
			}
		}
	}
	return sockets
}
