package web

import (
	"net"
	"sync"
)

// door is a listener with one connection, and is shut when that is closed.
type door struct {
	conn    net.Conn
	waiting chan net.Conn
	shut    chan struct{}
}

func newDoor(guest net.Conn) *door {
	d := &door{waiting: make(chan net.Conn, 1), shut: make(chan struct{})}
	d.conn = OnClose(guest, func() { close(d.shut) })
	return d
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.waiting:
		return conn, nil
	case <-d.shut:
		return nil, net.ErrClosed
	}
}

func (d *door) Close() error   { return nil }
func (d *door) Addr() net.Addr { return &net.TCPAddr{} }

// OnClose returns conn, which calls closed after it has been closed for the first time.
func OnClose(conn net.Conn, closed func()) net.Conn {
	return &notifyingConn{conn, sync.OnceValue(func() error {
		defer closed()
		return conn.Close()
	})}
}

type notifyingConn struct {
	net.Conn
	close func() error
}

func (c *notifyingConn) Close() error { return c.close() }

// CloseWrite lets a server finish a reply to a request that it has not read to the end.
func (c *notifyingConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}
