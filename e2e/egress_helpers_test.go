package e2e

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/examples/demoshop"
)

// site is a host beside the shop, on the same address and port. It records each request, before its handler has it.
type site struct {
	url string

	mu   sync.Mutex
	seen []string
}

func newSite(name string, handle http.HandlerFunc) *site {
	s := &site{}
	s.url = shop.Serve(name, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.seen = append(s.seen, fmt.Sprint(r.Proto, " ", r.URL.Path, " ", r.Header.Get("Authorization"), r.Header.Get("Cookie")))
		s.mu.Unlock()
		handle(w, r)
	}))
	return s
}

func blank(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", "text/html") }

func (s *site) requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

func anyHas(texts []string, part string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, part) })
}

// wasLookedUp reports whether the resolver was asked for domain or for a name below it.
// All tests share the resolver, so whole labels are compared: "a-b.example" is not below "b.example".
func wasLookedUp(domain string) bool {
	return slices.Contains(shop.Lookups(), domain) || wasLookedUpBelow(domain)
}

func wasLookedUpBelow(domain string) bool {
	return slices.ContainsFunc(shop.Lookups(), func(name string) bool { return strings.HasSuffix(name, "."+domain) })
}

// wasCollected reports whether the collector got a request whose URI contains part.
func wasCollected(part string) bool {
	return slices.ContainsFunc(shop.Collected(), func(r demoshop.Request) bool { return strings.Contains(r.URI, part) })
}

// udpTrap returns a port of 127.0.0.1 at which any datagram fails the test.
func udpTrap(t *testing.T) int {
	trap := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))(t)
	var sprung atomic.Bool
	go func() {
		_, err := trap.Read(make([]byte, 1))
		sprung.Store(err == nil)
	}()
	t.Cleanup(func() {
		wantEqual(t, "a datagram arrived", sprung.Load(), false)
		check(t, trap.Close())
	})
	return trap.LocalAddr().(*net.UDPAddr).Port
}

func (b box) setNetwork(network *client.Network) {
	b.t.Helper()
	must(b.c.SetNetwork(b.t.Context(), b.ID, *network))(b.t)
}

// verdicts returns the egress log, as lines like "denied a.example:443 its reason".
func (b box) verdicts() (lines []string) {
	b.t.Helper()
	for _, entry := range must(b.c.ListEgress(b.t.Context(), b.ID))(b.t) {
		lines = append(lines, fmt.Sprintf("%s %s:%d %s", map[bool]string{true: "allowed", false: "denied"}[entry.Allowed], entry.Host, entry.Port, entry.Reason))
	}
	return lines
}

func (b box) awaitVerdicts(parts ...string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Logf("the egress log:\n%s", strings.Join(b.verdicts(), "\n"))
		}
	}()
	for _, part := range parts {
		fixture.Eventually(b.t, "the egress log has "+part, func() bool { return anyHas(b.verdicts(), part) })
	}
}
