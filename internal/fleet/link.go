package fleet

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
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
	callPrefix = "/peer/1/"
	hopsHeader = "Cubby-Hops"
	// maxHops allows for what moves while a request is on its way.
	maxHops      = 3
	dialLimit    = 5 * time.Second
	maxCallBytes = 16 << 20
	// linkName is in every host's certificate. Having the data key is what proves a host.
	linkName = "cubby-host"
)

// link is TLS between hosts, in which each side proves that it has the data key.
type link struct {
	tls       *tls.Config
	transport *http.Transport
	calls     sync.Map // of http.HandlerFunc, by name
}

// dialError is a failure before anything was sent.
type dialError struct{ error }

func (l *link) open(key seal.Key) error {
	private := ed25519.NewKeyFromSeed(key.Derive("link between hosts"))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{linkName}, NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return err
	}
	only := x509.NewCertPool()
	only.AddCert(leaf)
	l.tls = &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, MinVersion: tls.VersionTLS13,
		RootCAs: only, ServerName: linkName, ClientCAs: only, ClientAuth: tls.RequireAndVerifyClientCert,
	}
	dialer := &tls.Dialer{Config: l.tls, NetDialer: &net.Dialer{Timeout: dialLimit, KeepAlive: dialLimit}}
	l.transport = &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute, DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, dialError{err}
		}
		return conn, nil
	}}
	return nil
}

type hopsKey struct{}

// Forwarded reports whether another host has sent a request here.
func Forwarded(ctx context.Context) bool { return ctx.Value(hopsKey{}) != nil }

// Serve answers the other hosts until ctx ends: their own calls, and with api, the requests that they forward.
func (m *Member) Serve(ctx context.Context, listener net.Listener, api http.Handler) {
	server := &http.Server{
		ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// A forwarded request always has the header, so no caller of the API can reach a call.
			if hops, err := strconv.Atoi(r.Header.Get(hopsHeader)); err == nil {
				r.Header.Del(hopsHeader)
				r.TLS = nil // that is the link's, and says nothing of the caller
				api.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), hopsKey{}, hops)))
			} else if serve, found := m.link.calls.Load(strings.TrimPrefix(r.URL.Path, callPrefix)); found {
				serve.(http.HandlerFunc)(w, r)
			} else {
				http.NotFound(w, r)
			}
		}),
	}
	go func() { _ = server.Serve(tls.NewListener(listener, m.link.tls)) }() // it ends below
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), dialLimit)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close() // there is no more to be done
	}
}

// within returns a context that also ends when a host is given up, whose connections may never say so.
func (p peer) within(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	unwatch := context.AfterFunc(p.ctx, cancel)
	return ctx, func() { unwatch(); cancel() }
}

// Forward has another host answer a request, streams and WebSockets too. Origin is the one that its caller has reached.
// An error means that nothing was sent. After that, a failure cuts the connection, as that host's own would have been.
func (m *Member) Forward(w http.ResponseWriter, r *http.Request, host, origin string) error {
	hops, _ := r.Context().Value(hopsKey{}).(int)
	if hops >= maxHops {
		return core.Errorf(core.CodeNotReady, "this is moving between hosts; try again")
	}
	p, err := m.find(r.Context(), host)
	if err != nil {
		return err
	}
	ctx, stop := p.within(r.Context())
	defer stop()
	scheme, authority, _ := strings.Cut(origin, "://")
	clear(w.Header())
	(&httputil.ReverseProxy{
		Transport: m.link.transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(proxied *httputil.ProxyRequest) {
			proxied.Out.URL.Scheme, proxied.Out.URL.Host, proxied.Out.URL.RawQuery = "https", p.Address, r.URL.RawQuery
			proxied.Out.Header.Set("X-Forwarded-Proto", scheme)
			proxied.Out.Header.Set("X-Forwarded-Host", authority)
			proxied.Out.Header.Set(hopsHeader, strconv.Itoa(hops+1))
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) {
			if _, unsent := errors.AsType[dialError](failure); !unsent && r.Method != http.MethodGet {
				panic(http.ErrAbortHandler)
			}
			err = unreachable(host)
		},
	}).ServeHTTP(w, r.WithContext(ctx))
	return err
}

type outcome[T any] struct {
	Result  T         `json:"result"`
	Code    core.Code `json:"code,omitempty"`
	Message string    `json:"message,omitempty"`
}

// Handle sets what answers a call of other hosts'. It does nothing on nil.
func Handle[In, Out any](m *Member, name string, answer func(context.Context, In) (Out, error)) {
	if m == nil {
		return
	}
	m.link.calls.Store(name, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out outcome[Out]
		// All of it, since only then does the server notice a caller that leaves.
		text, err := io.ReadAll(io.LimitReader(r.Body, maxCallBytes))
		if err == nil {
			err = json.Unmarshal(text, &in)
		}
		if err == nil {
			out.Result, err = answer(r.Context(), in)
		}
		if err != nil {
			out.Code, out.Message = core.CodeOf(err), err.Error()
		}
		_ = json.NewEncoder(w).Encode(out) // the caller has left
	}))
}

// Call asks another host. Its error keeps its code.
func Call[Out any](ctx context.Context, m *Member, host, name string, in any) (result Out, err error) {
	p, findErr := m.find(ctx, host)
	text, err := json.Marshal(in)
	if err := errors.Join(findErr, err); err != nil {
		return result, err
	}
	ctx, stop := p.within(ctx)
	defer stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+p.Address+callPrefix+name, bytes.NewReader(text))
	if err != nil {
		return result, err
	}
	response, err := m.link.transport.RoundTrip(request)
	if err != nil {
		return result, unreachable(host)
	}
	defer response.Body.Close()
	var out outcome[Out]
	switch {
	case json.NewDecoder(io.LimitReader(response.Body, maxCallBytes)).Decode(&out) != nil:
		return result, unreachable(host)
	case out.Code == core.CodeInternal:
		return result, fmt.Errorf("on host %s: %s", host, out.Message)
	case out.Code != "":
		return result, &core.Error{Code: out.Code, Message: out.Message}
	}
	return out.Result, nil
}
