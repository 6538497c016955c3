package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"cubby/client"
	"cubby/e2e/fixture"
	"cubby/examples/demoshop"
)

const (
	appSeed     = "JBSWY3DPEHPK3PXPJBSWY3DP"
	appPassword = ` a "pässword" with spaces `
)

// app serves testdata/app, and takes each one-time code once.
type app struct {
	url string

	mu    sync.Mutex
	token []string
	codes []string
}

func newApp(name string) *app {
	a, routes := &app{}, http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, "testdata/app/app.html") })
	routes.Handle("GET /app.js", http.FileServer(http.Dir("testdata/app")))
	routes.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		var said struct{ User, Password, Code string }
		if json.NewDecoder(r.Body).Decode(&said) != nil || said.User != "ada" || said.Password != appPassword || !totp.Validate(said.Code, appSeed) || slices.Contains(a.codes, said.Code) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		a.token, a.codes = []string{rand.Text(), rand.Text(), rand.Text()}, append(a.codes, said.Code)
		_ = json.NewEncoder(w).Encode(a.token) // the page shows if it did not arrive
	})
	routes.HandleFunc("POST /me", func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		var token []string
		if json.NewDecoder(r.Body).Decode(&token) != nil || !slices.Equal(token, a.token) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	a.url = shop.Serve(name, routes)
	return a
}

func (a *app) expire() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.token = nil
}

const awaitHeading = `new Promise((resolve) => setInterval(() => document.querySelector("h1, form") && resolve(document.querySelector("main").textContent), 20))`

// launchers are scripts that print the app's heading from a browser of their own. They know nothing of Cubby.
var launchers = map[string][2]string{
	"Playwright for Python": {"python3", `import os
from playwright.sync_api import sync_playwright
with sync_playwright() as p:
    page = p.chromium.launch().new_page()
    page.goto(os.environ["SHOP_URL"])
    print(page.inner_text("h1, form"))`},
	"Playwright with a profile folder": {"node", `(async () => {
		const context = await require("playwright").chromium.launchPersistentContext("/tmp/own");
		const [page] = context.pages();
		await page.goto(process.env.SHOP_URL);
		console.log(await page.innerText("h1, form"));
		await context.close();
	})()`},
	"Puppeteer": {"node", `(async () => {
		const browser = await require("puppeteer").launch();
		const texts = [];
		for (const page of [(await browser.pages())[0], await (await browser.createBrowserContext()).newPage()]) {
			await page.goto(process.env.SHOP_URL);
			texts.push(await (await page.waitForSelector("h1, form")).evaluate((found) => found.textContent));
		}
		console.log([...new Set(texts)].join());
		await browser.close();
	})()`},
	"a pop-up in a new context of the resident browser": {"node", `(async () => {
		const browser = await require("playwright").chromium.connectOverCDP(process.env.CUBBY_CDP_URL);
		const page = await (await browser.newContext()).newPage();
		await page.setContent("<a target=_blank href=" + process.env.SHOP_URL + ">a new tab</a>");
		const [tab] = await Promise.all([page.waitForEvent("popup", { timeout: 15000 }), page.click("a")]);
		console.log(await tab.innerText("h1, form"));
		await browser.close();
	})()`},
}

func TestAFormLoginWithAOneTimeCodeAndATokenInStorage(t *testing.T) {
	t.Parallel()
	site := newApp("app.example")
	request := client.ProfileRequest{ProfileSettings: client.ProfileSettings{Reason: "a test"}, Login: &client.Login{URL: site.url, User: "ada", Password: appPassword}}
	request.Check = &client.Check{Selector: "h1", MaxAgeSeconds: new(3600)}
	request.Login.TimeoutSeconds = 20
	a := newProfile(t, shared.Client, "app", request)
	wantError(t, a.logIn(), 409, client.CodeLoginRequired, "asks for a one-time code")

	request.Login.TimeoutSeconds, request.Login.TOTPSeed = 0, "jbsw y3dp ehpk 3pxp jbsw y3dp"
	a.put(request)
	b := a.fork()
	wantEqual(t, "the open page", b.evaluate(awaitHeading), "Welcome")
	wantEqual(t, "the password that the page kept", b.evaluate(`String(localStorage.remembered)`), "undefined")
	for name, launcher := range launchers {
		result := b.task(launcher[0], launcher[1], site.url)
		wantEqual(t, name, result.Stdout+result.Stderr, "Welcome\n")
	}
	shared.wantSecretNowhere(b, "with spaces", site.token[0])

	b.hibernate()
	site.expire()
	wantEqual(t, "renewed under its open page, with a new code", b.evaluate(awaitHeading, site.url)+" "+b.get().Login, "Welcome renewed")

	// What one profile exports, another imports, and Playwright reads.
	copied := newProfile(t, shared.Client, "app-copy", client.ProfileRequest{ProfileSettings: client.ProfileSettings{Reason: "a test", StartURL: site.url, Check: request.Check}})
	wantEqual(t, "origins", must(a.c.ImportProfileCookies(t.Context(), copied.name, strings.NewReader(a.export()), ""))(t).Origins, 1)
	wantEqual(t, "the copy", copied.fork().evaluate(awaitHeading), "Welcome")
	plain := create(t, shared.Client, client.CreateRequest{})
	check(t, plain.write("state.json", b.sh(`cat $CUBBY_STORAGE_STATE`)))
	wantEqual(t, "CUBBY_STORAGE_STATE in stock Playwright", plain.task("node", `(async () => {
		const browser = await require("playwright").chromium.launch();
		const context = await browser.newContext({ storageState: "state.json" });
		const [saved] = (await context.storageState({ indexedDB: true })).origins;
		console.log(saved.localStorage[0].value, saved.indexedDB[0].stores[0].records.length);
		await browser.close();
	})()`, "").Stdout, site.token[0]+" 1\n")
}

func TestALoginScript(t *testing.T) {
	t.Parallel()
	at := newTestShop("scripted")
	c, key := shared.tenant(t, "scripted")
	// The login's own sandboxes count towards no quota.
	must(shared.Client.SetQuota(t.Context(), "scripted", client.Quota{MaxSandboxes: 1}))(t)
	putSecret(t, c, "SHOP_PASSWORD", demoshop.Password, at.url)
	request := at.request()
	request.Network = allowing(at.url, shop.CollectorURL())
	request.Login = &client.Login{Secrets: []string{"SHOP_PASSWORD"}, Script: client.Script{
		Cmd: `echo "it is $SHOP_PASSWORD"; curl -sS ` + shop.CollectorURL() + `/scripted?$SHOP_PASSWORD`,
	}}
	wantError(t, errorOf(c.PutProfile(t.Context(), at.name, request)), 400, client.CodeInvalidRequest, `"login": true`)
	must(c.PutSecret(t.Context(), "SHOP_PASSWORD", client.SecretRequest{Value: demoshop.Password, Login: new(true)}))(t)
	a := newProfile(t, c, at.name, request)
	wantError(t, a.logIn(), 409, client.CodeLoginRequired, "exit code 6", "it is *********************", "the gateway refused collector.example")
	wantEqual(t, "it reached another host", wasCollected("scripted"), false)

	cubby := func(args ...string) *program {
		p := shared.cubby(t, args...)
		p.Env = append(p.Env, "CUBBY_API_KEY="+key)
		return p
	}
	examples := must(filepath.Abs("../examples"))(t)
	cubby("profile", "set", a.name, "--reason", "a test", "--allow", at.url, "--start-url", at.url+"/orders", "--login-url", at.url+"/login",
		"--script", examples+"/login.py", "--secret", "SHOP_PASSWORD", "--env", "SHOP_URL="+at.url, "--env", "SHOP_USER="+demoshop.User).exits(t, 0)
	wantContains(t, "cubby run", cubby("run", "--profile", a.name, "--env", "SHOP_URL="+at.url, examples+"/orders.py").exits(t, 0), "Your orders", demoshop.Invoices()[0].Number)

	// A script that launches a browser of its own, and closes it, logs in too.
	request.Login.Script = client.Script{Cmd: "mkdir out; python3 invoice.py", Files: map[string]string{"invoice.py": readFile(t, examples, "invoice.py")},
		Env: map[string]string{"SHOP_URL": at.url, "SHOP_USER": demoshop.User}}
	a.put(request)
	b := a.fork()
	b.hibernate()
	at.ExpireSessions()
	b.wantOrders(at)
	wantEqual(t, "the script's files and variables", b.sh("ls; printenv SHOP_PASSWORD SHOP_USER; true"), "")
	wantEqual(t, "logins", at.Logins(), 2)
	wantNoneHas(t, shared.recordsAndLog(t), demoshop.Password)
}

func TestKeepingTheMachine(t *testing.T) {
	t.Parallel()
	at := newTestShop("kept")
	request := at.request()
	request.KeepMachine = true
	b := newProfile(t, shared.Client, at.name, request).fork()
	wantEqual(t, "the tab that logged in", b.evaluate(heading+` + " " + document.referrer`), "Your orders "+at.url+"/login")
	// This is the price of keep_machine. It also proves that the other tests' search of memory works.
	found := shared.findInMachine(b, demoshop.Password, inUTF16(demoshop.Password))
	wantEqual(t, "the password in its memory", slices.Contains(found, true), true)
}

func TestDjangosAdmin(t *testing.T) {
	t.Parallel()
	const password = "a-django-password"
	url, manage := startDjango(t, password)
	c, key := shared.tenant(t, "django")
	set := shared.cubby(t, "profile", "set", "django", "--reason", "a test", "--form", url+"/admin/", "--user", "ada", "--max-age", "0",
		"--logout-url", url+"/admin/", "--logout-selector", `#user-tools a[href*=logout], #logout-form button`)
	set.Env, set.Stdin = append(set.Env, "CUBBY_API_KEY="+key), strings.NewReader(password+"\n")
	set.exits(t, 0)
	a := testProfile{"django", t, c}
	const title = `document.querySelector("#content h1").textContent`
	b := a.fork()
	wantEqual(t, "the open page", b.evaluate(title), "Site administration")

	const sessions = "from django.contrib.sessions.models import Session; all = Session.objects.all(); "
	manage("shell", "-c", sessions+"all.delete()")
	wantEqual(t, "after its session's end", a.fork().evaluate(title, url+"/admin/auth/user/"), "Select user to change")
	b.evaluate("1", url+"/admin/auth/user/")
	b.awaitEvent("login_renewed", 0)
	wantEqual(t, "a fork that was running", b.evaluate(title, url+"/admin/"), "Site administration")
	wantEqual(t, "sessions", manage("shell", "-v", "0", "-c", sessions+"print(len(all))"), "1\n")

	wantEqual(t, "the logout's error", must(c.DeleteProfile(t.Context(), a.name))(t).LogoutError, "")
	wantEqual(t, "sessions after a revoke", manage("shell", "-v", "0", "-c", sessions+"print(len(all))"), "0\n")
}

// startDjango serves a new project, with the user ada, over plain HTTP.
func startDjango(t *testing.T, password string) (url string, manage func(...string) string) {
	const admin = "/usr/bin/django-admin"
	if _, err := os.Stat(admin); err != nil {
		t.Skip("it needs Debian's python3-django, which make test installs")
	}
	dir := t.TempDir()
	env := []string{"PATH=/usr/bin:/bin", "PYTHONPATH=" + dir, "DJANGO_SETTINGS_MODULE=site_.settings", "DJANGO_SUPERUSER_PASSWORD=" + password}
	newProgram(t, admin, env[:1], "startproject", "site_", dir).exits(t, 0)
	settings := filepath.Join(dir, "site_/settings.py")
	check(t, os.WriteFile(settings, []byte(readFile(t, settings)+`ALLOWED_HOSTS = ["django.example"]`), 0o600))
	manage = func(args ...string) string { return newProgram(t, admin, env, args...).exits(t, 0) }
	manage("migrate")
	manage("createsuperuser", "--noinput", "--username", "ada", "--email", "ada@shop.example")
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))(t)
	address := listener.Addr().(*net.TCPAddr).AddrPort()
	check(t, listener.Close())
	server := newProgram(t, admin, env, "runserver", "--noreload", address.String())
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the test's end kills it
	fixture.Eventually(t, "Django listens", func() bool {
		response, err := (&http.Client{Timeout: time.Second}).Get("http://" + address.String())
		return err == nil && response.Body.Close() == nil
	})
	shop.AddHost("django.example", address.Addr())
	return fmt.Sprint("http://django.example:", address.Port()), manage
}
