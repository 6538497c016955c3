package cookies

import (
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"
)

const maxHostBytes = 253

var (
	// Browsers accept underscores, and hyphens anywhere.
	punycode = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	hostName = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?$`)
	// A browser reads 127.1 and 0x7f000001 as addresses.
	endsInNumber = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)\.?$`)
)

// origin is a web origin. Its port is empty if that is the scheme's default.
type origin struct{ scheme, host, port string }

// String formats the origin as location.origin does.
func (o origin) String() string {
	return o.scheme + "://" + strings.TrimSuffix(o.host+":"+o.port, ":")
}

// parseOrigin returns the origin of an http or https URL.
func parseOrigin(address string) (origin, bool) {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return origin{}, false
	}
	usualPort, isWeb := map[string]uint64{"http": 80, "https": 443}[parsed.Scheme]
	host, isHost := canonicalHost(parsed.Hostname())
	found := origin{scheme: parsed.Scheme, host: host}
	if parsed.Port() != "" {
		port, err := strconv.ParseUint(parsed.Port(), 10, 16)
		if err != nil {
			return origin{}, false
		}
		if port != usualPort {
			found.port = strconv.FormatUint(port, 10)
		}
	}
	return found, isWeb && isHost
}

// hostOfDomain returns the host in a cookie's domain. It also accepts a URL, or a host with a port, as wget writes.
func hostOfDomain(domain string) (string, bool) {
	if isAddress(domain) {
		return canonicalHost(domain)
	}
	if !strings.Contains(domain, "://") {
		if strings.ContainsAny(domain, "/@?#") {
			return "", false
		}
		domain = "http://" + domain
	}
	found, ok := parseOrigin(domain)
	return found.host, ok
}

// canonicalHost formats a name or an address as it appears in a browser's URL, and reports whether it is valid.
func canonicalHost(typed string) (string, bool) {
	if address, err := netip.ParseAddr(strings.Trim(typed, "[]")); err == nil {
		switch b := address.As16(); {
		case address.Is4():
			return address.String(), true
		case address.Is4In6():
			return fmt.Sprintf("[::ffff:%x:%x]", int(b[12])<<8|int(b[13]), int(b[14])<<8|int(b[15])), true
		}
		return "[" + address.String() + "]", address.Zone() == ""
	}
	// Punycode takes quadratic time.
	if len(typed) > utf8.UTFMax*maxHostBytes || !utf8.ValidString(typed) {
		return "", false
	}
	name, err := punycode.ToASCII(typed)
	isName := len(name) <= maxHostBytes && hostName.MatchString(name) && !endsInNumber.MatchString(name)
	return name, err == nil && isName
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil
}

// isPublicSuffix reports whether a host is on the public suffix list. An unlisted name such as localhost is not.
func isPublicSuffix(host string) bool {
	name := strings.TrimSuffix(host, ".")
	suffix, icann := publicsuffix.PublicSuffix(name)
	return !isAddress(host) && suffix == name && (icann || strings.Contains(name, "."))
}

// siteOf returns the name that a host's owner registered, or else the host.
func siteOf(host string) string {
	if site, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil && !isAddress(host) {
		return site
	}
	return host
}
