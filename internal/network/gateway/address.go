package gateway

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	classLoopback    = "a loopback address"
	classUnspecified = "an unspecified address"
	classReserved    = "a reserved address"
	classMetadata    = "a link-local or cloud metadata address"
	classOwn         = "an address of this host"

	ownPortReason = "the server's own port is never reachable"
)

// specialRanges follows IANA's special-purpose address registries.
var specialRanges = []struct {
	class    string
	prefixes []netip.Prefix
}{
	{classLoopback, prefixes("127.0.0.0/8", "::1/128")},
	{classUnspecified, prefixes("0.0.0.0/8", "::/128")},
	// AWS's IPv6 endpoint and Alibaba's endpoint lie within the private and the NAT ranges, so they come first.
	{classMetadata, prefixes("fd00:ec2::/64", "100.100.100.200/32")},
	{"a private address", prefixes("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")},
	// Azure serves its platform endpoint from public address space.
	{classMetadata, prefixes("169.254.0.0/16", "fe80::/10", "168.63.129.16/32")},
	{"a carrier-grade NAT address", prefixes("100.64.0.0/10")},
	{"a multicast address", prefixes("224.0.0.0/4", "ff00::/8")},
	{classReserved, prefixes(
		"192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15",
		"198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4",
		"2001::/23", "2001:db8::/32", "3fff::/20")},
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")
)

func prefixes(texts ...string) []netip.Prefix {
	parsed := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		parsed[i] = netip.MustParsePrefix(text)
	}
	return parsed
}

func unmapPrefix(prefix netip.Prefix) netip.Prefix {
	if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		return netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix
}

// plainAddress removes an IPv4 mapping and a zone, either of which would keep an address from matching a prefix.
func plainAddress(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

// embeddedAddress returns the IPv4 address that a NAT64, 6to4 or mapped IPv6 address leads to, or else addr.
func embeddedAddress(addr netip.Addr) netip.Addr {
	bytes := addr.As16()
	switch {
	case nat64.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return addr.Unmap()
}

// specialClass names the class of an address that is not public, or returns "".
func specialClass(addr netip.Addr) string {
	for _, special := range specialRanges {
		if anyContains(special.prefixes, addr) {
			return special.class
		}
	}
	if addr.Is4() || globalIPv6.Contains(addr) {
		return ""
	}
	return classReserved
}

func anyContains(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}

// addressRules are the operator's rules. They hold whatever a sandbox's policy says.
type addressRules struct {
	allowPrivate []netip.Prefix
	ownPorts     []uint16
	ownAddresses func() ([]netip.Addr, error)
}

// judge decides on an address and port. Its reasons omit the address: tenants read them, and it may be internal.
func (r addressRules) judge(addr netip.Addr, port uint16) verdict {
	own, err := r.ownAddresses()
	if err != nil {
		return deny(fmt.Sprintf("cannot list this host's own addresses: %v", err))
	}
	addr = plainAddress(addr)
	embedded := embeddedAddress(addr)
	class := specialClass(embedded)
	isOwn := slices.Contains(own, addr) || slices.Contains(own, embedded)
	if (isOwn || class == classLoopback || class == classUnspecified) && slices.Contains(r.ownPorts, port) {
		return deny(ownPortReason)
	}
	if class == "" && isOwn {
		class = classOwn
	}
	switch {
	case class == "":
		return allow("a public address")
	case r.opens(addr, class) || r.opens(embedded, class):
		return allow("inside --allow-private")
	}
	return deny(class + "; the server's operator can open it with --allow-private")
}

// refuseAll reports whether there are addresses and all are refused on every port.
// If so, it also returns the verdict on the first address.
func (r addressRules) refuseAll(addrs []netip.Addr) (verdict, bool) {
	const anyPort = 0
	isAllowed := func(addr netip.Addr) bool { return r.judge(addr, anyPort).allowed }
	if len(addrs) == 0 || slices.ContainsFunc(addrs, isAllowed) {
		return verdict{}, false
	}
	return r.judge(addrs[0], anyPort), true
}

// opens reports whether --allow-private covers an address. Cloud metadata has the host's own credentials,
// so a wide range such as 0.0.0.0/0 does not open it. Only a range that holds nothing but metadata addresses does.
func (r addressRules) opens(addr netip.Addr, class string) bool {
	return slices.ContainsFunc(r.allowPrivate, func(opened netip.Prefix) bool {
		return opened.Contains(addr) && (class != classMetadata || isAllMetadata(opened))
	})
}

func isAllMetadata(opened netip.Prefix) bool {
	for _, special := range specialRanges {
		covers := func(prefix netip.Prefix) bool {
			return prefix.Contains(opened.Addr()) && prefix.Bits() <= opened.Bits()
		}
		if special.class == classMetadata && slices.ContainsFunc(special.prefixes, covers) {
			return true
		}
	}
	return false
}

// interfaceAddresses caches this host's addresses briefly: they can change, and listing them is slow.
type interfaceAddresses struct {
	mu      sync.Mutex
	addrs   []netip.Addr
	expires time.Time
}

func (a *interfaceAddresses) list() ([]netip.Addr, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Now().Before(a.expires) {
		return a.addrs, nil
	}
	assigned, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	a.addrs = nil
	a.expires = time.Now().Add(time.Second)
	for _, each := range assigned {
		if subnet, ok := each.(*net.IPNet); ok {
			if addr, ok := netip.AddrFromSlice(subnet.IP); ok {
				a.addrs = append(a.addrs, addr.Unmap())
			}
		}
	}
	return a.addrs, nil
}
