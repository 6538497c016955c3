package cookies

import (
	"net/url"
	"slices"
	"strings"

	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/gateway/jar"
)

// OtherSite is the reason for which a cookie is skipped if none of the wanted sites would be sent it.
const OtherSite = "it belongs to another site"

// StorageName is the Name of a Skipped that stands for all of an origin's storage.
const StorageName = "(storage)"

// Sites are hosts in lower case, without ports. "*.example.com" stands for every host under example.com.
type Sites []string

// Have reports whether a host is one of the sites.
func (s Sites) Have(host string) bool {
	return slices.ContainsFunc(s, func(site string) bool {
		if suffix, isWildcard := strings.CutPrefix(site, "*"); isWildcard {
			return strings.HasSuffix(host, suffix)
		}
		return host == site
	})
}

// haveWithin reports whether a domain, or any host under it, is one of the sites.
func (s Sites) haveWithin(domain string) bool {
	isUnder := func(site string) bool { return strings.HasSuffix(site, "."+domain) }
	return s.Have(domain) || slices.ContainsFunc(s, isUnder)
}

// Receive reports whether a browser would send a cookie to one of the sites, while its user is on one of them.
func (s Sites) Receive(cookie webstate.Cookie) bool {
	if cookie.PartitionKey != "" && !s.haveWithin(hostOfOrigin(cookie.PartitionKey)) {
		return false
	}
	if domain, coversSubdomains := strings.CutPrefix(cookie.Domain, "."); coversSubdomains {
		return s.haveWithin(domain)
	}
	return s.Have(strings.Trim(cookie.Domain, "[]"))
}

func hostOfOrigin(origin string) string {
	address, err := url.Parse(origin)
	if err != nil {
		return ""
	}
	return address.Hostname()
}

// Only returns the file with only the given sites' cookies and storage. It lists the rest as skipped.
func (f File) Only(sites Sites) File {
	kept := f
	kept.State, kept.Skipped = webstate.State{}, slices.Clone(f.Skipped)
	for _, cookie := range f.State.Cookies {
		if sites.Receive(cookie) {
			kept.State.Cookies = append(kept.State.Cookies, cookie)
		} else {
			kept.Skipped = append(kept.Skipped, Skipped{Name: cookie.Name, Domain: cookie.Domain, Reason: OtherSite})
		}
	}
	for _, origin := range f.State.Origins {
		host := hostOfOrigin(origin.Origin)
		if sites.Have(host) {
			kept.State.Origins = append(kept.State.Origins, origin)
		} else {
			kept.Skipped = append(kept.Skipped, Skipped{Name: StorageName, Domain: host, Reason: OtherSite})
		}
	}
	return kept
}

// SitesOf returns the hosts that a state's cookies would be sent to, and those that own its storage, in order.
func SitesOf(state webstate.State) Sites {
	var sites Sites
	for _, cookie := range state.Cookies {
		sites = append(sites, strings.Trim(cookie.Domain, ".[]"))
		if strings.HasPrefix(cookie.Domain, ".") {
			sites = append(sites, "*"+cookie.Domain)
		}
	}
	for _, origin := range state.Origins {
		sites = append(sites, hostOfOrigin(origin.Origin))
	}
	slices.Sort(sites)
	return slices.Compact(sites)
}

// RegistrableSites returns the registrable domains of the file's cookies and storage, in order.
func (f File) RegistrableSites() []string {
	var sites []string
	for _, host := range SitesOf(f.State) {
		sites = append(sites, jar.SiteOf(strings.TrimPrefix(host, "*.")))
	}
	return slices.Compact(slices.Sorted(slices.Values(sites)))
}

// ShortList joins the first few sites, for a message.
func ShortList(sites []string) string {
	const most = 5
	if len(sites) > most {
		return strings.Join(sites[:most], ", ") + " and others"
	}
	return strings.Join(sites, ", ")
}
