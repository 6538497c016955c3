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
	if host = plainHost(host); isAddress(host) {
		return host
	}
	if site, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return site
	}
	return host
}

// Matches reports whether a browser would send c, if it has not expired, with a same-site navigation to u.
func Matches(c webstate.Cookie, u *url.URL) bool { return placeOf(u).gets(c) }

func plainHost(host string) string { return strings.ToLower(strings.Trim(host, ".[]")) }

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// hasSubdomains is false for an address or a public suffix: no host under one of those is of its site.
func hasSubdomains(site string) bool { return !isAddress(site) && SiteOf("_."+site) == site }

// bracketed writes a host as a URL has it.
func bracketed(host string) string {
	if strings.Contains(host, ":") {
		return "[" + host + "]"
	}
	return host
}

// place is all of a URL that cookies go by.
type place struct {
	secure           bool
	host, site, path string
}

func placeOf(u *url.URL) place {
	path, _, _ := strings.Cut(u.RequestURI(), "?")
	path = cmp.Or(u.Opaque, path) // RequestURI puts a scheme before an Opaque that starts with two slashes
	return place{secure: u.Scheme == "https" || u.Scheme == "wss", host: plainHost(u.Hostname()), site: SiteOf(u.Hostname()), path: cmp.Or(path, "/")}
}

// climbs finds a segment that a browser would have resolved, and by which a site may leave a cookie's path.
var climbs = regexp.MustCompile(`(?i)[/\\](\.|%2e){2}([/\\;]|$)`)

func (p place) gets(c webstate.Cookie) bool {
	domain, path := plainHost(c.Domain), cmp.Or(c.Path, "/")
	inDomain := domain == p.host || (strings.HasPrefix(c.Domain, ".") && isWithin(p.host, domain) && SiteOf(domain) == p.site)
	return inDomain && (p.secure || !c.Secure) && isUnder(p.path, path) && (path == "/" || !climbs.MatchString(p.path))
}

func isWithin(host, domain string) bool { return strings.HasSuffix("."+host, "."+domain) }

func isUnder(path, top string) bool {
	rest, ok := strings.CutPrefix(path, top)
	return ok && (rest == "" || rest[0] == '/' || strings.HasSuffix(top, "/"))
}

// fitsHeader is false for a cookie that would spoil each request, or pass for two.
func fitsHeader(c webstate.Cookie) bool {
	return c.Name+c.Value != "" && !strings.Contains(c.Name, "=") && !strings.ContainsFunc(c.Name+c.Value, func(r rune) bool { return r == ';' || isControl(r) })
}

func isControl(r rune) bool { return (r < ' ' && r != '\t') || r == 0x7f }
