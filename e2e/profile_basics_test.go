package e2e

import (
	"fmt"
	"strings"
	"testing"

	"cubby/client"
	"cubby/examples/demoshop"
)

// Each test here shows that one kind of profile works, with a single login, so that make test has time for them all.
// The other files of profiles test the same features in depth.

func TestAFormLoginWithTOTP(t *testing.T) {
	t.Parallel()
	site := newApp("totp.example")
	request := client.ProfileRequest{
		ProfileSettings: client.ProfileSettings{Reason: "a test", Check: &client.Check{Selector: "h1"}},
		Login:           &client.Login{URL: site.url, User: "ada", Password: appPassword, TOTPSeed: appSeed},
	}
	b := newProfile(t, shared.Client, "totp", request).fork()
	wantEqual(t, "the page, whose token is in its storage", b.evaluate(awaitHeading), "Welcome")
	wantEqual(t, "codes that the site took", len(site.codes), 1)
}

func TestScriptsLogInAndOut(t *testing.T) {
	t.Parallel()
	at := newTestShop("two-scripts")
	c, _ := shared.tenant(t, "two-scripts")
	putSecret(t, c, "SHOP_PASSWORD", demoshop.Password, at.url)
	must(c.PutSecret(t.Context(), "SHOP_PASSWORD", client.SecretRequest{Value: demoshop.Password, Login: new(true)}))(t)
	env := map[string]string{"SHOP_URL": at.url, "SHOP_USER": demoshop.User}
	request := at.request()
	request.Login = &client.Login{Secrets: []string{"SHOP_PASSWORD"}, Script: client.Script{
		Cmd: "python3 login.py", Files: map[string]string{"login.py": readFile(t, "../examples/login.py")}, Env: env,
	}}
	request.Logout = &client.Logout{Script: client.Script{
		Cmd: "node out.cjs", Files: map[string]string{"out.cjs": logoutInResidentBrowser}, Env: env,
	}}
	a := newProfile(t, c, at.name, request)
	b := a.fork()
	wantEqual(t, "the open page", b.evaluate(heading), "Your orders")
	wantEqual(t, "the script's files and variables", b.sh("ls; printenv SHOP_PASSWORD SHOP_USER; true"), "")

	revoked := must(c.RevokeProfile(t.Context(), a.name))(t)
	wantEqual(t, "the profile", revoked.Status+revoked.LogoutError, "revoked")
	wantEqual(t, "it has logged out", anyHas(at.requests(), " /logout "), true)
	wantError(t, errorOf(c.GetSandbox(t.Context(), b.ID)), 404, client.CodeNotFound, "was revoked")
}

func TestASealedLoginThroughAProxy(t *testing.T) {
	t.Parallel()
	at := newTestShop("sealed-proxied")
	at.SetRotation(true)
	proxy, tunnels := newProxy(t, "sealed-proxied.example")
	request := at.request()
	request.Cookies = "sealed"
	request.Proxy = &client.Proxy{Server: proxy, Username: "me", Password: proxyPassword}
	b := newProfile(t, shared.Client, at.name, request).fork()
	b.wantOrders(at)
	wantContains(t, "a page that repeats the cookie", b.evaluate("document.body.textContent", at.url+"/parrot"), demoshop.SessionCookie+"=*****")
	wantEqual(t, "logins", at.Logins(), 1)

	before := tunnels.Load()
	wantEqual(t, "the site", b.statusFrom(at.url+"/login"), "200")
	wantEqual(t, "the login and the fork went through the proxy", before > 0 && tunnels.Load() > before, true)
	shared.wantSecretNowhere(b, at.session(), "held-by-a-proxied-fork")
}

func TestAnExclusiveLoginGoesFromTaskToTask(t *testing.T) {
	t.Parallel()
	at := newTestShop("in-turn")
	at.SetRotation(true)
	request := at.request()
	request.Exclusive = true
	a := newProfile(t, shared.Client, at.name, request)
	first := a.fork()
	wantError(t, errorOf(first.c.Fork(t.Context(), first.ID, client.ForkRequest{})), 409, client.CodeProfileBusy)
	first.wantOrders(at)
	first.delete()
	a.fork().wantOrders(at)
	wantEqual(t, "logins", at.Logins(), 1)
}

func TestAnImportedLoginIsRolledBackAndReset(t *testing.T) {
	t.Parallel()
	at := newTestShop("two-imports")
	request := at.request()
	request.Login = nil
	a := newProfile(t, shared.Client, at.name, request)
	tokens := []string{at.logInByHand(t), at.logInByHand(t)}
	for _, token := range tokens {
		must(a.c.ImportProfileCookies(t.Context(), a.name, strings.NewReader("shop_session="+token), ""))(t)
	}
	wantContains(t, "exported", a.export(), tokens[1])
	must(a.c.RollbackProfile(t.Context(), a.name, client.RollbackRequest{}))(t)
	a.fork().wantOrders(at)
	wantEqual(t, "a fork has the first token", at.session(), tokens[0])
	reset := must(a.c.ResetProfile(t.Context(), a.name))(t)
	wantEqual(t, "reset", fmt.Sprint(reset.Status, reset.Generation, reset.Generations), "new0 []")
}
