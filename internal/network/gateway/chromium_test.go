package gateway

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"cubby/internal/guest/proto/devtools"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/gateway/jar"
)

// tableLogin has a cookie of each kind that a browser treats in its own way.
func tableLogin() jar.Contents {
	login := jar.Contents{Sites: []string{"shop.example"}}
	add := func(name, domain, sameSite string, secure bool) *webstate.Cookie {
		login.Cookies = append(login.Cookies, webstate.Cookie{
			Name: name, Value: "login", Domain: domain, Path: "/", Expires: webstate.Session,
			HTTPOnly: true, Secure: secure, SameSite: sameSite,
		})
		return &login.Cookies[len(login.Cookies)-1]
	}
	addPartitioned := func(name, sameSite, top string, crossSiteAncestor bool) {
		cookie := add(name, ".shop.example", sameSite, true)
		cookie.PartitionKey, cookie.CrossSiteAncestor = top, &crossSiteAncestor
	}
	add("strict", ".shop.example", webstate.Strict, false)
	add("lax", ".shop.example", webstate.Lax, false)
	add("none", ".shop.example", webstate.None, true)
	add("secure", ".shop.example", webstate.Lax, true)
	add("host_only", "shop.example", webstate.Lax, false)
	addPartitioned("under_shop", webstate.None, shopOrigin, false)
	addPartitioned("under_shop_strict", webstate.Strict, shopOrigin, false)
	addPartitioned("under_shop_via_other", webstate.None, shopOrigin, true)
	addPartitioned("under_other", webstate.None, otherOrigin, true)
	return login
}

// tableRun is one browser with the table's login: in the browser itself, or in a jar behind the gateway.
type tableRun struct {
	*chromium
	site *cookieSite
	// jar is nil if the browser holds the cookies.
	jar *jar.Jar
	// shown is the origin of the page in the tab.
	shown string
}

func startTableRun(t *testing.T, sealed, blockThirdParty bool) *tableRun {
	run := &tableRun{site: startCookieSite(t)}
	cookies := tableLogin().Cookies
	route := func(_ string, port uint16) uint16 { return port }
	if sealed {
		run.jar = jar.New(tableLogin(), nil)
		cookies = jar.Markers(tableLogin())
		route = newWebRig(t, publicInternet().WithJar(run.jar)).bridge
	}
	routes := map[string]uint16{}
	for _, origin := range tableOrigins {
		_, host, _ := strings.Cut(origin, "://")
		port := run.site.portFor(origin)
		routes[fmt.Sprintf("%s:%d", host, port)] = route(host, port)
	}
	run.chromium = startChromium(t, routes, blockThirdParty)
	run.setCookies(cookies)
	return run
}

func (r *tableRun) installServiceWorker() {
	r.show(appOrigin)
	r.evaluate(`navigator.serviceWorker.register("/service-worker.js").then(() => navigator.serviceWorker.ready).then(() => "")`)
}

func (r *tableRun) show(origin string) {
	if r.shown != origin {
		r.ask(r.tab.Session, "Page.navigate", devtools.Params{"url": r.site.withPort(origin) + "/page"}, nil)
		r.awaitPage(origin)
	}
}

func (r *tableRun) awaitPage(origin string) {
	select {
	case <-r.site.loaded:
		r.shown = origin
	case <-time.After(browserWaitLimit):
		r.t.Fatalf("the tab did not load a page of %s", origin)
	}
}

// outcome is what became of the cookies in one case.
type outcome struct {
	// sent has the method and the cookies of each request that the site saw, and kept names the offered cookies that were stored.
	sent, kept []string
}

func (r *tableRun) play(c cookieCase, id string) outcome {
	address := r.site.urlFor(c, id)
	if c.way == typedWay {
		r.ask(r.tab.Session, "Page.navigate", devtools.Params{"url": address}, nil)
	} else {
		r.show(c.from[0])
		var frames []string
		for _, origin := range c.from[1:] {
			frames = append(frames, r.site.withPort(origin))
		}
		request := must(json.Marshal(map[string]any{"frames": frames, "way": c.way, "url": address}))
		r.evaluate(fmt.Sprintf("run(%s)", request))
	}
	if c.loadsTab() {
		r.awaitPage(c.hops[len(c.hops)-1])
	}
	result := outcome{sent: r.site.sentIn(id)}
	for _, cookie := range r.held() {
		if cookie.Value == id {
			result.kept = append(result.kept, cookie.Name)
		}
	}
	slices.Sort(result.kept)
	return result
}

func (r *tableRun) held() []webstate.Cookie {
	if r.jar != nil {
		return r.jar.Contents().Cookies
	}
	return r.cookies()
}

// playTable returns the outcome of each case, in a browser that holds the cookies and in one whose cookies are sealed.
func playTable(t *testing.T, cases []cookieCase, blockThirdParty bool) (want, got []outcome) {
	play := func(sealed bool, outcomes *[]outcome) func(*testing.T) {
		return func(t *testing.T) {
			t.Parallel()
			run := startTableRun(t, sealed, blockThirdParty)
			run.installServiceWorker()
			for i, c := range cases {
				*outcomes = append(*outcomes, run.play(c, strconv.Itoa(i)))
			}
		}
	}
	finished := t.Run("play", func(t *testing.T) {
		t.Run("in the browser", play(false, &want))
		t.Run("in the jar", play(true, &got))
	})
	if !finished {
		t.FailNow()
	}
	return want, got
}

func TestSealedCookiesAreSentAndKeptAsChromiumWould(t *testing.T) {
	findChromium(t)
	t.Run("third-party cookies allowed", func(t *testing.T) { compareWithChromium(t, cookieCases(), false) })
	t.Run("third-party cookies blocked", func(t *testing.T) { compareWithChromium(t, thirdPartyCases(), true) })
}

func compareWithChromium(t *testing.T, cases []cookieCase, blockThirdParty bool) {
	want, got := playTable(t, cases, blockThirdParty)
	wrong := 0
	for i, c := range cases {
		if len(want[i].sent) == 0 {
			t.Errorf("case %d, %s: the request never reached the site", i, c)
		}
		if c.way == "frame credentialless" {
			// Chromium keeps these frames' cookies apart until the page ends, and the jar drops them. Neither may
			// send the login, and the jar must keep no cookie that a request from outside the frame could get.
			want[i].kept = nil
			got[i].kept = slices.DeleteFunc(got[i].kept, func(name string) bool { return name == "new_partitioned" })
			want[i].sent, got[i].sent = loginCookiesIn(want[i].sent), loginCookiesIn(got[i].sent)
		}
		if !slices.Equal(got[i].sent, want[i].sent) || !slices.Equal(got[i].kept, want[i].kept) {
			wrong++
			t.Errorf("case %d, %s:\nChromium sent %q and kept %q\n the jar sent %q and kept %q",
				i, c, want[i].sent, want[i].kept, got[i].sent, got[i].kept)
		}
	}
	t.Logf("%d of %d cases differ", wrong, len(cases))
}

// loginCookiesIn leaves the offered cookies out of what a site was sent.
func loginCookiesIn(sent []string) []string {
	words := strings.Fields(strings.Join(sent, " "))
	return slices.DeleteFunc(words, func(word string) bool { return strings.HasPrefix(word, "new_") })
}

func TestABrowserGetsItsMarkersBackAndNoSiteCanSpoilThem(t *testing.T) {
	run := startTableRun(t, true, false)
	run.installServiceWorker()
	clearCookies := func() { run.ask(run.root, "Storage.clearCookies", devtools.Params{}, nil) }
	played := 0
	expect := func(want, from, way, target string) {
		t.Helper()
		played++
		c := cookieCase{from: []string{from}, way: way, hops: []string{target}}
		var got []string
		for _, name := range loginCookiesIn(run.play(c, strconv.Itoa(played)).sent) {
			if slices.Contains([]string{"lax", "none", "strict", "under_shop"}, name) {
				got = append(got, name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("step %d, %s: got %q, want %q", played, c, got, want)
		}
	}
	const all = "lax none strict under_shop"

	// A page that stays open is logged out until a tab loads the site.
	run.show(shopOrigin)
	clearCookies()
	expect("", shopOrigin, "fetch", shopOrigin)
	expect(all, shopOrigin, "link", shopOrigin)
	expect(all, shopOrigin, "fetch", shopOrigin)

	clearCookies()
	expect("none", otherOrigin, "fetch", shopOrigin)
	expect("lax none under_shop", otherOrigin, "link", appOrigin)
	expect(all, appOrigin, "fetch", appOrigin)

	// Over plain HTTP, that first page goes without cookies too.
	clearCookies()
	expect("", plainOtherOrigin, "frame", plainShopOrigin)
	expect("", plainOtherOrigin, typedWay, plainShopOrigin)
	expect("lax strict", plainShopOrigin, "fetch", plainShopOrigin)
	expect(all, plainShopOrigin, typedWay, shopOrigin)

	spoilers := url.Values{"header": {
		"Set-Cookie: __cubby_lax=; Domain=shop.example; Path=/; Max-Age=0",
		"Set-Cookie: __cubby_strict=1; Path=/; SameSite=None; Secure",
		`Clear-Site-Data: "cookies"`,
	}}
	seen := run.evaluate(fmt.Sprintf(`fetch("/?%s").then(() => document.cookie)`, spoilers.Encode()))
	if seen != "" {
		t.Errorf("the page sees the cookies %q", seen)
	}
	expect(all, shopOrigin, "fetch", shopOrigin)
	expect("none", otherOrigin, "fetch", shopOrigin)
}
