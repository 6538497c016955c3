package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"cubby/internal/network/gateway/authority"
	"cubby/internal/network/gateway/web"
)

var (
	sitesCA   = must(authority.New([]byte("sites")))
	gatewayCA = must(authority.New([]byte("gateway")))
)

func rootsOf(authorities ...*authority.Authority) *x509.CertPool {
	roots := x509.NewCertPool()
	for _, each := range authorities {
		roots.AppendCertsFromPEM([]byte(each.PEM()))
	}
	return roots
}

// webServer hosts every name on one address, as a CDN does, and records what reaches it.
type webServer struct {
	port uint16

	mu   sync.Mutex
	seen []string
}

// startWebServer serves TLS if it is given an authority.
func startWebServer(t testing.TB, ca *authority.Authority, handle http.HandlerFunc) *webServer {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s := &webServer{port: portOf(listener.Addr())}
	server := &http.Server{Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.see(fmt.Sprint(r.Proto, " ", r.Host, " ", r.RequestURI, " ", r.Header))
		handle(w, r)
	})}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	if ca != nil {
		listener = tls.NewListener(listener, &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			s.see("hello " + hello.ServerName)
			return ca.Issue(hello.ServerName)
		}})
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // until it is closed
	t.Cleanup(func() { hangUp(server); serving.Wait() })
	return s
}

func (s *webServer) see(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = append(s.seen, what)
}

func (s *webServer) saw(part string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.seen, func(seen string) bool { return strings.Contains(seen, part) })
}

func (s *webServer) at(host string) string { return fmt.Sprintf("%s:%d", host, s.port) }

func sayOK(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") } // the client checks it

// newWebRig has a gateway that can open TLS, and whose policy can be changed.
func newWebRig(t testing.TB, policy Policy, adjust ...func(*Network)) rig {
	r := newRig(t, policy, append(adjust, func(n *Network) { n.trust = web.Trust{Issue: gatewayCA.Issue, Roots: rootsOf(sitesCA)} })...)
	r.resolver.set("other.example", "127.0.0.1")
	return r
}

// client is an HTTP client in the guest. It speaks HTTP/2 where it can, or never.
func (r rig) client(http2 bool) *http.Client {
	transport := &http.Transport{
		ForceAttemptHTTP2: http2, DisableCompression: true, TLSClientConfig: &tls.Config{RootCAs: rootsOf(sitesCA, gatewayCA)},
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			host, port, _ := net.SplitHostPort(address)
			to := targetOf(host, must(parsePort(port)))
			if to.name != "" {
				to.addr = r.gateway.names.addressOf(to.name)
			}
			return r.tryDial(to.addr, to.port)
		},
	}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: waitLimit}
}

// get takes headers as names and values in turn.
func get(t testing.TB, client *http.Client, url string, headers ...string) (*http.Response, string) {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
	for pair := range slices.Chunk(headers, 2) {
		if request.Header.Set(pair[0], pair[1]); pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	reply, err := client.Do(request)
	check(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	check(t, err)
	return reply, string(body)
}

func expectReply(t testing.TB, client *http.Client, status int, words, url string, headers ...string) {
	t.Helper()
	if reply, body := get(t, client, url, headers...); reply.StatusCode != status || !strings.Contains(body, words) {
		t.Errorf("%s %q: got %d %q, want %d %q", url, headers, reply.StatusCode, body, status, words)
	}
}

// converse sends raw bytes, half-closes, and returns what comes back, up to a reset.
func converse(conn stream, sent string) string {
	defer hangUp(conn)
	_, _ = io.WriteString(conn, sent) // a refusal shows in what comes back
	_ = conn.CloseWrite()
	got, _ := io.ReadAll(conn)
	return string(got)
}

func expectCut(t testing.TB, conn net.Conn) {
	t.Helper()
	if err := readError(conn); err == nil || isTimeout(err) {
		t.Errorf("got %v, want the connection to be cut", err)
	}
}
