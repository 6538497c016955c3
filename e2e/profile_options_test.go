package e2e

import (
	"fmt"
	"strings"
	"testing"

	"cubby/client"
	"cubby/examples/demoshop"
)

const logoutInResidentBrowser = `(async () => {
	const browser = await require("playwright").chromium.connectOverCDP(process.env.CUBBY_CDP_URL);
	const page = await browser.contexts()[0].newPage();
	await page.goto(process.env.SHOP_URL + "/orders");
	await page.click("form[action='/logout'] button");
	await page.waitForURL("**/login");
	await browser.close();
})()`

func TestALogoutScript(t *testing.T) {
	t.Parallel()
	launched := strings.NewReplacer("connectOverCDP(process.env.CUBBY_CDP_URL)", "launch()", ".contexts()[0]", "").Replace(logoutInResidentBrowser)
	at := newTestShop("leaving")
	request := at.request()
	a := newProfile(t, shared.Client, at.name, request)
	for _, way := range []struct{ name, cookies, script, failure, status string }{
		{"in the resident browser", "guest", logoutInResidentBrowser, "", "303"},
		{"in its own browser, with sealed cookies", "sealed", launched, "", "303"},
		{"one that fails", "guest", `console.error("no such button"); process.exit(7)`, "the script ended with exit code 7: no such button", "200"},
	} {
		request.Cookies = way.cookies
		request.Logout = &client.Logout{Script: client.Script{Cmd: "node out.cjs", Files: map[string]string{"out.cjs": way.script}, Env: map[string]string{"SHOP_URL": at.url}}}
		a.put(request)
		check(t, a.logIn())
		thief := create(t, shared.Client, client.CreateRequest{Template: "base", Network: allowing(at.url)})
		visit := fmt.Sprintf("curl -so /dev/null -w '%%{http_code}' -b %s=%s %s/orders", demoshop.SessionCookie, at.session(), at.url)
		wantEqual(t, way.name+": the session before", thief.sh(visit), "200")
		revoked := must(a.c.RevokeProfile(t.Context(), a.name))(t)
		wantEqual(t, way.name+": the profile", revoked.Status+" "+revoked.LogoutError, "revoked "+way.failure)
		wantEqual(t, way.name+": the session after", thief.sh(visit), way.status)
	}
}

func TestAProfilesProxy(t *testing.T) {
	t.Parallel()
	at := newTestShop("proxied")
	proxy, tunnels := newProxy(t, "proxied.example")
	request := at.request()
	request.Proxy = &client.Proxy{Server: "http://127.0.0.1:1"}
	a := newProfile(t, shared.Client, at.name, request)
	wantError(t, a.logIn(), 502, client.CodeSiteUnavailable)
	wantEqual(t, "requests that went round a proxy that is down", len(at.requests()), 0)

	request.Proxy = &client.Proxy{Server: proxy, Username: "me", Password: proxyPassword}
	a.put(request)
	wantEqual(t, "what is shown", a.get().Proxy, proxy)
	check(t, a.logIn())
	wantEqual(t, "the login went through it", tunnels.Load() > 0, true)
	b := a.fork()
	b.wantOrders(at)
	tunnelled := func() bool {
		before := tunnels.Load()
		wantEqual(t, "the site", b.statusFrom(at.url+"/login"), "200")
		return tunnels.Load() > before
	}
	wantEqual(t, "a fork goes through it", tunnelled(), true)
	b.hibernate()
	wantEqual(t, "and after a wake", tunnelled(), true)
	request.Proxy = nil
	a.put(request)
	wantEqual(t, "once the profile has none", tunnelled(), false)
	wantNoneHas(t, shared.recordsAndLog(t), proxyPassword)
}

func TestKeepingTheMachineOfAScript(t *testing.T) {
	t.Parallel()
	at := newTestShop("kept-script")
	c, _ := shared.tenant(t, at.name)
	putSecret(t, c, "SHOP_PASSWORD", demoshop.Password, at.url)
	must(c.PutSecret(t.Context(), "SHOP_PASSWORD", client.SecretRequest{Value: demoshop.Password, Login: new(true)}))(t)
	request := at.request()
	request.KeepMachine = true
	request.Login = &client.Login{Secrets: []string{"SHOP_PASSWORD"}, Script: client.Script{
		Cmd: "python3 login.py && echo device-key > left", Files: map[string]string{"login.py": readFile(t, "../examples/login.py")},
		Env: map[string]string{"SHOP_URL": at.url, "SHOP_USER": demoshop.User},
	}}
	a := newProfile(t, c, at.name, request)
	b := a.fork()
	wantEqual(t, "the script's files, and no variable of its own", b.sh("cat left; printenv SHOP_PASSWORD; true"), "device-key")
	b.wantOrders(at)
	wantContains(t, "a browser that a task launches", b.task("python3", readFile(t, "../examples/orders.py"), at.url).Stdout, "Your orders")

	b.hibernate()
	at.ExpireSessions()
	b.wantOrders(at)
	wantEqual(t, "a fork of the next generation", a.fork().sh("cat left"), "device-key")
	wantEqual(t, "logins", at.Logins(), 2)
	wantNoneHas(t, shared.recordsAndLog(t), demoshop.Password)
}
