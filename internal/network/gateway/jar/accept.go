package jar

import (
	"cmp"
	"strings"
	"time"

	"cubby/internal/guest/proto/webstate"
)

// postGrace is how long Chromium sends a cookie that names no SameSite with a form that another site posts.
// Single sign-on relies on it.
const postGrace = 2 * time.Minute

// entryFor returns the cookie that a line stands for, and whether a browser would take it from this request's reply.
func (r request) entryFor(l line, now time.Time) (entry, bool) {
	e := entry{Cookie: l.Cookie, site: r.site}
	e.HTTPOnly = true // what is in the jar stays sealed
	e.SameSite = cmp.Or(l.SameSite, webstate.Lax)
	if l.SameSite == "" {
		e.postsUntil = now.Add(postGrace)
	}
	if !strings.HasPrefix(l.Path, "/") {
		e.Path = defaultPath(r.path)
	}
	if l.partitioned {
		e.PartitionKey, e.CrossSiteAncestor = r.partition.top, new(r.partition.crossSiteAncestor)
	}
	var inDomain bool
	e.Domain, inDomain = r.domainFor(l.Domain)
	// Each empty case is a reason for which a browser refuses the cookie.
	switch {
	case l.malformed, !inDomain, r.bare, !obeysPrefix(l), len(e.Path) > maxAttributeBytes:
	case l.Name == "" && strings.Contains(l.Value, "="): // it would come back under a name
	case l.Secure && !r.secure:
	case !l.Secure && (l.partitioned || e.SameSite == webstate.None):
	case l.partitioned && r.partition == (partition{}):
	case !r.sets(e):
	default:
		return e, true
	}
	return e, false
}

func defaultPath(path string) string {
	if last := strings.LastIndexByte(path, '/'); last > 0 && path[0] == '/' {
		return path[:last]
	}
	return "/"
}

// domainFor turns a Domain attribute into a cookie's Domain, and reports whether the host may name it.
func (p place) domainFor(named string) (string, bool) {
	switch {
	case named == "":
		return p.host, true
	case named == p.host && !hasSubdomains(p.site), isAddress(p.host):
		return p.host, strings.Trim(named, "[]") == p.host
	}
	return "." + named, isWithin(p.host, named) && SiteOf(named) == p.site
}

// obeysPrefix reports whether a cookie meets the demands of its name's prefix, such as __Host-, if it has one.
func obeysPrefix(l line) bool {
	name := strings.ToLower(cmp.Or(l.Name, l.Value))
	host := strings.HasPrefix(name, "__host-")
	http := strings.HasPrefix(name, "__http-") || strings.HasPrefix(name, "__host-http-")
	if !host && !http && !strings.HasPrefix(name, "__secure-") {
		return true
	}
	return l.Name != "" && l.Secure && (!host || (l.Domain == "" && l.Path == "/")) && (!http || l.HTTPOnly)
}

// shadows reports whether e could pass for a stored Secure cookie, which plain HTTP must leave alone.
func (e entry) shadows(stored entry) bool {
	ours, theirs := plainHost(e.Domain), plainHost(stored.Domain)
	domainsOverlap := isWithin(ours, theirs) || isWithin(theirs, ours)
	return stored.Secure && stored.Name == e.Name && stored.PartitionKey == "" &&
		domainsOverlap && isUnder(e.Path, stored.Path)
}
