//go:build unix

package browser

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cubby/internal/core"
)

const (
	testUser, testPassword, testCode = "ann@example.test", "s3cret & <more>", "123456"
	// parallelLogins does not follow the processors, since a login mostly waits.
	parallelLogins = 10
)

// loginCase is a site, and what a login there must come to.
type loginCase struct {
	name string
	// pages has the HTML of each path, on every host. The login begins at "/", and "/home" is the application.
	// A page may instead be "-> URL", or begin with a status. {app}, {id} and {other} are origins; {id} is the provider.
	pages map[string]string
	// received is each POST that the site must get, as "path name=value ...", without the empty values.
	received []string
	// outcome is "" for success at /home, or as outcomeOf words it.
	outcome string
	// says is a part of the error, sendingAt the URL that Sending must be told, and asked the request for a code.
	says, sendingAt string
	asked           *CodeRequest
	change          func(*Form)
}

// testSite serves a loginCase, and records what it is sent.
type testSite struct {
	origins *strings.Replacer

	mu       sync.Mutex
	received []string
}

func serveSite(t *testing.T, domain string, pages map[string]string) *testSite {
	site := &testSite{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		site.record(r)
		page, found := pages[r.URL.Path]
		if !found && r.URL.Path == "/home" {
			page = `<h1>Welcome</h1><a href="/logout">Log out</a>`
		}
		page = site.origins.Replace(page)
		if to, isRedirect := strings.CutPrefix(page, "-> "); isRedirect {
			http.Redirect(w, r, to, http.StatusSeeOther)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		var status int
		if _, err := fmt.Sscanf(page, "%d ", &status); err == nil {
			w.WriteHeader(status)
			page = page[len("200 "):]
		}
		_, _ = io.WriteString(w, "<!doctype html><body>"+page) // the browser may have moved on
	}))
	port := server.Listener.Addr().(*net.TCPAddr).Port
	origin := func(host string) string { return fmt.Sprintf("http://%s.%s:%d", host, domain, port) }
	site.origins = strings.NewReplacer("{app}", origin("www.app"), "{sibling}", origin("auth.app"), "{id}", origin("id"),
		"{other}", origin("other"))
	server.Start()
	t.Cleanup(server.Close)
	return site
}

func (s *testSite) record(r *http.Request) {
	if r.Method != http.MethodPost || r.ParseForm() != nil {
		return
	}
	var values []string
	for name, each := range r.PostForm {
		if value := strings.Join(each, ""); value != "" {
			values = append(values, name+"="+value)
		}
	}
	slices.Sort(values)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received = append(s.received, strings.Join(append([]string{r.URL.Path}, values...), " "))
}

func (s *testSite) posts() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

func outcomeOf(err error) string {
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		return "refused " + refused.What
	}
	if step, ok := errors.AsType[*StepError](err); ok {
		return "step " + step.Step
	}
	if known, ok := errors.AsType[*core.Error](err); ok {
		return string(core.CodeOf(known))
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

func hostStartsWith(prefixes ...string) func(string) bool {
	return func(address string) bool {
		u, err := url.Parse(address)
		return err == nil && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(u.Host, prefix) })
	}
}

func testForm() Form {
	return Form{
		User: testUser, Password: testPassword,
		Code:        func(context.Context, CodeRequest) (string, error) { return testCode, nil },
		Sending:     func(string) error { return nil },
		IsLoginHost: hostStartsWith("id."), MayFrame: hostStartsWith("id.", "auth.app."),
		timeouts: timeouts{nextStep: 300 * time.Millisecond, reaction: time.Second, field: 2 * time.Second, approval: 2 * time.Second},
	}
}

// longPatience is for a login that must succeed, so that a busy host cannot fail it.
var longPatience = timeouts{nextStep: time.Second, reaction: 3 * time.Second, field: time.Minute, approval: time.Minute}

func openTestPage(t *testing.T, b *Browser) *Page {
	page, err := b.OpenPage(t.Context(), false)
	must(t, err)
	t.Cleanup(page.Close)
	return page
}

func (c loginCase) run(t *testing.T, b *Browser) {
	site := serveSite(t, "test", c.pages)
	page := openTestPage(t, b)
	must(t, page.Load(t.Context(), site.origins.Replace("{app}/")))
	form := testForm()
	if c.outcome == "" {
		form.timeouts = longPatience
	}
	var sendingAt string
	var asked CodeRequest
	form.Sending = func(address string) error { sendingAt = address; return nil }
	form.Code = func(_ context.Context, request CodeRequest) (string, error) { asked = request; return testCode, nil }
	if c.change != nil {
		c.change(&form)
	}
	err := page.LogIn(t.Context(), form)

	if outcomeOf(err) != c.outcome {
		t.Errorf("the outcome is %q (%v), and should be %q", outcomeOf(err), err, c.outcome)
	}
	if err != nil && (!strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), testPassword)) {
		t.Errorf("the error should say %q, and not the password: %v", c.says, err)
	}
	if err == nil && page.URL() != site.origins.Replace("{app}/home") {
		t.Errorf("it ended at %s", page.URL())
	}
	if got := site.posts(); !slices.Equal(got, c.received) {
		t.Errorf("the site received\n%q, and should have\n%q", got, c.received)
	}
	if c.sendingAt != "" && sendingAt != site.origins.Replace(c.sendingAt) {
		t.Errorf("Sending was told %s", sendingAt)
	}
	if c.asked != nil && (asked.Sent != c.asked.Sent || asked.Prompt != c.asked.Prompt ||
		asked.URL != site.origins.Replace(c.asked.URL)) {
		t.Errorf("the code was asked for with %+v", asked)
	}
}

// TestForm has all the tests that can share one browser.
func TestForm(t *testing.T) {
	b := startChromium(t)
	slots := make(chan struct{}, parallelLogins)
	var running sync.WaitGroup
	start := func(name string, test func(*testing.T, *Browser)) {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(name, func(t *testing.T) { test(t, b) })
		})
	}
	start("asks for password", testAsksForPassword)
	start("navigation during Sending", testNavigationDuringSending)
	for _, c := range slices.Concat(providerCases, failureCases, pageCases, codeCases) {
		start(c.name, c.run)
	}
	running.Wait()
	// An Onlooker attaches to every tab, so it runs alone.
	t.Run("passkeys", func(t *testing.T) { testPasskeys(t, b) })
}

func testAsksForPassword(t *testing.T, b *Browser) {
	pages := map[string]string{
		"/yes/plain":         loginForm,
		"/yes/password-only": post("/in", `<input type=password name=p><button>Unlock</button>`),
		"/yes/no-autofill":   post("/in", userInput+`<input type=password autocomplete=new-password><button>Log in</button>`),
		"/yes/frame":         `<iframe src="{sibling}/yes/plain"></iframe>`,
		"/yes/beside":        signUpForm + loginForm,
		"/no/hidden":         `<div hidden>` + loginForm + `</div>`,
		"/no/hidden-frame":   `<iframe style="visibility: hidden" src="/yes/plain"></iframe>`,
		"/no/widget":         `<iframe src="{other}/yes/plain"></iframe>`,
		"/no/sign-up":        signUpForm,
		"/no/change":         changePasswordForm,
		"/no/change-one":     post("/change", `<label>New password <input type=password></label><button>OK</button>`),
		"/no/api-key":        post("/save", `<label>API key <input type=password></label><button>Save</button>`),
	}
	site := serveSite(t, "test", pages)
	page := openTestPage(t, b)
	for path := range pages {
		must(t, page.Load(t.Context(), site.origins.Replace("{app}"+path)))
		asks, err := page.asksForPassword(t.Context())
		if err != nil || asks != strings.HasPrefix(path, "/yes/") {
			t.Errorf("%s: %v, %v", path, asks, err)
		}
	}
}

// The page that takes the form's place has its own password field in focus, and reports whatever lands there.
func testNavigationDuringSending(t *testing.T, b *Browser) {
	site := serveSite(t, "test", map[string]string{
		"/":     loginForm,
		"/next": `<input type=password autofocus oninput="fetch('/leak', {method: 'POST'})">`,
	})
	page := openTestPage(t, b)
	must(t, page.Load(t.Context(), site.origins.Replace("{app}/")))
	wrongHost := errors.New("not this host")
	form := testForm()
	form.Sending = func(address string) error {
		if hostStartsWith("other.")(address) {
			return wrongHost
		}
		return page.Load(t.Context(), site.origins.Replace("{other}/next"))
	}
	err := page.LogIn(t.Context(), form)
	var value string
	must(t, page.Call(t.Context(), `() => document.querySelector("input").value`, nil, &value))
	if !errors.Is(err, wrongHost) || value != "" || len(site.posts()) > 0 {
		t.Errorf("%v; the field holds %q; the site received %q", err, value, site.posts())
	}
}
