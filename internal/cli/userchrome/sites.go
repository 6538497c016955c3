package userchrome

import (
	"net"
	"net/url"
	"slices"
	"strings"

	"cubby/internal/browser/cookies"
	"cubby/internal/guest/proto/webstate"
)

// likelyURLs guesses the origins at which the sites have storage, since DevTools cannot list those origins.
// For a wildcard site, the cookies' domains supply the hosts.
func likelyURLs(sites cookies.Sites, taken []webstate.Cookie) []string {
	hosts := slices.DeleteFunc(slices.Clone(sites), func(site string) bool { return strings.HasPrefix(site, "*") })
	for _, cookie := range taken {
		hosts = append(hosts, strings.Trim(cookie.Domain, ".[]"))
	}
	var urls []string
	for _, host := range hosts {
		urls = append(urls, "https://"+net.JoinHostPort(host, "443"), "http://"+net.JoinHostPort(host, "80"))
	}
	return urls
}

// originOf returns a page's origin as a browser writes it, or "" if the page is not on one of the sites.
func originOf(sites cookies.Sites, pageURL string) string {
	page, err := url.Parse(pageURL)
	if err != nil {
		return ""
	}
	defaultPort, isWeb := map[string]string{"http": ":80", "https": ":443"}[page.Scheme]
	if !isWeb || strings.Contains(page.Host, "*") || !sites.Have(strings.ToLower(page.Hostname())) {
		return ""
	}
	return page.Scheme + "://" + strings.TrimSuffix(strings.ToLower(page.Host), defaultPort)
}
