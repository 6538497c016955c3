package gateway

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
)

// These tests only ask for verdicts. Nothing here is dialled.

const ownPort = 7411

var anyIPv4 = rapid.Custom(func(t *rapid.T) netip.Addr {
	first := rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte{10, 100, 127, 169, 172, 192, 198})).Draw(t, "first")
	rest := rapid.SliceOfN(rapid.Byte(), 3, 3).Draw(t, "rest")
	return netip.AddrFrom4([4]byte{first, rest[0], rest[1], rest[2]})
})

func rulesAllowing(ranges ...string) addressRules {
	return addressRules{allowPrivate: prefixes(ranges...), ownPorts: []uint16{ownPort}, ownAddresses: func() ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("93.184.216.34"), netip.MustParseAddr("10.1.2.3"), netip.MustParseAddr("2a01::5")}, nil
	}}
}

func expectVerdicts(t *testing.T, rules addressRules, port uint16, allowed bool, reason, addrs string) {
	t.Helper()
	for text := range strings.FieldsSeq(addrs) {
		if got := rules.judge(netip.MustParseAddr(text), port); got.allowed != allowed || !strings.Contains(got.reason, reason) {
			t.Errorf("%s port %d: got %+v, want allowed=%v and %q", text, port, got, allowed, reason)
		}
	}
}

func TestEdgesOfTheSpecialRanges(t *testing.T) {
	for reason, addrs := range map[string]string{
		"loopback":      "127.0.0.0 127.255.255.255 ::1 ::ffff:127.0.0.1",
		"unspecified":   "0.0.0.0 0.255.255.255 ::",
		"a private":     "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 192.168.255.255 fc00:: 2002:c0a8:1::1",
		"metadata":      "169.254.0.0 169.254.169.254 169.254.255.255 168.63.129.16 fd00:ec2::254 100.100.100.200 fe80::1 fe80::1%eth0 64:ff9b::169.254.169.254",
		"carrier-grade": "100.64.0.0 100.127.255.255",
		"multicast":     "224.0.0.0 239.255.255.255 ff02::1",
		"reserved": "192.0.0.192 192.0.2.1 192.88.99.1 198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 240.0.0.0 255.255.255.255 " +
			"::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b:1::1 100::1 2001::1 2001:db8::1 3fff::1 fec0::1",
		"this host": "93.184.216.34 64:ff9b::93.184.216.34 2a01::5",
	} {
		expectVerdicts(t, rulesAllowing(), 443, false, reason, addrs)
	}
	expectVerdicts(t, rulesAllowing(), ownPort, true, "public",
		"1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255 169.255.0.0 "+
			"172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255 2001:200:: 2a01::6 64:ff9b::11.0.0.0")
}

func TestAllowPrivateOpensOnlyItsRanges(t *testing.T) {
	rules := rulesAllowing("10.1.0.0/16", "93.184.216.34/32")
	expectVerdicts(t, rules, 443, true, "--allow-private", "10.1.0.0 10.1.2.3 ::ffff:10.1.255.255 93.184.216.34")
	expectVerdicts(t, rules, 443, false, "--allow-private", "10.2.0.0 127.0.0.1 169.254.169.254")
}

func TestOnlyItsOwnRangeOpensCloudMetadata(t *testing.T) {
	const metadata = "169.254.169.254 64:ff9b::169.254.169.254 168.63.129.16 fd00:ec2::254 100.100.100.200"
	wide := rulesAllowing("0.0.0.0/0", "::/0", "169.0.0.0/8", "100.64.0.0/10", "fc00::/7")
	expectVerdicts(t, wide, 80, false, "metadata", metadata)
	expectVerdicts(t, wide, 80, true, "--allow-private", "10.0.0.1 100.100.100.201 fd00::1")
	named := rulesAllowing("169.254.0.0/16", "168.63.129.16/32", "fd00:ec2::254/128", "100.100.100.200/32")
	expectVerdicts(t, named, 80, true, "--allow-private", metadata)
}

func TestOwnPortIsShutOnEveryAddressOfThisHost(t *testing.T) {
	rules := rulesAllowing("0.0.0.0/0", "::/0")
	expectVerdicts(t, rules, ownPort, false, "own port", "127.0.0.1 127.9.9.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1 10.1.2.3 93.184.216.34 2a01::5")
	expectVerdicts(t, rules, ownPort, true, "", "10.1.2.4")
}

func TestUnknownOwnAddressesDeny(t *testing.T) {
	rules := addressRules{ownAddresses: func() ([]netip.Addr, error) { return nil, errors.New("no netlink") }}
	expectVerdicts(t, rules, 443, false, "no netlink", "11.0.0.0")
}

func TestInterfaceAddressesIncludeLoopback(t *testing.T) {
	if got := must(new(interfaceAddresses).list()); !slices.Contains(got, localhost) {
		t.Errorf("got %v", got)
	}
}

func TestEverySpellingOfAnAddressGetsOneVerdict(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		addr, rules := anyIPv4.Draw(t, "address"), rulesAllowing("10.128.0.0/9")
		b := addr.As4()
		for _, spelling := range []netip.Addr{
			netip.AddrFrom16(addr.As16()),
			netip.MustParseAddr("64:ff9b::" + addr.String()),
			netip.AddrFrom16([16]byte{0x20, 0x02, b[0], b[1], b[2], b[3], 15: 1}),
		} {
			if got, want := rules.judge(spelling, 443), rules.judge(addr, 443); got != want {
				t.Fatalf("%s: got %+v, want %+v", spelling, got, want)
			}
		}
		if (!addr.IsGlobalUnicast() || addr.IsPrivate()) && rulesAllowing().judge(addr, 443).allowed {
			t.Fatalf("%s is allowed", addr)
		}
	})
}
