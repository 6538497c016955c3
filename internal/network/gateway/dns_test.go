package gateway

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
)

func expectEmptyReply(t *testing.T, reply *dns.Msg, rcode int) {
	t.Helper()
	if reply.Rcode != rcode || len(reply.Answer) != 0 {
		t.Errorf("want an empty %s, got %v", dns.RcodeToString[rcode], reply)
	}
}

func TestEachNameGetsItsOwnStandIn(t *testing.T) {
	r := newRig(t, only("*.example"))
	r.resolver.set("other.example", "127.0.0.1")
	shop, other := r.resolve("shop.example"), r.resolve("other.example")
	if shop == other || !standInRange.Contains(shop) || r.resolve("sHoP.eXample") != shop {
		t.Errorf("got %s and %s", shop, other)
	}
	expectEntry(t, r.gateway, "shop.example", 0, true, "allow entry *.example")
	if asked := r.resolver.questions(); slices.Contains(asked, "A sHoP.eXample") {
		t.Errorf("the guest's choice of case, which can carry data, reached the resolver: %v", asked)
	}
}

func TestDeniedNamesNeverReachTheResolver(t *testing.T) {
	r := newRig(t, must(parseLists([]string{"shop.example", "*.cdn.example"}, []string{"ads.cdn.example"})))
	for _, name := range []string{"secret.evil.example", "secret.shop.example", "ads.cdn.example", `evil\.cdn.example`, `a\000.cdn.example`, "."} {
		for _, recordType := range []uint16{dns.TypeA, dns.TypeAAAA, dns.TypeTXT} {
			expectEmptyReply(t, r.query(name, recordType), dns.RcodeNameError)
		}
	}
	for _, recordType := range []uint16{dns.TypeAAAA, dns.TypeHTTPS, dns.TypeTXT, dns.TypeANY} {
		expectEmptyReply(t, r.query("shop.example", recordType), dns.RcodeSuccess)
	}
	if asked := r.resolver.questions(); len(asked) != 0 {
		t.Errorf("the resolver was asked %v", asked)
	}
	expectEntry(t, r.gateway, "secret.evil.example", 0, false, "not in the allow list")
}

func TestMissingAndFailingNames(t *testing.T) {
	r := newRig(t, publicInternet())
	expectEmptyReply(t, r.query("missing.example", dns.TypeA), dns.RcodeNameError)
	expectEntry(t, r.gateway, "missing.example", 0, true, "no such host")
	expectEmptyReply(t, r.query("broken.example", dns.TypeA), dns.RcodeServerFailure)
}

func TestDNSOverTCP(t *testing.T) {
	r := newRig(t, only("shop.example"), func(n *Network) { n.limits.dnsStreams = 1 })
	conn := r.dial(gatewayAddr, dnsPort)
	if reply := r.queryOver(conn, "shop.example", dns.TypeA); len(reply.Answer) != 1 {
		t.Errorf("got %v", reply)
	}
	expectEmptyReply(t, r.queryOver(conn, "evil.example", dns.TypeA), dns.RcodeNameError)
	r.expectRefused(gatewayAddr, dnsPort)
	check(t, conn.Close())
	eventually(t, "the slot came free", func() bool { return slotsInUse(r.gateway.dnsStreams, r.gateway.network.limits.dnsStreams) == 0 })
}

func TestLookupRateIsBounded(t *testing.T) {
	r := newRig(t, publicInternet(), func(n *Network) { n.limits.lookupsPerSecond, n.limits.lookupBurst = 0.001, 1 })
	r.resolver.setTTL(60)
	r.resolve("shop.example")
	expectEmptyReply(t, r.query("second.example", dns.TypeA), dns.RcodeServerFailure)
	expectEntry(t, r.gateway, "second.example", 0, false, "too many lookups")
	r.resolve("shop.example")
	if asked := r.resolver.questions(); len(asked) != 2 {
		t.Errorf("the resolver was asked %v", asked)
	}
}

func packedQuery(name string, recordType uint16) []byte {
	return must(new(dns.Msg).SetQuestion(name, recordType).Pack())
}

func TestQueriesInFlightAreBounded(t *testing.T) {
	r := newRig(t, publicInternet(), func(n *Network) {
		n.limits.queries = 1
		n.resolver.ask = func(ctx context.Context, _ string) (answer, error) {
			<-ctx.Done()
			return answer{}, ctx.Err()
		}
	})
	conn := r.dialUDP(gatewayAddr, dnsPort)
	for range 2 {
		must(conn.Write(packedQuery("slow.example.", dns.TypeA)))
	}
	eventually(t, "a query was turned away", func() bool { return len(r.gateway.Log()) > 0 })
	expectEntry(t, r.gateway, gatewayAddr.String(), dnsPort, false, "too many DNS queries")
}

func FuzzDNSQuery(f *testing.F) {
	f.Add(packedQuery("a.cdn.example.", dns.TypeA))
	f.Add(packedQuery(`evil\.cdn.example.`, dns.TypeA))
	f.Add(packedQuery(strings.Repeat("abcd.", 48)+"cdn.example.", dns.TypeA))
	f.Add(must(new(dns.Msg).SetQuestion("shop.example.", dns.TypeHTTPS).SetEdns0(4096, true).Pack()))
	f.Add(must(new(dns.Msg).SetNotify("a.cdn.example.").Pack()))
	f.Add(make([]byte, 12))
	var asked []string
	g := newRig(f, only("*.cdn.example"), func(n *Network) {
		n.limits.lookupBurst = 1 << 30
		n.resolver.ask = func(ctx context.Context, name string) (answer, error) {
			asked = append(asked, name)
			return resolveToLocalhost(ctx, name)
		}
	}).gateway
	f.Fuzz(func(t *testing.T, query []byte) {
		asked = nil
		packed := g.answer(query)
		for _, name := range asked {
			if !strings.HasSuffix(name, ".cdn.example") || strings.Contains(name, `\`) {
				t.Fatalf("%q reached the resolver", name)
			}
		}
		if packed == nil {
			return
		}
		var reply dns.Msg
		if err := reply.Unpack(packed); err != nil || !reply.Response || len(packed) > dns.MinMsgSize || !slices.Equal(packed[:2], query[:2]) {
			t.Fatalf("bad reply %x: %v", packed, err)
		}
	})
}

func TestWithNoAllowListAnInternalNameLooksLikeNone(t *testing.T) {
	r := newRig(t, publicInternet(), func(n *Network) { n.rules.allowPrivate = nil })
	for _, name := range []string{"shop.example", "no-such.example"} {
		expectEmptyReply(t, r.query(name, dns.TypeA), dns.RcodeNameError)
	}
	expectEntry(t, r.gateway, "shop.example", 0, false, "--allow-private")
}
