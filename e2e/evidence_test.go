package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

const forumPassword = "a-forum-password"

// forum has a public home page, whose content is new at each load. Only its menu and /me show who is logged in.
type forum struct {
	*site
	sessions sync.Map
	logins   atomic.Int64
	// stale counts the requests for /me whose session had ended.
	stale atomic.Int64
	// sockets counts the attempts at a WebSocket.
	sockets atomic.Int64
	// formAt, if set, is another site to which its login page has moved.
	formAt atomic.Value
	// onLogin, if set, is called when the right password has come, before the answer.
	onLogin atomic.Pointer[func()]
}

func newForum(name string) *forum {
	f := &forum{}
	f.site = newSite(name+".example", f.serve)
	return f
}

func (f *forum) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	cookie, _ := r.Cookie("session")
	known := false
	if cookie != nil {
		_, known = f.sessions.Load(cookie.Value)
	}
	if r.URL.RawQuery == "socket" {
		f.sockets.Add(1)
	}
	elsewhere, _ := f.formAt.Load().(string)
	switch {
	case r.URL.Path == "/login" && elsewhere != "":
		http.Redirect(w, r, elsewhere+"/login?from=forum", http.StatusFound)
	case r.URL.Path == "/login" && r.PostFormValue("password") == forumPassword:
		f.logIn(w, r)
	case r.URL.Path == "/login":
		_, _ = io.WriteString(w, `<form method=post><input name=user><input type=password name=password><button>Log in</button></form>`)
	case r.URL.Path == "/logout" && known:
		f.sessions.Delete(cookie.Value)
	case r.URL.Path == "/forget":
		http.SetCookie(w, &http.Cookie{Name: "session", MaxAge: -1})
	case r.URL.Path == "/me" && known && r.URL.RawQuery == "wait":
		<-r.Context().Done()
	case r.URL.Path == "/me" && known:
		_, _ = io.WriteString(w, "ann")
	case r.URL.Path == "/me":
		if cookie != nil {
			f.stale.Add(1)
		}
		_, _ = io.WriteString(w, "nobody")
	default:
		menu := `<a href=/login>Log in</a>`
		if known {
			menu = `<a href=/logout>Log out</a>`
		}
		topic := strings.ToLower(strings.Trim(rand.Text(), "234567"))
		_, _ = fmt.Fprintf(w, `<nav>%s</nav><main><a class=%s href=/topics/%[2]s>How to log out, by ann</a></main>`, menu, topic)
	}
}

func (f *forum) logIn(w http.ResponseWriter, r *http.Request) {
	f.logins.Add(1)
	if hook := f.onLogin.Load(); hook != nil {
		(*hook)()
	}
	http.SetCookie(w, &http.Cookie{Name: "session", Value: f.newSession(), HttpOnly: true})
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (f *forum) newSession() string {
	token := rand.Text()
	f.sessions.Store(token, true)
	return token
}

func (f *forum) request() client.ProfileRequest {
	return client.ProfileRequest{
		ProfileSettings: client.ProfileSettings{Reason: "a test", Network: allowing(f.url)},
		Login:           &client.Login{URL: f.url + "/login", User: "ann", Password: forumPassword},
	}
}

// askWithCurl returns a command that requests a path with the task's session cookie. With sealed cookies the
// state file has no cookie, and the gateway adds it.
func (f *forum) askWithCurl(path string) string {
	const cookie = `$(sed -n 's/.*"name":"session","value":"\([A-Z0-9]*\)".*/session=\1/p' "$CUBBY_STORAGE_STATE")`
	return `curl -sS -H "Cookie: ` + cookie + `" ` + f.url + path
}

func TestATaskThatSilentlyLosesItsLoginFails(t *testing.T) {
	t.Parallel()
	f := newForum("unseen")
	a := newProfile(t, shared.Client, "unseen", f.request())
	run := func(script string, flags ...string) *program {
		return shared.cubby(t, append([]string{"run", "--profile", a.name, script}, flags...)...)
	}
	logsOut := scriptFile(t, "task.sh", f.askWithCurl("/me")+"; "+f.askWithCurl("/logout")+"; "+f.askWithCurl("/me"))
	wantEqual(t, "with curl", run(logsOut).exits(t, 75), "annnobody")
	if leavesRestToFullRun(t) {
		return
	}
	wantEqual(t, "on purpose", run(logsOut, "--logs-out").exits(t, 0), "annnobody")

	// The session lives on at the site, and only the task's own browser has lost it.
	forgets := scriptFile(t, "task.py", `from playwright.sync_api import sync_playwright
with sync_playwright() as p:
    page = p.chromium.launch().new_page()
    for path in ["/me", "/forget", "/me"]:
        print(page.request.get("`+f.url+`" + path).text(), end="")`)
	wantEqual(t, "with page.request", run(forgets).exits(t, 75), "annnobody")
	wantEqual(t, "logins, none of them for the page's new content", f.logins.Load(), 3)
}

func TestARenewalOfSealedCookiesHidesNoLogout(t *testing.T) {
	t.Parallel()
	f := newForum("siblings")
	request := f.request()
	request.Cookies = "sealed"
	a := newProfile(t, shared.Client, "siblings", request)
	first, second := a.fork(), a.fork()
	wantCheck := func(what string, b box, lost bool) {
		t.Helper()
		wantEqual(t, what, must(b.c.CheckLogin(t.Context(), b.ID))(t).LoggedOut, lost)
	}
	check(t, a.logIn())
	wantCheck("after a new login in place of a live one", first, false)

	f.sessions.Clear()
	wantEqual(t, "the second task", second.sh(f.askWithCurl("/me")), "nobody")
	wantCheck("the first, which has the login renewed", first, true)
	wantEqual(t, "the second task now", second.sh(f.askWithCurl("/me")), "ann")
	wantCheck("the second", second, true)
	wantCheck("the second again", second, false)

	f.sessions.Clear()
	check(t, a.logIn())
	wantCheck("after a new login in place of one that had ended unnoticed", second, true)

	f.sessions.Clear()
	must(a.c.ImportProfileCookies(t.Context(), a.name, strings.NewReader("session="+f.newSession()), f.url))(t)
	wantCheck("after an import in place of one", second, true)

	second.hibernate()
	f.sessions.Clear()
	wantCheck("when the check has to wake it", second, true)
}

func TestAWokenPageNeverSendsAnEndedLogin(t *testing.T) {
	t.Parallel()
	f := newForum("polled")
	b := newProfile(t, shared.Client, "polled", f.request()).fork()
	b.evaluate(`window.answers = [], setInterval(async () => answers.push(await (await fetch("/me")).text()), 50), ""`)
	b.evaluate(`fetch("/me?wait", { cache: "no-store" }).then(async (answer) => answers.push(await answer.text())), ""`)
	b.evaluate(`setInterval(() => new WebSocket("/me?socket"), 500), ""`)
	b.hibernate()
	f.sessions.Clear()
	wantEqual(t, "woken", must(b.c.Wake(t.Context(), b.ID))(t).Login, "renewed")
	const afterMore = `new Promise((done) => { const had = answers.length; setInterval(() => answers.length > had && done([...new Set(answers)].join()), 20) })`
	wantEqual(t, "what the page has heard", b.evaluate(afterMore), "ann")
	wantEqual(t, "requests with the ended session", f.stale.Load(), 0)

	before := f.sockets.Load()
	fixture.Eventually(t, "the page's WebSockets reach the site again", func() bool { return f.sockets.Load() > before })

	// A snapshot of a running sandbox does not hold back its requests.
	b.snapshot("of-a-polling-page")
	wantEqual(t, "after a snapshot", b.evaluate(afterMore), "ann")
}

func TestALoginThatNoCheckCanVerify(t *testing.T) {
	t.Parallel()
	site := newSite("alike.example", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><h1 class=%s>The same for all</h1>`, strings.Trim(rand.Text(), "234567"))
	})
	request := client.ProfileRequest{ProfileSettings: client.ProfileSettings{Reason: "a test", Network: allowing(site.url)}}
	a := newProfile(t, shared.Client, "alike", request)
	load := func() error {
		return errorOf(a.c.ImportProfileCookies(t.Context(), a.name, strings.NewReader("session=1"), site.url))
	}
	wantError(t, load(), 409, client.CodeLoginRequired, "looks the same to a stranger", "--check-url", "--selector", "--no-check")
	wantEqual(t, "its cause", a.get().Cause, "no_check")

	request.Check = &client.Check{None: true}
	a.put(request)
	check(t, load())
	wantEqual(t, "with --no-check", a.fork().Login, "unchecked")
	if leavesRestToFullRun(t) {
		return
	}

	// This generation is like one that an earlier release stored with a check that proved nothing.
	request.Check = nil
	a.put(request)
	wantError(t, a.tryFork(), 409, client.CodeLoginRequired, "--no-check")
}

func TestAPasswordStaysWithTheHostThatFirstHadIt(t *testing.T) {
	t.Parallel()
	f, other := newForum("moved"), newForum("moved-elsewhere")
	request := f.request()
	request.Network = allowing(f.url, other.url)
	a := newProfile(t, shared.Client, "moved", request)
	check(t, a.logIn())
	f.formAt.Store(other.url)
	host := strings.TrimPrefix(other.url, "https://")
	wantError(t, a.logIn(), 409, client.CodeLoginRequired, "was not sent", "--password-host "+host)
	wantEqual(t, "the profile, and the other host", fmt.Sprint(a.get().Cause, a.get().FailedLogins, other.logins.Load()), "password_host_changed0 0")

	// The other host takes the password, and never leads back.
	request.Login.PasswordHost = host
	a.put(request)
	wantError(t, a.logIn(), 409, client.CodeLoginRequired, "stopped at a step", "--interactive")
	failed := a.get()
	wantEqual(t, "a login that ends on its provider", fmt.Sprint(failed.Cause, failed.Generation, other.logins.Load(), failed.Screenshot != ""), "step_not_understood1 1 true")
}

func TestAnHTTPLoginStaysInTheGateway(t *testing.T) {
	t.Parallel()
	const password = "a-basic-password"
	var changed atomic.Bool
	site := newSite("basic.example", func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "ann" || given != password || changed.Load() {
			w.Header().Set("WWW-Authenticate", `Basic realm="files"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = io.WriteString(w, "<h1>Files</h1>"+r.Header.Get("Authorization"))
	})
	other := newSite("below.basic.example", blank)
	request := client.ProfileRequest{
		ProfileSettings: client.ProfileSettings{Reason: "a test", Network: allowing(site.url, other.url)},
		Login:           &client.Login{URL: site.url, User: "ann", Password: "not-the-password"},
	}
	a := newProfile(t, shared.Client, "basic", request)
	wantError(t, a.logIn(), 409, client.CodeLoginRequired, "did not take the user and password")
	wantEqual(t, "its cause", a.get().Cause, "wrong_credentials")

	request.Login.Password = password
	a.put(request)
	b := a.fork()
	wantEqual(t, "the open page", b.Login+" "+b.evaluate(heading), "valid Files")
	wantContains(t, "curl, and the site's echo", b.sh("curl -sS "+site.url+" "+other.url), "<h1>Files</h1>Basic ****")
	wantEqual(t, "another host was sent it", anyHas(other.requests(), "Basic"), false)
	if leavesRestToFullRun(t) {
		return
	}
	shared.wantSecretNowhere(b, password, "held-by-the-fork")

	// Once the site has refused the password, tasks must not go on sending it.
	changed.Store(true)
	wantError(t, errorOf(a.c.CheckProfile(t.Context(), a.name)), 409, client.CodeLoginRequired)
	before := len(site.requests())
	wantError(t, a.tryFork(), 409, client.CodeLoginRequired, "waits until")
	b.sh("curl -sS " + site.url)
	wantEqual(t, "the refused password was sent again", anyHas(site.requests()[before:], "Basic"), false)
}

func TestAStopOfTheServerDuringALogin(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir(), "--allow-private", "127.0.0.1/32", "--trust-ca", shop.CAPath())
	f := newForum("stopped")
	request := f.request()
	request.Cookies, request.Check = "sealed", &client.Check{MaxAgeSeconds: new(3600)}
	a := newProfile(t, s.Client, "stopped", request)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		stopped := make(chan struct{})
		f.onLogin.Store(new(sync.OnceFunc(func() {
			s.Stop(signal)
			close(stopped)
		})))
		go func() { _ = a.logIn() }() // it is cut short
		select {
		case <-stopped:
		case <-time.After(10 * time.Minute):
			t.Fatal("the password never came")
		}
		check(t, s.Start())
		wantEqual(t, fmt.Sprint("the wait after ", signal), a.get().RetryAt.IsZero(), true)
	}
	b := a.fork()
	wantEqual(t, "the next task", b.sh(f.askWithCurl("/me")), "ann")
	b.delete()

	// This imitates a server that dies before it has saved a rotated token.
	s.Stop(syscall.SIGKILL)
	f.sessions.Clear()
	check(t, s.Start())
	fixture.Eventually(t, "the server answers", func() bool { return errorOf(a.c.GetProfile(t.Context(), a.name)) == nil })
	b = a.fork()
	wantEqual(t, "a fork after an unclean start", b.Login+" "+b.sh(f.askWithCurl("/me")), "renewed ann")
}
