package jar

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/publicsuffix"
	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/guest/proto/webstate"
)

func TestSiteOf(t *testing.T) {
	for host, want := range map[string]string{
		"www.Shop.example.": "shop.example", ".shop.example": "shop.example", "a.b.shop.co.uk": "shop.co.uk", "co.uk": "co.uk",
		"a.me.github.io": "me.github.io", "localhost": "localhost", "127.0.0.1": "127.0.0.1", "[::1]": "::1", "": "",
	} {
		if got := SiteOf(host); got != want {
			t.Errorf("%q: got %q, want %q", host, got, want)
		}
	}
}

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		domain, path, url string
		want              bool
	}{
		{"shop.example", "/", "https://SHOP.example:8443", true},
		{"shop.example", "/", "wss://shop.example/a", true},
		{"shop.example", "/", "http://shop.example/", false},
		{"shop.example", "/", "https://www.shop.example/", false},
		{".shop.example", "/", "https://www.shop.example/", true},
		{".shop.example", "/", "https://myshop.example/", false},
		{".co.uk", "/", "https://shop.co.uk/", false},
		{".0.0.1", "/", "https://127.0.0.1/", false},
		{"[::1]", "/", "https://[::1]:8443/", true},
		{"shop.example", "/a", "https://shop.example/a/b?c", true},
		{"shop.example", "/a", "https://shop.example/ab", false},
		{"shop.example", "/a", "https://shop.example/a%2Fb", false},
		{"shop.example", "/a", "https://shop.example/a/%2E./echo", false},
	} {
		if Matches(webstate.Cookie{Domain: c.domain, Path: c.path, Secure: true}, must(url.Parse(c.url))) != c.want {
			t.Errorf("%+v does not hold", c)
		}
	}
}

func TestDomainsAndPathsAgreeWithGosJar(t *testing.T) {
	hosts := rapid.SampledFrom([]string{"shop.co.uk", "a.shop.co.uk", "b.a.shop.co.uk", "ashop.co.uk", "co.uk", "localhost", "127.0.0.1"})
	paths := rapid.StringMatching(`(/(a|ab|b)){0,2}/?`)
	rapid.Check(t, func(t *rapid.T) {
		ours, oracle := newJar(), must(cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List}))
		for step := range 40 {
			u := &url.URL{Scheme: "https", Host: hosts.Draw(t, "host"), Path: paths.Draw(t, "path")}
			var want []string
			for _, c := range oracle.Cookies(u) {
				want = append(want, c.String())
			}
			if got := cookiesFor(ours, "GET", u.String()); got != strings.Join(want, "; ") {
				t.Fatalf("%s: got %q, want %q", u, got, want)
			}
			// Go's jar takes a host's own cookie and its domain's for one, so they get different names.
			text := fmt.Sprintf("own%d=%d", rapid.IntRange(0, 1).Draw(t, "name"), step)
			if rapid.Bool().Draw(t, "has a domain") {
				text = fmt.Sprintf("wide=%d; Domain=%s", step, hosts.Draw(t, "domain"))
			}
			text += "; HttpOnly; Path=" + paths.Draw(t, "cookie's path") + rapid.SampledFrom([]string{"", "", "; Max-Age=0", "; Max-Age=999"}).Draw(t, "age")
			answer(begin(ours, "GET", u.String()), text)
			oracle.SetCookies(u, []*http.Cookie{must(http.ParseSetCookie(text))})
		}
	})
}

// The gateway's tests compare what browsers get with Chromium's own choice. This is about the other clients.
func TestClientsThatAreNoBrowserGetTheLogin(t *testing.T) {
	const chrome, all = "Mozilla/5.0 Chrome/156", "s=1; l=1"
	j := newJar("s=1; HttpOnly; SameSite=Strict", "l=1; HttpOnly; SameSite=lax")
	for _, url := range []string{shop, plainShop} {
		expectCookies(t, j, all, "POST", url, "User-Agent", "curl/8", "Referer", "https://other.example/")
		expectCookies(t, j, all, "GET", url, "User-Agent", chrome)
		expectCookies(t, j, all, "GET", url, "User-Agent", "python-requests/2", "Accept-Encoding", "gzip, deflate")
		expectCookies(t, j, all, "GET", url, "User-Agent", "node", "Accept-Encoding", "gzip", "Accept-Language", "*", "Sec-Fetch-Mode", "cors")
		expectCookies(t, j, all, "GET", url, "Upgrade", "websocket", "Origin", "https://other.example")
		// Playwright's page.request, with the cookies of its context.
		expectCookies(t, j, all, "POST", url, "User-Agent", chrome, "Accept-Encoding", "gzip", "Cookie", strictMarker+"=1; "+laxMarker+"=1")
		expectCookies(t, j, "", "TRACE", url)
	}
	expectCookies(t, j, all, "GET", shop, "User-Agent", chrome, "Accept-Encoding", "gzip")

	expectCookies(t, j, "", "GET", plainShop, "User-Agent", chrome, "Accept-Encoding", "gzip", "Accept-Language", "*")
	expectCookies(t, j, "", "GET", plainShop, "User-Agent", "a browser's own name", "Accept-Encoding", "gzip", "Accept-Language", "en")
	expectCookies(t, j, "", "GET", shop, "User-Agent", chrome, "Accept-Encoding", "gzip", "Upgrade", "websocket")
}

func TestTimeEndsCookiesAndTheirGraceForForms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJar("state=1; HttpOnly", "brief=1; HttpOnly; SameSite=Lax; Max-Age=60", "named=1; HttpOnly")
		answer(begin(j, "GET", shop), "named=1; HttpOnly; SameSite=Lax")
		form := fetched("cross-site", "navigate", "document")
		expectCookies(t, j, "state=1", "POST", shop, form...)
		expectCookies(t, j, "state=1; brief=1; named=1", "GET", shop)
		time.Sleep(postGrace - time.Second)
		answer(begin(j, "GET", shop), "state=1; HttpOnly")
		expectCookies(t, j, "state=1", "POST", shop, form...)
		time.Sleep(time.Second)
		expectCookies(t, j, "", "POST", shop, form...)
		expectCookies(t, j, "state=1; named=1", "GET", shop)
	})
}

func TestAGuestsCookiesFollowAndNeverStandIn(t *testing.T) {
	j := newJar("sid=1; HttpOnly", "deep=1; HttpOnly; Path=/a")
	expectCookies(t, j, `deep=1; sid=1; q="; theme=dark`, "GET", shop+"a", "Cookie", `q="; sid =mine;`, "Cookie", "theme=dark;sid=again")
	expectCookies(t, j, "sid=1; deep=mine", "GET", shop, "Cookie", "deep=mine")
}
