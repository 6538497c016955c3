package web

import (
	"net"
	"sync"
)

// oneConnListener is a listener that accepts one connection, and ends when that connection is closed.
type oneConnListener struct {
	conn net.Conn
	// accepted is used only by the one goroutine that calls Accept.
	accepted bool
	closed   <-chan struct{}
}

func (l *oneConnListener) Accept() (net.Conn, error) {
	if !l.accepted {
		l.accepted = true
		return l.conn, nil
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (l *oneConnListener) Close() error   { return nil }
func (l *oneConnListener) Addr() net.Addr { return &net.TCPAddr{} }

// OnClose wraps conn so that closed is called after its first Close.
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
