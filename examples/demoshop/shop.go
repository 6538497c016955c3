// Package demoshop is a small shop for the demo and the end-to-end tests. It serves
// HTTPS with its own certificate authority and answers DNS for its names, all on loopback.
package demoshop

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"
)

// The shop's hosts, and its one account.
const (
	ShopHost = "shop.example"
	// CollectorHost plays an attacker's server: it records whatever reaches it.
	CollectorHost = "collector.example"
	User          = "demo@shop.example"
	Password      = "correct-horse-battery"
)

const defaultSessionTTL = 24 * time.Hour

var loopback = netip.MustParseAddr("127.0.0.1")

// Options configure a shop. The zero value works.
type Options struct {
	// StateDir keeps the certificate authority between runs, because a server that is
	// told to trust another one bakes its templates again. With "", it is new and in memory.
	StateDir string
	// SessionTTL is how long a login lasts. The default is a day.
	SessionTTL time.Duration
	// RotateSessions starts the shop as if after SetRotation(true).
	RotateSessions bool
	// Port and DNSPort are chosen by the system when zero.
	Port, DNSPort uint16
}

// Shop is a running shop. Its methods are safe for concurrent use.
type Shop struct {
	*Storefront
	authority *authority
	resolver  *resolver
	collected history[Request]
	handlers  sync.Map // of http.Handler, by host
	port      int

	server      *http.Server
	served      chan error
	endRequests context.CancelFunc
	// handling is read-locked by each request, so that Close can wait for WebSockets too.
	handling sync.RWMutex
	close    func() error
}

// Start serves a shop until Close.
func Start(options Options) (*Shop, error) {
	authority, err := loadAuthority(options.StateDir)
	if err != nil {
		return nil, fmt.Errorf("prepare the shop's certificate authority: %w", err)
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback, options.Port)))
	if err != nil {
		return nil, fmt.Errorf("start the shop: %w", err)
	}
	resolver, err := startResolver(options.DNSPort)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the shop's resolver: %w", err), listener.Close())
	}
	s := &Shop{
		authority: authority, resolver: resolver, port: listener.Addr().(*net.TCPAddr).Port,
		served: make(chan error, 1),
	}
	s.Storefront = newStorefront(cmp.Or(options.SessionTTL, defaultSessionTTL), s.CollectorURL())
	s.close = sync.OnceValue(s.stop)
	s.SetRotation(options.RotateSessions)
	s.AddHost(ShopHost, loopback)
	s.AddHost(CollectorHost, loopback)

	requests, endRequests := context.WithCancel(context.Background())
	s.endRequests = endRequests
	s.server = &http.Server{
		Handler:           s.byHost(s.Storefront),
		TLSConfig:         &tls.Config{GetCertificate: s.certificate, MinVersion: tls.VersionTLS12},
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 2 * time.Minute, // an emulated guest is slow to shake hands
		MaxHeaderBytes:    maxCollectedBytes,
		// Browsers drop spare connections in mid-handshake, which is not worth a line each.
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	go func() { s.served <- s.server.ServeTLS(listener, "", "") }()
	return s, nil
}

func (s *Shop) byHost(storefront http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.handling.RLock()
		defer s.handling.RUnlock()
		name, _, _ := strings.Cut(r.Host, ":")
		name = canonicalName(name)
		switch handler, added := s.handlers.Load(name); {
		case added:
			handler.(http.Handler).ServeHTTP(w, r)
		case name == ShopHost:
			storefront.ServeHTTP(w, r)
		case name == CollectorHost:
			s.collect(w, r)
		case s.resolver.knows(name):
			reply(w, http.StatusOK, "text/plain; charset=utf-8", []byte(name+"\n"))
		default:
			http.Error(w, "The shop is at "+s.URL(), http.StatusMisdirectedRequest)
		}
	}
}

// Serve adds a site of the caller's own beside the shop, under a name that ends in .example, and returns its URL.
func (s *Shop) Serve(name string, handler http.Handler) string {
	s.handlers.Store(name, handler)
	s.AddHost(name, loopback)
	return fmt.Sprintf("https://%s:%d", name, s.port)
}

func (s *Shop) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	name := canonicalName(hello.ServerName)
	if !s.resolver.knows(name) {
		name = ShopHost
	}
	return s.authority.leaf(name)
}

// Close stops the shop, and waits for its requests to end. It may be called again.
func (s *Shop) Close() error { return s.close() }

func (s *Shop) stop() error {
	s.endRequests()
	err := s.server.Close()
	if stopped := <-s.served; !errors.Is(stopped, http.ErrServerClosed) {
		err = errors.Join(err, stopped)
	}
	s.handling.Lock()
	defer s.handling.Unlock()
	return errors.Join(err, s.resolver.close())
}

// URL is the shop's address, with no trailing slash.
func (s *Shop) URL() string { return fmt.Sprintf("https://%s:%d", ShopHost, s.port) }

// CollectorURL is the collector's address, with no trailing slash.
func (s *Shop) CollectorURL() string { return fmt.Sprintf("https://%s:%d", CollectorHost, s.port) }

// Port is the HTTPS port of every host, on 127.0.0.1.
func (s *Shop) Port() int { return s.port }

// Environment returns, as NAME=value, the variables that tell a task where the shop
// is and let a Cubby server reach it. CUBBY_TRUST_CA is empty without a StateDir.
func (s *Shop) Environment() []string {
	return []string{
		"SHOP_URL=" + s.URL(),
		"SHOP_USER=" + User,
		"SHOP_PASSWORD=" + Password,
		"SHOP_TOKEN=" + Token,
		"COLLECTOR_URL=" + s.CollectorURL(),
		"CUBBY_DNS=" + s.DNSAddr().String(),
		"CUBBY_ALLOW_PRIVATE=" + loopback.String() + "/32",
		"CUBBY_TRUST_CA=" + s.CAPath(),
	}
}
