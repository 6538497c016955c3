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

// dialLoopback connects to a port of localhost. It tries IPv6 second, since a server may listen only there.
func dialLoopback(port uint16) (*os.File, error) {
	socket, err := dial(unix.AF_INET, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(port)})
	if !errors.Is(err, unix.ECONNREFUSED) {
		return socket, err
	}
	socket, ipv6Err := dial(unix.AF_INET6, &unix.SockaddrInet6{Addr: [16]byte{15: 1}, Port: int(port)})
	if ipv6Err != nil {
		return nil, err
	}
	return socket, nil
}

func dial(family int, address unix.Sockaddr) (*os.File, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := connectSocket(fd, address); err != nil {
		_ = unix.Close(fd) // nothing was sent
		return nil, err
	}
	return os.NewFile(uintptr(fd), "loopback"), nil
}

// connectSocket connects a blocking TCP socket, and then makes the socket non-blocking.
func connectSocket(fd int, address unix.Sockaddr) error {
	err := unix.Connect(fd, address)
	// After a signal has interrupted the call, the kernel goes on connecting.
	for errors.Is(err, unix.EINTR) || errors.Is(err, unix.EALREADY) {
		err = unix.Connect(fd, address)
	}
	if err != nil && !errors.Is(err, unix.EISCONN) {
		return err
	}
	if err := unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1); err != nil {
		return err
	}
	return unix.SetNonblock(fd, true)
}

// connect relays a connection to a port that listens only inside the guest.
func (a *agent) connect(c *call) error {
	if c.Port == browserPort && !c.Watch {
		resident, err := a.resident()
		if err != nil {
			return err
		}
		return resident.serveRemoteClient(c)
	}
	socket, err := dialLoopback(c.Port)
	if err != nil {
		return failf(wire.CauseNoListener,
			"nothing in the sandbox listens on port %d of localhost; start the server there first", c.Port)
	}
	if c.Watch {
		address := addressOf(socket)
		watchers.Store(address, true)
		defer watchers.Delete(address)
	}
	defer socket.Close()
	return relay(c, socket, func() { closeAll(socket) })
}

// relay copies between a call and a socket, in both directions.
// When the server has left, relay calls endReads, which must end the socket's reads.
func relay(c *call, socket *os.File, endReads func()) error {
	if err := c.reply(wire.Done{}); err != nil {
		return err
	}
	received := make(chan struct{})
	go func() {
		defer close(received)
		_, _ = c.ReceiveData(nonblocking{socket}) // whichever side has left, the connection is over
		endReads()
	}()
	err := c.SendData(nonblocking{socket}, 64<<10)
	select {
	case <-received:
	case <-c.gone:
	}
	return err
}

// listPorts replies with the ports that the user's programs listen on.
func (*agent) listPorts(c *call) error {
	// A kernel without IPv6 has no second table.
	four, _ := os.ReadFile("/proc/net/tcp")
	six, _ := os.ReadFile("/proc/net/tcp6")
	ours := append(devToolsPorts(string(four)), wire.AgentPort, browserPort)
	isOurs := func(port uint16) bool { return slices.Contains(ours, port) }
	return c.reply(slices.DeleteFunc(listenersIn(string(four)+string(six)), isOurs))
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
