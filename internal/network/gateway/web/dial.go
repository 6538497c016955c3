package web

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"cubby/internal/network/gateway/httpwire"
)

const (
	handshakeTimeout = 30 * time.Second
	// firstConnLife is short because sites close a connection that stays silent, and a request on it would fail.
	firstConnLife = 3 * time.Second
)

// A failure is an error worded by the gateway, so it may be shown. Other errors can quote the site, and so a secret.
type failure string

func (f failure) Error() string { return string(f) }

// firstConn is the outcome of the dial that was made before the guest's connection was accepted.
type firstConn struct {
	conn net.Conn
	err  error
	made time.Time
}

func (s *session) setFirstConn(conn net.Conn, err error) { s.first = &firstConn{conn, err, time.Now()} }

// own ties a connection to the session, which closes it at its end. The caller must be part of the session's work.
func (s *session) own(conn net.Conn) net.Conn {
	s.work.Add(1)
	ctx, closed := context.WithCancel(s.siteCtx)
	context.AfterFunc(ctx, func() {
		defer s.work.Done()
		_ = conn.Close() // it may be closed already
	})
	return OnClose(conn, closed)
}

// dialForTransport ignores the address that it is asked for: a session has one site.
func (s *session) dialForTransport(context.Context, string, string) (net.Conn, error) {
	conn, err := s.connect()
	if err != nil {
		return nil, err
	}
	secured, isTLS := conn.(*tls.Conn)
	isHTTP2 := isTLS && secured.ConnectionState().NegotiatedProtocol == protocolHTTP2
	if isHTTP2 || s.transport.Protocols.UnencryptedHTTP2() {
		return conn, nil
	}
	return httpwire.NewSiteConn(conn), nil
}

// connect returns the session's first connection if it is unused and still fresh, or else a new connection.
func (s *session) connect() (net.Conn, error) {
	if !s.beginWork() {
		return nil, net.ErrClosed
	}
	defer s.work.Done()
	s.mu.Lock()
	first := s.first
	s.first = nil
	s.mu.Unlock()
	switch {
	case first == nil:
	case first.err != nil:
		return nil, first.err
	case time.Since(first.made) < firstConnLife:
		return first.conn, nil
	default:
		_ = first.conn.Close() // no request was sent on it
	}
	conn, err := s.Dial(s.ctx)
	if err != nil {
		return nil, failure(err.Error())
	}
	if s.tls == nil {
		return s.own(conn), nil
	}
	secured, err := s.secure(s.own(conn))
	if err != nil {
		return nil, err
	}
	return secured, nil
}

func (s *session) secure(conn net.Conn) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(s.ctx, handshakeTimeout)
	defer cancel()
	config := s.tls.Clone()
	// crypto/tls cannot fetch an intermediate, so verify takes the place of its check.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error { return s.verify(ctx, state) }
	secured := tls.Client(conn, config)
	err := secured.HandshakeContext(ctx)
	if err == nil {
		return secured, nil
	}
	_ = conn.Close() // the handshake's error says more
	reason := "the TLS handshake with the site failed"
	if untrusted, ok := errors.AsType[failure](err); ok {
		reason = string(untrusted)
	}
	if s.ctx.Err() == nil {
		s.Note(false, reason)
	}
	return nil, failure(reason)
}
