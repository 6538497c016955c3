//go:build unix

package browser

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"cubby/internal/core"
	"cubby/internal/guest/proto/devtools"
)

const usersPage = `<!doctype html><body class=app><a href=logout>Log out</a>
	<script>var user = "ann", now = "2026\/12\/31 23:59", csrfToken = 'CSl9j9I1nWzoD5PLvV6O'</script>`

// servedSite has one page, /account/home, and a browser whose tab has loaded that page as the user.
type servedSite struct {
	t       *testing.T
	browser *Browser
	tab     *Page
	origin  string
	check   core.DerivedCheck
	// answer serves the page. It is nil for usersPage.
	answer atomic.Pointer[http.HandlerFunc]
	// asked counts the requests for the page. signOns counts those for /sign-on.
	asked, signOns atomic.Int64
}

func startServedSite(t *testing.T) *servedSite {
	s := &servedSite{t: t, browser: startChromium(t)}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	// Service workers need a secure origin, which localhost is.
	s.origin = strings.Replace(server.URL, "127.0.0.1", "shop.localhost", 1)
	home := s.origin + "/account/home"
	s.check = core.DerivedCheck{
		URL: home, UserURL: home,
		UserSigns: []string{"link /account/logout"}, StrangerSigns: []string{"link /login"},
	}
	var err error
	s.tab, err = s.browser.OpenPage(t.Context(), false)
	must(t, err)
	// The tab is on another path than the check's page, whose relative links must not depend on that.
	must(t, s.tab.Load(t.Context(), s.origin+"/login"))
	page, err := s.tab.FetchServed(t.Context(), s.check, "ann")
	must(t, err)
	s.check.ServedDigest = page.Digest
	s.expect("the user's page", true)
	return s
}

func (s *servedSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	w.Header().Set("Cache-Control", "max-age=3600")
	w.Header().Set("Access-Control-Allow-Origin", "*")
	switch r.URL.Path {
	case "/account/home":
		s.asked.Add(1)
		if answer := s.answer.Load(); answer != nil {
			(*answer)(w, r)
			return
		}
		writePage(usersPage)(w, r)
	case "/login":
		http.SetCookie(w, &http.Cookie{Name: "signed_in", Value: "yes"})
		writePage(usersPage)(w, r)
	case "/sign-on":
		s.signOns.Add(1)
	case "/worker.js":
		w.Header().Set("Content-Type", "text/javascript")
		page, _ := json.Marshal(usersPage) // any string can be encoded
		writePage(`onactivate = () => clients.claim();
			onfetch = (e) => e.respondWith(new Response(`+string(page)+`, { headers: { "Content-Type": "text/html" } }))`)(w, r)
	default:
		writePage(r.URL.Query().Get("html"))(w, r)
	}
}

func writePage(html string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, html) } // the browser may have left
}

func (s *servedSite) expect(what string, want bool) {
	s.t.Helper()
	if got := s.browser.CheckByRequest(s.t.Context(), s.check, "ann"); got != want {
		s.t.Errorf("%s: one request passes the check: %t, want %t", what, got, want)
	}
}

func (s *servedSite) run(body string) {
	s.t.Helper()
	must(s.t, s.tab.Call(s.t.Context(), "async () => {"+body+"}", nil, nil))
}

func TestCheckByRequest(t *testing.T) {
	t.Parallel()
	s := startServedSite(t)
	for _, step := range []func(*servedSite){
		(*servedSite).testAnswers, (*servedSite).testBrowserState, (*servedSite).testInterception,
		(*servedSite).testOtherTabs, (*servedSite).testServiceWorker,
	} {
		step(s)
	}
}

func (s *servedSite) testAnswers() {
	withHeader := func(status int, name, value string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(name, value)
			w.WriteHeader(status)
			writePage(usersPage)(w, r)
		}
	}
	changed := func(old, replacement string) http.HandlerFunc {
		return writePage(strings.Replace(usersPage, old, replacement, 1))
	}
	provider := strings.Replace(s.origin, "shop", "id", 1)
	for name, test := range map[string]struct {
		answer http.HandlerFunc
		passes bool
	}{
		"new content":              {writePage(usersPage + `<p id=news><a href=/today>Today</a>`), true},
		"a new nonce":              {changed("<script", "<script nonce=abc"), true},
		"a later time":             {changed(`2026\/12\/31 23:59`, `2027\/01\/01 00:00`), true},
		"a new form token":         {changed("CSl9j9I1", "x7Qw-e_2"), true},
		"an empty form token":      {changed("CSl9j9I1nWzoD5PLvV6O", ""), false},
		"a time that is gone":      {changed("23:59", ""), false},
		"a rotated token":          {withHeader(200, "Set-Cookie", "session=next-token; HttpOnly; Path=/"), true},
		"no way to log out":        {changed("href=logout", "href=help"), false},
		"a way out in noscript":    {changed("<a href=logout>Log out</a>", "<noscript><a href=logout>x</a></noscript>"), false},
		"an offer to log in":       {writePage(usersPage + `<a href=/login>Log in</a>`), false},
		"a password field":         {writePage(usersPage + `<input type=PASSWORD>`), false},
		"a frame":                  {writePage(usersPage + `<iframe src=/login></iframe>`), false},
		"a script that redirects":  {writePage(usersPage + `<script>setTimeout(() => location = "/login", 100)</script>`), false},
		"another script file":      {writePage(usersPage + `<script src=/expired.js></script>`), false},
		"other data for a script":  {changed(`"ann"`, "null"), false},
		"a mark on the body":       {changed("class=app", "class=app data-expired"), false},
		"a handler that redirects": {writePage(usersPage + `<img src=x onerror="location = '/login'">`), false},
		"a refresh in the page":    {writePage(usersPage + `<meta http-equiv=Refresh content="0; url=/login">`), false},
		"a refresh in the header":  {withHeader(200, "Refresh", "0; url=/login"), false},
		"a redirect":               {withHeader(302, "Location", "/login"), false},
		"single sign-on":           {withHeader(302, "Location", provider+"/sign-on"), false},
		"a refusal":                {withHeader(403, "Vary", "Cookie"), false},
		"an outage":                {withHeader(503, "Retry-After", "1"), false},
		"plain text":               {withHeader(200, "Content-Type", "text/plain"), false},
	} {
		s.answer.Store(&test.answer)
		before := s.asked.Load()
		s.expect(name, test.passes)
		if got := s.asked.Load() - before; got != 1 {
			s.t.Errorf("%s: the page was asked for %d times", name, got)
		}
	}
	s.answer.Store(nil)
	if s.signOns.Load() > 0 {
		s.t.Error("the request went on to single sign-on")
	}
}

func (s *servedSite) testBrowserState() {
	const openDatabase = `await new Promise((done) => indexedDB.open("auth").onsuccess = (e) => done(e.target.result.close()))`
	const deleteDatabase = `await new Promise((done) => indexedDB.deleteDatabase("auth").onsuccess = done)`
	for change, undo := range map[string]string{
		`localStorage.expired = 1`:                  `localStorage.clear()`,
		`sessionStorage.expired = 1`:                `sessionStorage.clear()`,
		openDatabase:                                deleteDatabase,
		`document.cookie = "signed_in=no"`:          `document.cookie = "signed_in=yes"`,
		`document.cookie = "signed_in=; max-age=0"`: `document.cookie = "signed_in=yes"`,
	} {
		s.run(change)
		s.expect(change, false)
		s.run(undo)
		s.expect(undo, true)
	}
}

// A task may answer its tab's requests by itself, as Playwright's route does.
func (s *servedSite) testInterception() {
	task, err := s.browser.root.AttachPage(s.t.Context(), s.tab.TargetID)
	must(s.t, err)
	task.Listen(func(event devtools.Message) {
		var paused struct{ RequestID string }
		if event.Method == "Fetch.requestPaused" && json.Unmarshal(event.Params, &paused) == nil {
			go task.Tell("Fetch.fulfillRequest", devtools.Params{
				"requestId": paused.RequestID, "responseCode": 200,
				"responseHeaders": []devtools.Params{{"name": "Content-Type", "value": "text/html"}},
				"body":            base64.StdEncoding.EncodeToString([]byte(usersPage)),
			})
		}
	})
	must(s.t, task.Ask(s.t.Context(), "Fetch.enable", nil, nil))
	s.expect("a task's own answer", false)
	must(s.t, task.Ask(s.t.Context(), "Fetch.disable", nil, nil))
	s.expect("once the task has stopped answering", true)
}

// Another context has other cookies, and so says nothing of the default context's login.
func (s *servedSite) testOtherTabs() {
	ctx := s.t.Context()
	var other struct{ BrowserContextID string }
	must(s.t, s.browser.root.Ask(ctx, "Target.createBrowserContext", nil, &other))
	opened, err := s.browser.root.OpenPage(ctx, other.BrowserContextID, false)
	must(s.t, err)
	must(s.t, Watch(opened, nil).Load(ctx, s.origin+"/login"))
	s.expect("beside a tab of another context", true)
	must(s.t, s.tab.Load(ctx, strings.Replace(s.origin, "shop", "other", 1)))
	s.expect("with only a tab of another context", false)
	must(s.t, s.tab.Load(ctx, s.origin))
}

func (s *servedSite) testServiceWorker() {
	s.expect("before a service worker", true)
	s.run(`navigator.serviceWorker.register("/worker.js");
		await new Promise((done) => navigator.serviceWorker.oncontrollerchange = done)`)
	s.expect("a service worker's answer", false)
}

func TestAsksForData(t *testing.T) {
	t.Parallel()
	pages := map[string]string{
		"/plain":      `<img src={other}/picture><script src=/app.js></script>`,
		"/own-socket": `<script>new WebSocket("ws://" + location.host)</script>`,
		"/socket":     `<script>new WebSocket("{other}".replace("http", "ws"))</script>`,
		"/fetch":      `<script>fetch("{other}/me")</script>`,
		"/worker":     `<script>new SharedWorker("/app.js")</script>`,
		"/stream":     `<script>new EventSource("/events")</script>`,
		"/frame":      `<iframe src={other}/session></iframe>`,
	}
	site, b := serveSite(t, "test", pages), startChromium(t)
	var loads sync.WaitGroup
	for path := range pages {
		page, err := b.OpenPage(t.Context(), true)
		must(t, err)
		loads.Go(func() {
			err := page.Load(t.Context(), site.origins.Replace("{app}"+path))
			if want := path != "/plain"; err != nil || page.AsksForData() != want {
				t.Errorf("%s asks for data: %t, want %t (%v)", path, page.AsksForData(), want, err)
			}
		})
	}
	loads.Wait()
}
