package userchrome

import (
	"net"
	"net/url"
	"slices"
	"strings"

	"cubby/internal/cookies"
	"cubby/internal/guest/webstate"
)

// Sites are the hosts whose login is taken.
type Sites cookies.Sites

func (s Sites) have(host string) bool { return cookies.Sites(s).Have(host) }

func (s Sites) receive(cookie webstate.Cookie) bool { return cookies.Sites(s).Receive(cookie) }

// likelyURLs guesses where the sites keep storage, since DevTools cannot list the origins that have some.
// The cookies name hosts for a wildcard.
func (s Sites) likelyURLs(taken []webstate.Cookie) []string {
	hosts := slices.DeleteFunc(slices.Clone(s), func(site string) bool { return strings.HasPrefix(site, "*") })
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
