package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cubby/client"
	"cubby/examples/demoshop"
	"cubby/internal/guest/proto/webstate"
)

// logInByHand returns a session's token, as a person would copy it from their own browser.
func (b *testShop) logInByHand(t *testing.T) string {
	t.Helper()
	box := create(t, shared.Client, onBase)
	defer box.delete()
	box.sh(fmt.Sprintf(`curl -sSL -b shop_csrf=x -c jar -d 'csrf=x&email=%s&password=%s' %s/login`, demoshop.User, demoshop.Password, b.url))
	return b.session()
}

func TestCookiesForOneTask(t *testing.T) {
	t.Parallel()
	at, below := newTestShop("onetask"), newSite("below.onetask.example", blank)
	b := create(t, shared.Client, client.CreateRequest{BrowserSettings: client.BrowserSettings{Timezone: "Asia/Tokyo", Locale: "de_DE", Viewport: &client.Viewport{Width: 900, Height: 600}}})
	file := "\xff\xfe" + inUTF16(strings.ReplaceAll(`[
		{"Name": "shop_session", "Value": "`+at.logInByHand(t)+`", "Domain": "OneTask.example", "HostOnly": true, "HttpOnly": true, "Secure": true, "SameSite": "LAX"},
		{"name": "wide", "value": "", "domain": ".onetask.example", "expirationDate": 4102444800000, "sameSite": "unspecified"},
		{"name": "__Host-part", "value": "p", "domain": "onetask.example", "secure": true, "sameSite": "None", "partitionKey": {"topLevelSite": "https://top.example", "hasCrossSiteAncestor": true}},
		{"name": "__Host-wrong", "value": "value-of-a-bad-one", "domain": ".onetask.example", "secure": true},
		{"name": "old", "value": "value-of-an-old-one", "domain": "onetask.example", "expires": "2001-01-01T00:00:00Z"}
	]`, "\n", "\r\n"))
	loaded := must(b.c.ImportCookies(t.Context(), b.ID, strings.NewReader(file), ""))(t)
	wantEqual(t, "loaded and skipped", fmt.Sprint(loaded.Loaded, len(loaded.Skipped), strings.Contains(fmt.Sprint(loaded), "value-of")), "3 2 false")
	wantContains(t, "skipped", fmt.Sprint(loaded.Skipped), "__Host-wrong", "old")
	b.wantOrders(at)
	const settings = `[Intl.DateTimeFormat().resolvedOptions().timeZone, navigator.language, (1234.5).toLocaleString(), innerWidth].join(" ")`
	wantEqual(t, "its settings", b.evaluate(`localStorage.here = "kept", `+settings, below.url), "Asia/Tokyo de-DE 1.234,5 900")
	wantEqual(t, "what a subdomain is sent", below.requests()[0], "HTTP/2.0 / wide=")
	if leavesRestToFullRun(t) {
		return
	}

	fork := b.fork(client.ForkRequest{})
	wantEqual(t, "in a fork's own browser", fork.task("node", `(async () => {
		const browser = await require("playwright").chromium.launch();
		const context = await browser.newContext();
		const answer = await context.request.get(process.env.SHOP_URL + "/orders");
		console.log(answer.url().endsWith("/orders"), await (await context.newPage()).evaluate(() => `+settings+`));
		await browser.close();
	})()`, at.url).Stdout, "true Asia/Tokyo de-DE 1.234,5 1280\n")

	b.evaluate("1", at.url+"/reviews")
	state := stateIn(t, string(must(b.c.ExportCookies(t.Context(), b.ID))(t)))
	part := state.Cookies[slices.IndexFunc(state.Cookies, func(c webstate.Cookie) bool { return c.Name == "__Host-part" })].Key()
	wantEqual(t, "a partitioned cookie", part, webstate.Key{Name: "__Host-part", Domain: "onetask.example", Path: "/", Partition: "https://top.example", CrossSiteAncestor: true})
	wantEqual(t, "the storage of a page that it has left", fmt.Sprint(state.Origin(below.url).LocalStorage), "[{here kept}]")

	dir := writeFiles(t, map[string]string{"header.txt": "Cookie: shop_session=" + at.session() + "\r\n"})
	wantContains(t, "cubby run", shared.cubby(t, "run", "--cookies", dir+"/header.txt", "--cookies-url", at.url, "--env", "SHOP_URL="+at.url,
		must(filepath.Abs("../examples/orders.py"))(t)).exits(t, 0), "Your orders")
	wantError(t, errorOf(b.c.ImportCookies(t.Context(), newBase(t).ID, strings.NewReader(file), "")), 409, client.CodeConflict, "no resident browser")
}

func TestImportsRollBackAndReset(t *testing.T) {
	t.Parallel()
	at := newTestShop("imported")
	request := at.request()
	request.Login = nil
	a := newProfile(t, shared.Client, at.name, request)
	load := func(file string) error {
		return errorOf(a.c.ImportProfileCookies(t.Context(), a.name, strings.NewReader(file), ""))
	}
	wantError(t, a.tryFork(), 409, client.CodeLoginRequired, "cubby profile import")

	var tokens []string
	for range 4 {
		tokens = append(tokens, at.logInByHand(t))
		check(t, load("shop_session="+tokens[len(tokens)-1]))
	}
	wantError(t, load("shop_session=of-no-session"), 409, client.CodeLoginRequired, "login page")
	wantError(t, load("<html>"), 400, client.CodeInvalidRequest)
	kept := a.get()
	wantEqual(t, "after failed imports", fmt.Sprint(kept.Status, kept.Generation, len(kept.Generations), kept.Generations[0].Number), "ready4 3 2")
	wantContains(t, "exported", a.export(), tokens[3])
	wantEqual(t, "rolled back", must(a.c.RollbackProfile(t.Context(), a.name, client.RollbackRequest{}))(t).Generation, 3)
	wantError(t, errorOf(a.c.RollbackProfile(t.Context(), a.name, client.RollbackRequest{Generation: 1})), 404, client.CodeNotFound)

	// New settings are built in without a login, and so is a snapshot that has been damaged.
	request.Timezone = "Europe/Berlin"
	a.put(request)
	damage(t, shared.topLayerPath(a.fork().FromSnapshot))
	b := a.fork()
	// The pool may have made a machine before the damage.
	if b.BootMode == "pool" {
		b = a.fork()
	}
	wantEqual(t, "rebuilt", b.evaluate(heading+`+ " " + Intl.DateTimeFormat().resolvedOptions().timeZone`), "Your orders Europe/Berlin")
	wantEqual(t, "its token, and the generation", fmt.Sprint(at.session() == tokens[2], a.get().Generation), "true 6")

	// A snapshot of a fork is no way around the profile.
	taken := b.snapshot("of-an-imported-login")
	plain := create(t, shared.Client, client.CreateRequest{})
	wantError(t, errorOf(b.c.Reset(t.Context(), plain.ID, client.ResetRequest{Snapshot: taken.ID})), 409, client.CodeConflict, "holds the login")
	at.ExpireSessions()
	wantError(t, errorOf(b.c.CreateSandbox(t.Context(), client.CreateRequest{FromSnapshot: taken.ID})), 409, client.CodeLoginRequired, "is logged out")
	wantEqual(t, "its screenshot", shared.send(t, shared.Key, http.MethodGet, a.get().Screenshot, "").header.Get("Content-Type"), "image/png")
	wantContains(t, "persisted", shared.send(t, shared.Key, http.MethodGet, "/v1/persisted", "").body, "cubby profile reset "+a.name)

	reset := must(a.c.ResetProfile(t.Context(), a.name))(t)
	wantEqual(t, "reset", fmt.Sprint(reset.Status, reset.Generation, reset.Generations), "new0 []")
}

// Chromium keeps at most 180 cookies of a site, and drops others without a word.
func TestAnImportNamesWhatTheBrowserDrops(t *testing.T) {
	t.Parallel()
	const crowd = 200
	at := newTestShop("crowded")
	request := at.request()
	request.Login, request.Network.AllowAlso = nil, []string{"crowd.example"}
	a, b := newProfile(t, shared.Client, at.name, request), create(t, shared.Client, client.CreateRequest{})
	var file strings.Builder
	fmt.Fprintf(&file, "crowded.example\tFALSE\t/\tTRUE\t0\tshop_session\t%s\n", at.logInByHand(t))
	for i := range crowd {
		fmt.Fprintf(&file, "crowd.example\tFALSE\t/\tTRUE\t0\tc%d\tv\n", i)
	}
	accountFor := func(loaded client.CookieImport, exported string) {
		t.Helper()
		names := map[string]bool{}
		for _, cookie := range stateIn(t, exported).Cookies {
			if cookie.Domain == "crowd.example" {
				names[cookie.Name] = true
			}
		}
		wantEqual(t, "loaded", loaded.Loaded, len(names)+1)
		if len(names) == crowd {
			t.Fatal("this Chromium keeps them all, so the test needs more")
		}
		for _, cookie := range loaded.Skipped {
			names[cookie.Name] = true
		}
		wantEqual(t, "those that are held or named", len(names), crowd)
	}
	inSandbox := must(b.c.ImportCookies(t.Context(), b.ID, strings.NewReader(file.String()), ""))(t)
	accountFor(inSandbox, string(must(b.c.ExportCookies(t.Context(), b.ID))(t)))
	inProfile := must(a.c.ImportProfileCookies(t.Context(), a.name, strings.NewReader(file.String()), ""))(t)
	accountFor(inProfile, a.export())
}
