package jar

import (
	"cmp"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/publicsuffix"

	"cubby/internal/guest/proto/webstate"
)

// SiteOf returns a host's registrable domain, or the host itself if it has none. It takes a cookie's Domain too.
func SiteOf(host string) string {
	host = plainHost(host)
	if isAddress(host) {
		return host
	}
	if site, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return site
	}
	return host
}

// Matches reports whether a browser would send c, if it has not expired, with a same-site navigation to u.
func Matches(c webstate.Cookie, u *url.URL) bool { return placeOf(u).matches(c) }

func plainHost(host string) string { return strings.ToLower(strings.Trim(host, ".[]")) }

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// hasSubdomains is false for an address or a public suffix, since no host under either belongs to the same site.
func hasSubdomains(site string) bool { return !isAddress(site) && SiteOf("_."+site) == site }

// bracketed writes a host as a URL has it.
func bracketed(host string) string {
	if strings.Contains(host, ":") {
		return "[" + host + "]"
	}
	return host
}

// place is the part of a URL that decides which cookies are sent.
type place struct {
	secure           bool
	host, site, path string
}

func placeOf(u *url.URL) place {
	path, _, _ := strings.Cut(u.RequestURI(), "?")
	path = cmp.Or(u.Opaque, path) // RequestURI puts a scheme before an Opaque that starts with two slashes
	return place{
		secure: u.Scheme == "https" || u.Scheme == "wss",
		host:   plainHost(u.Hostname()),
		site:   SiteOf(u.Hostname()),
		path:   cmp.Or(path, "/"),
	}
}

// dotSegment matches a ".." segment. A browser would have resolved it, and a site may follow it out of a cookie's path.
var dotSegment = regexp.MustCompile(`(?i)[/\\](\.|%2e){2}([/\\;]|$)`)

// matches reports whether a cookie's domain, path and Secure attribute let it go to p.
func (p place) matches(c webstate.Cookie) bool {
	domain, path := plainHost(c.Domain), cmp.Or(c.Path, "/")
	inSubdomain := strings.HasPrefix(c.Domain, ".") && isWithin(p.host, domain) && SiteOf(domain) == p.site
	inPath := isUnder(p.path, path) && (path == "/" || !dotSegment.MatchString(p.path))
	return (domain == p.host || inSubdomain) && inPath && (p.secure || !c.Secure)
}

func isWithin(host, domain string) bool { return strings.HasSuffix("."+host, "."+domain) }

func isUnder(path, top string) bool {
	rest, ok := strings.CutPrefix(path, top)
	return ok && (rest == "" || rest[0] == '/' || strings.HasSuffix(top, "/"))
}

// fitsHeader is false for a cookie that would make a Cookie header invalid, or would be read as two cookies.
func fitsHeader(c webstate.Cookie) bool {
	breaksHeader := func(r rune) bool { return r == ';' || isControl(r) }
	return c.Name+c.Value != "" && !strings.Contains(c.Name, "=") && !strings.ContainsFunc(c.Name+c.Value, breaksHeader)
}

func isControl(r rune) bool { return (r < ' ' && r != '\t') || r == 0x7f }
