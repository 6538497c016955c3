package fleet

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/sys/seal"
)

const (
	// hopsHeader counts how often a request of the API has been forwarded.
	hopsHeader = "Cubby-Hops"
	// maxHops allows for a sandbox that moves while a request is on its way.
	maxHops     = 3
	dialTimeout = 5 * time.Second
	// certificateName is in every host's certificate. A host proves only that it has the data key.
	certificateName = "cubby-host"
)

// link is the mutual TLS between hosts. Its certificate is derived from the data key.
type link struct {
	tls       *tls.Config
	transport *http.Transport
	handlers  sync.Map // of callHandler, by the call's name
}

// dialError is a failure before anything was sent.
type dialError struct{ error }

func newLink(key seal.Key) (*link, error) {
	private := ed25519.NewKeyFromSeed(key.Derive("link between hosts"))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{certificateName},
		NotAfter:     time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage:     x509.KeyUsageDigitalSignature,
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, fmt.Errorf("make the certificate: %w", err)
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("parse the certificate: %w", err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	l := &link{tls: &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		MinVersion:   tls.VersionTLS13,
		RootCAs:      trusted,
		ServerName:   certificateName,
		ClientCAs:    trusted,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}}
	l.transport = &http.Transport{
		DialTLSContext: l.dial, DisableCompression: true, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute,
	}
	return l, nil
}

func (l *link) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := &tls.Dialer{Config: l.tls, NetDialer: &net.Dialer{Timeout: dialTimeout, KeepAlive: dialTimeout}}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, dialError{err}
	}
	return conn, nil
}

type hopsKey struct{}

// wasForwarded reports whether another host has sent a request here.
func wasForwarded(ctx context.Context) bool { return ctx.Value(hopsKey{}) != nil }

// Serve answers the other hosts until ctx ends.
// It serves their calls, and passes the requests that they forward to api.
func (m *Member) Serve(ctx context.Context, listener net.Listener, api http.Handler) {
	server := &http.Server{
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// A forwarded request always has the header, so no caller of the API can reach a call.
			hops, err := strconv.Atoi(r.Header.Get(hopsHeader))
			if err != nil {
				m.link.serveCall(w, r)
				return
			}
			r.Header.Del(hopsHeader)
			r.TLS = nil // the TLS is the link's, and says nothing of the caller's connection
			api.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), hopsKey{}, hops)))
		}),
	}
	go func() { _ = server.Serve(tls.NewListener(listener, m.link.tls)) }() // the shutdown below ends it
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), dialTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close() // nothing more can be done
	}
}

// Forward has another host answer a request, including streams and WebSockets.
// Origin is the scheme and host by which the caller has reached this server.
//
// After an error the request is safe to repeat: nothing was sent, or it was a GET. Any other failure cuts the caller's
// connection, as it would have cut a direct connection to that host.
func (m *Member) Forward(w http.ResponseWriter, r *http.Request, host, origin string) error {
	hops, _ := r.Context().Value(hopsKey{}).(int)
	if hops >= maxHops {
		return core.Errorf(core.CodeNotReady, "this is moving between hosts; try again")
	}
	p, err := m.reachableHost(r.Context(), host)
	if err != nil {
		return err
	}
	ctx, stop := p.untilLost(r.Context())
	defer stop()
	scheme, authority, _ := strings.Cut(origin, "://")
	var failure error
	proxy := &httputil.ReverseProxy{
		Transport: m.link.transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(proxied *httputil.ProxyRequest) {
			proxied.Out.URL.Scheme = "https"
			proxied.Out.URL.Host = p.Address
			proxied.Out.URL.RawQuery = r.URL.RawQuery
			proxied.Out.Header.Set("X-Forwarded-Proto", scheme)
			proxied.Out.Header.Set("X-Forwarded-Host", authority)
			proxied.Out.Header.Set(hopsHeader, strconv.Itoa(hops+1))
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if _, unsent := errors.AsType[dialError](err); !unsent && r.Method != http.MethodGet {
				panic(http.ErrAbortHandler)
			}
			failure = errUnreachable(host)
		},
	}
	clear(w.Header())
	proxy.ServeHTTP(w, r.WithContext(ctx))
	return failure
}
