package userchrome

import (
	"net"
	"net/url"
	"slices"
	"strings"

	"cubby/internal/guest/webstate"
)

// Sites are hosts in lower case, without ports. "*.example.com" stands for every host under example.com.
type Sites []string

// have reports whether a host is one of the sites.
func (s Sites) have(host string) bool {
	return slices.ContainsFunc(s, func(site string) bool {
		if suffix, isWildcard := strings.CutPrefix(site, "*"); isWildcard {
			return strings.HasSuffix(host, suffix)
		}
		return host == site
	})
}

// haveWithin reports whether a domain, or any host under it, is one of the sites.
func (s Sites) haveWithin(domain string) bool {
	return s.have(domain) || slices.ContainsFunc(s, func(site string) bool { return strings.HasSuffix(site, "."+domain) })
}

// receive reports whether a browser would send a cookie to one of the sites, while its user is on one of them.
func (s Sites) receive(cookie webstate.Cookie) bool {
	if cookie.PartitionKey != "" {
		topLevel, err := url.Parse(cookie.PartitionKey)
		if err != nil || !s.haveWithin(topLevel.Hostname()) {
			return false
		}
	}
	if domain, coversSubdomains := strings.CutPrefix(cookie.Domain, "."); coversSubdomains {
		return s.haveWithin(domain)
	}
	return s.have(strings.Trim(cookie.Domain, "[]"))
}

// likelyURLs guesses where the sites keep storage, since DevTools cannot list the origins that have some.
// The cookies name hosts for a wildcard.
func (s Sites) likelyURLs(cookies []webstate.Cookie) []string {
	hosts := slices.DeleteFunc(slices.Clone(s), func(site string) bool { return strings.HasPrefix(site, "*") })
	for _, cookie := range cookies {
		hosts = append(hosts, strings.Trim(cookie.Domain, ".[]"))
	}
	var urls []string
	for _, host := range hosts {
		urls = append(urls, "https://"+net.JoinHostPort(host, "443"), "http://"+net.JoinHostPort(host, "80"))
	}
	return urls
}

// originOf returns a page's origin as a browser writes it, or "" if the page is not on one of the sites.
func (s Sites) originOf(pageURL string) string {
	page, err := url.Parse(pageURL)
	if err != nil {
		return ""
	}
	defaultPort, isWeb := map[string]string{"http": ":80", "https": ":443"}[page.Scheme]
	if !isWeb || strings.Contains(page.Host, "*") || !s.have(strings.ToLower(page.Hostname())) {
		return ""
	}
	return page.Scheme + "://" + strings.TrimSuffix(strings.ToLower(page.Host), defaultPort)
}
