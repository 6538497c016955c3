// Package web serves the HTTP on one of a guest's connections, and makes each request anew to the site.
//
// No byte of the guest's framing reaches the site, so the two cannot disagree
// on where a request ends, or whom it is for.
package web

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"cubby/internal/network/gateway/httpwire"
	"cubby/internal/network/gateway/issuers"
	"cubby/internal/network/gateway/jar"
)

const (
	maxHeaderBytes = httpwire.MaxHeadBytes
	idleTimeout    = 5 * time.Minute
	protocolHTTP1  = "http/1.1"
	protocolHTTP2  = "h2"
)

// http2Limits bound the memory that a stalling guest, or a site, can make the server hold.
var http2Limits = http.HTTP2Config{
	MaxConcurrentStreams:          128,
	MaxReceiveBufferPerStream:     512 << 10,
	MaxReceiveBufferPerConnection: 2 << 20,
	MaxReadFrameSize:              httpwire.MaxFrameBytes,
}

// discardLog silences net/http, whose log lines quote the guest or the site.
var discardLog = log.New(io.Discard, "", 0)

// Site is where a connection leads, with the callbacks by which the gateway controls its requests.
type Site struct {
	// Host is the name or address that was dialled, and Port its port.
	Host, Port string
	// Conn is a connection to the site that is already open. Dial opens another.
	Conn net.Conn
	Dial func(context.Context) (net.Conn, error)
	// Proxy, if set, is a proxy that takes whole URLs. Conn and Dial then lead to the proxy.
	Proxy *url.URL
	// Admit judges a request by its Host header. Its error is shown to the guest.
	Admit func(host string) (done func(), err error)
	// Secrets returns the secrets that are currently bound to the site.
	Secrets func() []Secret
	// BasicLogin returns the site's current HTTP login, or nil.
	BasicLogin func(overTLS bool) *BasicLogin
	// Jar returns the jar that currently covers the site, or nil.
	Jar func() *jar.Jar
	// Writes is nil for a sandbox that has no write rules.
	Writes WriteGate
	// Keep has the connection cut once a pass is no longer allowed. It reports whether the connection is still open.
	Keep func(Pass) bool
	// IsNamedBy reports whether a Host header means the site.
	IsNamedBy func(host string) bool
	// PendingReplies can delay the closing of Conn.
	PendingReplies *PendingReplies
	// FetchIssuers gets the intermediate certificates that the site left out.
	FetchIssuers issuers.FetchFunc
	// AcquireDecoder takes a slot for one more large decoder, if a slot is free.
	AcquireDecoder func() (release func(), ok bool)
	// Reset ends the guest's connection as a failure.
	Reset func()
	// Note adds to the egress log.
	Note func(allowed bool, reason string)
}

// Trust has the certificates that the gateway needs to open a guest's TLS.
type Trust struct {
	// Issue returns a certificate that the guest trusts.
	Issue func(host string) (*tls.Certificate, error)
	// Roots are the authorities against which a site's certificate is verified.
	Roots *x509.CertPool
}

// Speaks reports whether a client that offers these protocols in its ClientHello will send HTTP.
func Speaks(offered []string) bool {
	return len(offered) == 0 || slices.Contains(offered, protocolHTTP1) || slices.Contains(offered, protocolHTTP2)
}

// session serves the requests on one of the guest's connections.
type session struct {
	Site
	// ctx ends with the guest's connection. siteCtx ends after it, once no reply is pending.
	ctx, siteCtx context.Context
	transport    *http.Transport
	// tls is set if the site is spoken to in TLS.
	tls   *tls.Config
	roots *x509.CertPool

	mu    sync.Mutex
	first *firstConn
	over  bool
	work  sync.WaitGroup
}

func (site Site) begin(ctx context.Context) (s *session, end func()) {
	ctx, cancel := context.WithCancel(ctx)
	siteCtx, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { site.PendingReplies.After(hangUp) })
	s = &session{Site: site, ctx: ctx, siteCtx: siteCtx}
	s.transport = &http.Transport{
		DialContext:            s.dialForTransport,
		DialTLSContext:         s.dialForTransport,
		Proxy:                  s.proxyFor,
		Protocols:              new(http.Protocols),
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeaderBytes,
		HTTP2:                  new(http2Limits),
		ExpectContinueTimeout:  time.Second,
	}
	return s, func() {
		s.mu.Lock()
		s.over = true
		s.mu.Unlock()
		cancel()
		s.work.Wait()
	}
}

// beginWork counts one piece of work, which must end with s.work.Done. It reports false if the session is over.
func (s *session) beginWork() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.over {
		s.work.Add(1)
	}
	return !s.over
}

// ServePlain serves HTTP without TLS, and never adds a secret. It returns when the guest's connection is closed.
func (site Site) ServePlain(ctx context.Context, guest net.Conn, http2 bool) {
	s, end := site.begin(ctx)
	defer end()
	s.setFirstConn(s.own(site.Conn), nil)
	s.transport.Protocols.SetHTTP1(!http2 || site.Proxy != nil)
	s.transport.Protocols.SetUnencryptedHTTP2(http2 && site.Proxy == nil)
	if s.transport.Protocols.UnencryptedHTTP2() {
		s.transport.MaxConnsPerHost = 1
	}
	s.serve(guest, http2)
}

// ServeTLS answers a ClientHello in the site's name. Of the offered versions of HTTP, it uses the site's choice.
func (site Site) ServeTLS(ctx context.Context, guest net.Conn, offered []string, trust Trust) {
	s, end := site.begin(ctx)
	defer end()
	s.tls = &tls.Config{ServerName: site.Host, NextProtos: []string{protocolHTTP1}, MinVersion: tls.VersionTLS12}
	s.roots = trust.Roots
	if slices.Contains(offered, protocolHTTP2) {
		s.tls.NextProtos = []string{protocolHTTP2, protocolHTTP1}
	}
	s.transport.Protocols.SetHTTP1(true)
	s.transport.Protocols.SetHTTP2(true)
	// After a failure the guest's handshake goes on, so that its request can be told why.
	secured, err := s.secure(s.own(site.Conn))
	s.setFirstConn(secured, err)
	answer := []string{protocolHTTP1, protocolHTTP2}
	if err == nil && secured.ConnectionState().NegotiatedProtocol == protocolHTTP2 {
		slices.Reverse(answer)
		s.transport.MaxConnsPerHost = 1 // or each stream that finds no open connection would dial its own
	}
	opened := tls.Server(guest, &tls.Config{
		NextProtos: answer, MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return trust.Issue(site.Host) },
	})
	handshake, cancel := context.WithTimeout(s.ctx, idleTimeout)
	defer cancel()
	err = opened.HandshakeContext(handshake)
	if err != nil {
		_ = opened.Close() // the guest has been sent an alert, or has gone
		return
	}
	s.serve(opened, opened.ConnectionState().NegotiatedProtocol == protocolHTTP2)
}

// serve reads requests from a connection whose TLS, if any, is open. It returns when the connection has been closed.
func (s *session) serve(guest net.Conn, http2 bool) {
	server := &http.Server{
		Handler:                      s,
		Protocols:                    new(http.Protocols),
		HTTP2:                        new(http2Limits),
		ErrorLog:                     discardLog,
		DisableGeneralOptionsHandler: true,
		MaxHeaderBytes:               httpwire.ServerMaxHeaderBytes,
		ReadHeaderTimeout:            idleTimeout,
		IdleTimeout:                  idleTimeout,
	}
	server.Protocols.SetHTTP1(!http2)
	server.Protocols.SetUnencryptedHTTP2(http2)
	closed := make(chan struct{})
	guest = OnClose(guest, func() { close(closed) })
	listener := &oneConnListener{closed: closed}
	if http2 {
		listener.conn = httpwire.GuestHTTP2(guest, func(refusal httpwire.Refusal) {
			s.Note(true, "Cubby's gateway ended a connection: "+refusal.Reason)
		})
	} else {
		conn := httpwire.GuestHTTP1(guest, s.refuseUnparsed)
		server.ConnState = conn.SetState
		server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			conn.Handling()
			s.ServeHTTP(w, r)
		})
		listener.conn = conn
	}
	_ = server.Serve(listener) // it always returns an error, when the connection ends
}
