package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"cubby/client"
	"cubby/examples/demoshop"
)

func TestSealedCookiesSurviveRotationAndReachNoGuest(t *testing.T) {
	t.Parallel()
	at := newTestShop("sealed")
	at.SetRotation(true)
	request := at.request()
	request.Cookies, request.Logout = "sealed", &client.Logout{URL: at.url + "/reviews", Selector: "#sign-out"}
	a := newProfile(t, shared.Client, at.name, request)
	forks := a.forkAtOnce(4)

	const loads = `Promise.all(Array.from({ length: 10 }, async () => (await fetch("/orders")).url)).then((urls) => [...new Set(urls)].join())`
	var tasks sync.WaitGroup
	for _, b := range forks {
		check(t, b.write("/dev/shm/cdp.py", readFile(t, "testdata", "cdp.py")))
		tasks.Go(func() {
			result, err := b.c.Exec(t.Context(), b.ID, client.ExecRequest{Cmd: "python3 -S /dev/shm/cdp.py", Stdin: loads})
			wantEqual(t, "where a fork's loads ended", fmt.Sprint(result.Stdout, err), at.url+"/orders\n<nil>")
		})
	}
	tasks.Wait()
	b := forks[0]
	wantContains(t, "a launched browser", b.task("python3", readFile(t, "../examples/orders.py"), at.url).Stdout, "Your orders")
	wantContains(t, "a page that repeats the cookie", b.evaluate("document.body.textContent", at.url+"/parrot"), demoshop.SessionCookie+"=*****")
	session := at.session()
	wantEqual(t, "logins", at.Logins(), 1)
	wantEqual(t, "exported", strings.Contains(a.export()+string(must(b.c.ExportCookies(t.Context(), b.ID))(t)), demoshop.SessionCookie), false)
	shared.wantSecretNowhere(b, session, "held-by-a-sealed-fork")
	// Nor the token that its snapshot was built with.
	first := sessionPattern.FindStringSubmatch(strings.Join(at.requests(), "\n"))[1]
	shared.wantSecretNowhere(forks[1], first, "held-by-a-sealed-fork")

	at.ExpireSessions()
	wantEqual(t, "a new fork", a.fork().Login, "renewed")
	b.wantOrders(at)
	wantEqual(t, "logins, with one for the running forks too", at.Logins(), 2)

	taken := b.snapshot("of-a-sealed-fork")
	forks[1].hibernate()
	wantEqual(t, "the logout's error", must(b.c.RevokeProfile(t.Context(), a.name))(t).LogoutError, "")
	wantEqual(t, "it has logged out", anyHas(at.requests(), " /logout "), true)
	for _, b := range forks {
		wantError(t, errorOf(b.c.GetSandbox(t.Context(), b.ID)), 404, client.CodeNotFound, "was revoked")
	}
	wantError(t, errorOf(b.c.GetSnapshot(t.Context(), taken.ID)), 404, client.CodeSnapshotNotFound)
	for _, id := range []string{taken.ID, b.FromSnapshot} {
		wantEqual(t, "what is left of a snapshot", len(filesWith(t, shared.DataDir()+"/snapshots/"+id, "")), 0)
	}
	wantError(t, a.tryFork(), 409, client.CodeLoginRequired, "revoked")
	check(t, a.logIn())
	a.fork().wantOrders(at)
}

func TestAnExclusiveProfileSavesItsRotatedToken(t *testing.T) {
	t.Parallel()
	at := newTestShop("exclusive")
	at.SetRotation(true)
	request := at.request()
	request.Exclusive = true
	a := newProfile(t, shared.Client, at.name, request)

	first := a.fork()
	wantEqual(t, "its open page", first.evaluate(heading), "Your orders")
	wantError(t, errorOf(first.c.Fork(t.Context(), first.ID, client.ForkRequest{})), 409, client.CodeProfileBusy)
	shortWait, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	wantEqual(t, "a second task meanwhile", errorOf(a.c.CreateSandbox(shortWait, client.CreateRequest{Profile: a.name})), context.DeadlineExceeded)
	wantEqual(t, "its sandboxes", len(sandboxesOf(t, a.name)), 1)

	// The token is rotated in browsers that are gone by the task's end, and then in the resident one.
	wantContains(t, "Playwright", first.task("python3", readFile(t, "../examples/orders.py"), at.url).Stdout, "Your orders")
	first.delete()
	second := a.fork()
	wantEqual(t, "Puppeteer", second.task("node", `(async () => {
		const browser = await require("puppeteer").launch();
		const page = await browser.newPage();
		await page.goto(process.env.SHOP_URL + "/orders");
		console.log(await page.$eval("h1", (found) => found.textContent));
		await browser.close();
	})()`, at.url).Stdout, "Your orders\n")
	second.wantOrders(at)
	second.evaluate(`localStorage.poison = document.cookie = "poison=1"`)
	second.sh("touch poison")
	second.hibernate()

	third := a.fork()
	third.wantOrders(at)
	wantEqual(t, "what the last task left", third.sh("ls")+third.evaluate(`[localStorage.poison, document.cookie].join()`), ",")
	wantEqual(t, "in the profile", strings.Contains(a.export(), "poison"), false)
	third.delete()
	second.wantOrders(at)
	second.delete()
	wantEqual(t, "a check, twice", must(a.c.CheckProfile(t.Context(), a.name))(t).Login+must(a.c.CheckProfile(t.Context(), a.name))(t).Login, "validvalid")
	wantEqual(t, "logins", at.Logins(), 1)
}
