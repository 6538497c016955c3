package gateway

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// The origins of the cookie table, without their ports. The jar covers shop.example and its subdomains.
const (
	shopOrigin       = "https://shop.example"
	subdomainOrigin  = "https://www.shop.example"
	appOrigin        = "https://app.shop.example" // has a service worker
	otherOrigin      = "https://other.example"
	thirdOrigin      = "https://third.example"
	plainShopOrigin  = "http://shop.example"
	plainOtherOrigin = "http://other.example"
)

var tableOrigins = []string{shopOrigin, subdomainOrigin, appOrigin, otherOrigin, thirdOrigin, plainShopOrigin, plainOtherOrigin}

// The ways of making a request, as testdata/cookie_table.html names them. Only typedWay is not a page's doing.
var (
	inPageWays = []string{
		"fetch", "fetch POST", "fetch PUT", "fetch same-origin", "fetch omit", "image",
		"frame", "frame POST", "frame sandboxed", "frame credentialless", "worker", "WebSocket",
	}
	redirectedWays = []string{"fetch", "fetch POST", "image", "frame", "frame POST", "worker"}
	tabWays        = []string{"link", "link no-referrer", "form POST"}
)

const typedWay = "typed"

// cookieCase is one request to the sealed site.
type cookieCase struct {
	// from is the tab's origin, and then that of each frame down to the one that makes the request.
	from []string
	way  string
	// hops are the origins that the request is redirected through. The last is the sealed site's.
	hops []string
	// noRecentCookie is set while the site has yet to set a cookie without SameSite, and keeps it so.
	noRecentCookie bool
}

func (c cookieCase) String() string {
	return fmt.Sprintf("%s from %s to %s", c.way, strings.Join(c.from, " > "), strings.Join(c.hops, " -> "))
}

func (c cookieCase) loadsTab() bool { return c.way == typedWay || slices.Contains(tabWays, c.way) }

func isPlain(origin string) bool { return strings.HasPrefix(origin, "http:") }

// cookieCases crosses the places that a request can come from with its ways, its targets and its redirects.
func cookieCases() (cases []cookieCase) {
	add := func(from []string, ways []string, hops ...string) {
		for _, way := range ways {
			// Chromium shows a warning in place of posting a secure page's form over plain HTTP.
			if way == "form POST" && !isPlain(from[0]) && isPlain(hops[0]) {
				continue
			}
			cases = append(cases, cookieCase{from: from, way: way, hops: hops})
		}
	}
	// A single sign-on that the identity provider begins posts to a site that has set nothing lately.
	for _, target := range []string{shopOrigin, appOrigin, plainShopOrigin} {
		add([]string{plainOtherOrigin}, []string{"frame POST", "form POST"}, target)
	}
	for i := range cases {
		cases[i].noRecentCookie = true
	}

	tabs := [][]string{{shopOrigin}, {appOrigin}, {otherOrigin}, {plainShopOrigin}, {plainOtherOrigin}}
	frames := [][]string{
		{shopOrigin, subdomainOrigin}, {shopOrigin, otherOrigin}, {shopOrigin, otherOrigin, shopOrigin},
		{otherOrigin, shopOrigin}, {thirdOrigin, shopOrigin}, {thirdOrigin, otherOrigin},
		{plainOtherOrigin, plainShopOrigin},
	}
	for _, from := range slices.Concat(tabs, frames) {
		for _, target := range []string{shopOrigin, appOrigin, plainShopOrigin} {
			// A secure page may not load plain HTTP.
			if isPlain(target) && !isPlain(from[0]) {
				continue
			}
			add(from, inPageWays, target)
			add(from, redirectedWays, target, elsewhere(target), target)
		}
	}
	for _, target := range []string{shopOrigin, appOrigin, plainShopOrigin} {
		for _, from := range [][]string{{shopOrigin}, {otherOrigin}, {plainShopOrigin}} {
			add(from, tabWays, target)
			add(from, []string{"link", "form POST"}, target, elsewhere(target), target)
		}
		add([]string{shopOrigin, otherOrigin}, []string{"link", "form POST"}, target)
		add(nil, []string{typedWay}, target)
		add(nil, []string{typedWay}, elsewhere(target), target)
	}
	return cases
}

// thirdPartyCases are those of the table that blocking third-party cookies is most likely to change.
func thirdPartyCases() (cases []cookieCase) {
	for _, c := range cookieCases() {
		involvesOtherSite := slices.Contains(c.from, otherOrigin) || slices.Contains(c.from, thirdOrigin)
		if involvesOtherSite && slices.Equal(c.hops, []string{shopOrigin}) {
			cases = append(cases, c)
		}
	}
	return cases
}

// elsewhere returns an origin of another site, in the same scheme.
func elsewhere(origin string) string {
	if isPlain(origin) {
		return plainOtherOrigin
	}
	return otherOrigin
}

// withPort completes one of the table's origins.
func (s *cookieSite) withPort(origin string) string {
	return fmt.Sprintf("%s:%d", origin, s.portFor(origin))
}

func (s *cookieSite) portFor(origin string) uint16 {
	if isPlain(origin) {
		return s.plainPort
	}
	return s.securePort
}

// urlFor returns the URL that leads through a case's hops, and whose last reply sets the offered cookies.
func (s *cookieSite) urlFor(c cookieCase, id string) string {
	query := url.Values{"case": {id}}
	for name := range offeredCookies {
		if name != "new_unspecified" || !c.noRecentCookie {
			query.Add("set", name)
		}
	}
	var address string
	for _, hop := range slices.Backward(c.hops) {
		address = s.withPort(hop) + "/case?" + query.Encode()
		query = url.Values{"case": {id}, "next": {address}}
	}
	return address
}
