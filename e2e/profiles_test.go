package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/examples/demoshop"
)

// This test runs on every driver. It is not parallel, since a renewal runs three browsers at once.
func TestALoginOutlivesItsSession(t *testing.T) {
	at := newTestShop("outlive")
	a := newProfile(t, shared.Client, at.name, at.request())
	wantEqual(t, "at first", a.get().Status, "new")
	check(t, a.logIn())

	b := a.fork()
	wantEqual(t, "its profile and login", b.Profile+" "+b.Login, at.name+" valid")
	wantEqual(t, "the open page", b.evaluate(`window.kept = "as it was", `+heading), "Your orders")
	shared.wantSecretNowhere(b, demoshop.Password, at.session())

	check(t, b.write("notes", "kept"))
	b.hibernate()
	at.ExpireSessions()
	wantEqual(t, "woken", must(b.c.Wake(t.Context(), b.ID))(t).Login, "renewed")
	wantEqual(t, "its files and its page", b.sh("cat notes")+" "+b.evaluate("window.kept"), "kept as it was")
	b.wantOrders(at)
	wantEqual(t, "logins", at.Logins(), 2)
	wantEqual(t, "events", len(b.events("login_renewed")), 1)
	wantContains(t, "a browser that a script launches", b.task("python3", readFile(t, "../examples/orders.py"), at.url).Stdout, "Your orders")
}

func TestManyTasksShareOneLogin(t *testing.T) {
	t.Parallel()
	at := newTestShop("many")
	request := at.request()
	request.Check.MaxAgeSeconds = new(3600)
	a := newProfile(t, shared.Client, at.name, request)
	for range 5 {
		for _, b := range a.forkAtOnce(4) {
			b.wantOrders(at)
			b.sh("test ! -e poison && touch poison")
			wantEqual(t, "what the last task left", b.evaluate(`[localStorage.poison, document.cookie, localStorage.poison = document.cookie = "p=1"].join()`), ",,p=1")
			b.delete()
		}
	}
	wantEqual(t, "logins for 20 tasks", at.Logins(), 1)
	wantEqual(t, "loads of the page: the login's, two each of the user's and a stranger's, and the tasks'", strings.Count(strings.Join(at.requests(), "\n"), " /orders "), 25)

	hibernated := a.fork()
	hibernated.hibernate()
	a.put(at.request())
	at.ExpireSessions()
	for _, b := range a.forkAtOnce(8) {
		wantEqual(t, "its login", b.Login, "renewed")
		b.wantOrders(at)
		b.delete()
	}
	wantEqual(t, "logins after 8 at once", at.Logins(), 2)

	hibernated.wantOrders(at)
	wantEqual(t, "logins after a wake, which takes the newer generation", fmt.Sprint(at.Logins(), " ", hibernated.get().Login), "2 renewed")
	wantEqual(t, "the server's own sandboxes in the list", len(sandboxesOf(t, at.name)), 1)
}

func sandboxesOf(t *testing.T, profile string) (ids []string) {
	for _, sandbox := range must(shared.Client.ListSandboxes(t.Context()))(t) {
		if sandbox.Profile == profile {
			ids = append(ids, sandbox.ID)
		}
	}
	return ids
}

func TestAWrongPasswordCannotLockTheAccount(t *testing.T) {
	t.Parallel()
	at := newTestShop("wrong")
	a := newProfile(t, shared.Client, at.name, at.request())
	b := a.fork()
	check(t, b.write("notes", "kept"))
	b.hibernate()

	wrong := at.request()
	wrong.Login.Password = "not-the-password"
	a.put(wrong)
	// After two failures, the back-off is longer than any run of this test.
	for range 2 {
		wantError(t, a.logIn(), 409, client.CodeLoginRequired, "Wrong email or password")
	}
	wantEqual(t, "the old generation serves", a.fork().Login+" "+a.get().Status, "valid ready")

	at.ExpireSessions()
	for range 2 {
		wantError(t, a.tryFork(), 409, client.CodeLoginRequired, "waits until", "Wrong email or password")
	}
	err := errorOf(b.c.Wake(t.Context(), b.ID))
	wantError(t, err, 409, client.CodeLoginRequired)
	failure, _ := errors.AsType[*client.Error](err)
	wantContains(t, "the screenshot", shared.send(t, shared.Key, "GET", failure.Screenshot, "").body, "\x89PNG")
	wantEqual(t, "the profile and the sandbox", a.get().Status+" "+b.get().Status, "login_required hibernated")
	wantEqual(t, "attempts", at.attempts.Load(), 3)

	wantEqual(t, "woken for its files", must(b.c.WakeWithoutLogin(t.Context(), b.ID))(t).Login+" "+b.sh("cat notes"), "unchecked kept")
	for range 3 {
		a.put(wrong)
		wantError(t, a.logIn(), 409, client.CodeLoginRequired)
	}
	wantError(t, a.logIn(), 409, client.CodeLoginRequired, "has stopped after 3")
	wantEqual(t, "attempts", at.attempts.Load(), 4)

	run := shared.cubby(t, "run", "--profile", at.name, must(filepath.Abs("../examples/orders.py"))(t))
	run.exits(t, 125)
	wantContains(t, "cubby run", run.stderr.String()+readFile(t, run.Dir, "out/login-required.png"), "Wrong email or password", "\x89PNG")

	a.put(at.request())
	a.fork().wantOrders(at)
	healed := a.get()
	wantEqual(t, "with the right password", fmt.Sprint(healed.Status, healed.FailedLogins, healed.Failure, healed.Screenshot), "ready0")
	wantNoneHas(t, shared.recordsAndLog(t), wrong.Login.Password)
}

func TestASiteThatIsDownIsNoLogout(t *testing.T) {
	t.Parallel()
	at := newTestShop("down")
	a := newProfile(t, shared.Client, at.name, at.request())
	b := a.fork()
	b.hibernate()
	at.down.Store(true)
	wantError(t, a.tryFork(), 502, client.CodeSiteUnavailable, "answered 503")
	wantError(t, errorOf(b.c.Wake(t.Context(), b.ID)), 502, client.CodeSiteUnavailable)
	wantError(t, errorOf(b.c.CheckProfile(t.Context(), a.name)), 502, client.CodeSiteUnavailable)
	wantError(t, a.logIn(), 502, client.CodeSiteUnavailable)
	wantEqual(t, "the profile", fmt.Sprint(a.get().Status, a.get().FailedLogins), "ready0")
	at.down.Store(false)
	b.wantOrders(at)
	wantEqual(t, "a check", must(b.c.CheckProfile(t.Context(), a.name))(t).Login, "valid")
	wantEqual(t, "attempts", at.attempts.Load(), 1)

	offline := create(t, shared.Client, client.CreateRequest{Profile: a.name, Network: allowing(shop.CollectorURL())})
	wantEqual(t, "a fork that may not reach the site", offline.Login, "unchecked")
	wantEqual(t, "nor what its profile may not", offline.exec(client.ExecRequest{Cmd: "curl -s " + shop.CollectorURL()}).ExitCode != 0, true)
	offline.awaitVerdicts("the profile's policy")
}

func TestATaskThatReachesTheLoginPageReportsALogout(t *testing.T) {
	t.Parallel()
	at, orders := newTestShop("midway"), readFile(t, "../examples/orders.py")
	request := at.request()
	request.Check.MaxAgeSeconds = new(3600)
	a := newProfile(t, shared.Client, at.name, request)
	check(t, a.logIn())
	b := a.fork()
	wantEqual(t, "a visit on purpose", b.evaluate(heading, at.url+"/login"), "Sign in")
	wantEqual(t, "which is no logout", b.task("python3", orders, at.url).LoggedOut, false)

	at.ExpireSessions()
	result := b.task("python3", orders, at.url)
	wantEqual(t, "the task", fmt.Sprint(result.Stdout, result.ExitCode, result.LoggedOut, result.Login), "Sign in\n0 truerenewed")
	wantEqual(t, "events", fmt.Sprint(len(b.events("logged_out")), len(b.events("login_renewed"))), "1 1")
	result = b.task("python3", orders, at.url)
	wantEqual(t, "run again", strings.HasPrefix(result.Stdout, "Your orders") && !result.LoggedOut, true)

	// With no command to wait for it, and in the resident browser.
	at.ExpireSessions()
	b.evaluate(`setTimeout(() => location = "/orders", 1000), ""`)
	b.awaitEvent("login_renewed", 1)
	b.wantOrders(at)

	at.ExpireSessions()
	run := shared.cubby(t, "run", "--profile", a.name, "--env", "SHOP_URL="+at.url, must(filepath.Abs("../examples/orders.py"))(t))
	run.exits(t, 75)
	wantContains(t, "cubby run", run.stderr.String(), "login page")
	wantEqual(t, "logins", at.Logins(), 4)
}

func TestACheckMustBeAbleToFail(t *testing.T) {
	t.Parallel()
	at := newTestShop("public")
	request := at.request()
	request.StartURL, request.Check = at.url+"/reviews", nil
	a := newProfile(t, shared.Client, at.name, request)
	wantEqual(t, "with a public start page", a.fork().Login+" "+a.get().Learnt.CheckURL, "valid "+at.url+"/reviews")

	request.Check = &client.Check{Selector: "#account", MaxAgeSeconds: new(0)}
	a.put(request)
	wantEqual(t, "with a selector", a.fork().Login+a.get().Warning, "valid")

	// The login page of this one has no password field, and nobody has named it.
	var expired atomic.Bool
	site := newSite("twostep.example", func(w http.ResponseWriter, r *http.Request) {
		if _, err := r.Cookie("session"); (err != nil || expired.Load()) && r.URL.Path != "/who" {
			http.Redirect(w, r, "/who?next=1", http.StatusFound)
		}
		blank(w, r)
	})
	twoStep := newProfile(t, shared.Client, "twostep", client.ProfileRequest{ProfileSettings: client.ProfileSettings{Reason: "a test", StartURL: site.url}})
	must(a.c.ImportProfileCookies(t.Context(), twoStep.name, strings.NewReader("session=1"), ""))(t)
	b := twoStep.fork()
	expired.Store(true)
	b.evaluate("1", site.url)
	wantContains(t, "the event", b.awaitEvent("login_required", 0).Reason, "led to the login page")
	wantError(t, twoStep.tryFork(), 409, client.CodeLoginRequired)
}

func TestATasksOwnPolicyCausesNoNewLogin(t *testing.T) {
	t.Parallel()
	scripts := newSite("scripts.example", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `if (document.cookie) document.title = "in"`) // the check shows if it did not arrive
	})
	site := newSite("needy.example", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!doctype html><script src="`+scripts.url+`"></script>`)
	})
	a := newProfile(t, shared.Client, "needy", client.ProfileRequest{
		ProfileSettings: client.ProfileSettings{Reason: "a test", StartURL: site.url, Check: &client.Check{Selector: "title", MaxAgeSeconds: new(0)}},
		Login: &client.Login{Script: client.Script{
			Cmd: `echo 'document.cookie = "in=1"' | python3 -S cdp.py ` + site.url, Files: map[string]string{"cdp.py": readFile(t, "testdata", "cdp.py")},
		}},
	})
	check(t, a.logIn())
	wantError(t, errorOf(a.c.CreateSandbox(t.Context(), client.CreateRequest{Profile: a.name, Network: allowing(site.url)})), 409, client.CodeLoginRequired,
		"has a good login", "the gateway refused scripts.example")
	wantEqual(t, "the profile", fmt.Sprint(a.get().Status, a.get().Generation), "ready1")
}

func TestAForksBrowserIsLoggedInAfterACrash(t *testing.T) {
	t.Parallel()
	at := newTestShop("crash")
	b := newProfile(t, shared.Client, "crash", at.request()).fork()
	b.sh("pkill -KILL chromium")
	fixture.Eventually(t, "it shows the orders again", func() bool {
		page, err := b.c.Navigate(t.Context(), b.ID, client.NavigateRequest{URL: at.url + "/orders"})
		return err == nil && page.URL == at.url+"/orders"
	})
	b.wantOrders(at)
}
