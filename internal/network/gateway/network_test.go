package gateway

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestDialContext(t *testing.T) {
	open, shut, resolver := startSite(t, echo), startForbiddenSite(t), startDNS(t)
	strict := resolver.network(Config{})
	relaxed := resolver.network(Config{AllowPrivate: loopbackOnly, OwnPorts: []uint16{shut}})
	for _, host := range []string{"Shop.Example.", "localhost", "127.0.0.1", "[::ffff:127.0.0.1]"} {
		conn, err := relaxed.DialContext(t.Context(), "tcp", fmt.Sprintf("%s:%d", host, open))
		check(t, err)
		expectEcho(t, conn)
		check(t, conn.Close())
	}
	for _, c := range []struct {
		from                *Network
		network, host, want string
	}{
		{strict, "tcp", "shop.example", "loopback address; the server's operator can open it with --allow-private"},
		{strict, "tcp", "127.0.0.1", "--allow-private"},
		{relaxed, "tcp", "shop.example", "own port"},
		{relaxed, "tcp", "missing.example", "no such host"},
		{relaxed, "tcp", "broken.example", "resolver gave no answer"},
		{relaxed, "tcp", "127.1", "not a host name"},
		{relaxed, "udp", "127.0.0.1", "unknown network"},
	} {
		address := fmt.Sprintf("%s:%d", c.host, shut)
		conn, err := c.from.DialContext(t.Context(), c.network, address)
		if conn != nil || err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), address) {
			t.Errorf("%s: got %v, want %q", address, err, c.want)
		}
	}
}

func TestBadConfigNamesTheFlag(t *testing.T) {
	for flag, config := range map[string]Config{
		"--dns":           {DNS: []netip.AddrPort{netip.AddrPortFrom(localhost, 0)}},
		"--allow-private": {AllowPrivate: []netip.Prefix{{}}},
	} {
		if _, err := NewNetwork(config); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}

func TestResolverCopesWithAwkwardServers(t *testing.T) {
	failing, working := startDNS(t), startDNS(t)
	r := working.network(Config{}).resolver
	for _, name := range []string{"big.example", "no-aaaa.example"} {
		working.set(name, "127.0.0.9")
		if got, err := r.lookUp(t.Context(), name, nil); err != nil || fmt.Sprint(got) != "[127.0.0.9]" {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	_, err := working.network(Config{DNS: []netip.AddrPort{failing.addr}}).resolver.lookUp(t.Context(), "broken.example", nil)
	expectError(t, err, errNoAnswer)
	if !slices.Contains(failing.questions(), "A broken.example") || !slices.Contains(working.questions(), "A broken.example") {
		t.Error("a failure of one server did not lead to the next")
	}
}

func TestAnswersAreCachedForTheirTimeToLive(t *testing.T) {
	server := startDNS(t)
	r := server.network(Config{}).resolver
	for i, c := range []struct {
		ttl       uint32
		questions int
	}{{0, 2}, {60, 4}, {60, 4}} {
		server.setTTL(c.ttl)
		must(r.lookUp(t.Context(), "shop.example", nil))
		if got := server.questions(); len(got) != c.questions {
			t.Fatalf("after lookup %d the server had been asked %v", i+1, got)
		}
	}
}

func TestCacheIsBounded(t *testing.T) {
	r := newResolver(resolveToLocalhost)
	for i := range maxCachedNames + 10 {
		must(r.lookUp(t.Context(), fmt.Sprintf("n%d.example", i), nil))
	}
	if len(r.cache) != maxCachedNames {
		t.Errorf("the cache holds %d names", len(r.cache))
	}
}

func resolveToLocalhost(context.Context, string) (answer, error) {
	return answer{addrs: []netip.Addr{localhost}, ttl: maxCacheTime}, nil
}

func TestFamiliesAlternate(t *testing.T) {
	var addrs []netip.Addr
	for text := range strings.FieldsSeq("2001:db8::1 2001:db8::2 2001:db8::3 192.0.2.1 ::ffff:192.0.2.2 192.0.2.1") {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	if got := fmt.Sprint(alternateFamilies(addrs)); got != "[192.0.2.1 2001:db8::1 192.0.2.2 2001:db8::2 2001:db8::3]" {
		t.Errorf("got %s", got)
	}
}

func TestHostResolverAsksForTheNameAlone(t *testing.T) {
	server := startDNS(t)
	r := newResolver(hostResolver{&net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.addr.String())
	}}}.ask)
	if got, err := r.lookUp(t.Context(), "shop.example", nil); err != nil || !slices.Equal(got, []netip.Addr{localhost}) {
		t.Errorf("got %v, %v", got, err)
	}
	_, err := r.lookUp(t.Context(), "missing.example", nil)
	expectError(t, err, errNoSuchHost)
	if got := strings.Join(server.questions(), ", "); got != "A missing.example, A shop.example, AAAA missing.example, AAAA shop.example" {
		t.Errorf("the server was asked %s", got)
	}
}
