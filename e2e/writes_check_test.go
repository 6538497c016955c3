package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"cubby/client"
)

// newShopThatPosts is a shop whose orders page, like many single-page applications, loads its data with a POST.
func newShopThatPosts(name string) *testShop {
	const page = `<title>Orders</title><script>fetch("/data", {method: "POST"}).then(async (reply) => {
		if (reply.ok) document.body.innerHTML = await reply.text();
		else location = "/login";
	})</script><body>`
	at := &testShop{Storefront: shop.NewStorefront(), name: name}
	at.site = newSite(name+".example", func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/orders":
			_, _ = io.WriteString(w, page) // the browser may have gone
			return
		case "/data":
			r.Method, r.URL.Path = http.MethodGet, "/orders"
		}
		at.ServeHTTP(w, r)
	})
	return at
}

func TestACheckThatNeedsAWriteWorksWithNoRule(t *testing.T) {
	t.Parallel()
	ctx, at := t.Context(), newShopThatPosts("posting")
	request := at.request()
	request.Writes = &client.Writes{Default: client.AskWrites}
	a := newProfile(t, shared.Client, at.name, request)
	b := a.fork()
	wantEqual(t, "a fork's login", b.Login, "valid")
	wantEqual(t, "logins", at.Logins(), 1)
	wantEqual(t, "questions to a person", len(must(a.c.ListSandboxApprovals(ctx, b.ID))(t)), 0)
	first := must(a.c.ListWrites(ctx, b.ID, 0))(t)[0]
	wantEqual(t, "the check's request is on record as refused", first.DuringCheck && !first.Allowed && strings.HasSuffix(first.URL, "/data"), true)

	at.ExpireSessions()
	outcome := must(a.c.CheckLogin(ctx, b.ID))(t)
	wantEqual(t, "after the session has ended", outcome, client.LoginCheck{LoggedOut: true, Login: "renewed"})
	wantEqual(t, "logins after that", at.Logins(), 2)

	malformed := &client.Writes{Default: client.AllowWrites, Allow: []client.WriteRule{{URL: "https://shop*"}}}
	wantError(t, errorOf(a.c.UpdateProfile(ctx, a.name, client.ProfilePatch{Writes: malformed})), 400, client.CodeInvalidRequest, "writes.allow[0]")
	a.put(at.request())
	wantEqual(t, "the default after a malformed rule, and a PUT with no rules", a.get().Writes.Default, client.AskWrites)
	must(a.c.UpdateProfile(ctx, a.name, client.ProfilePatch{Writes: &client.Writes{Allow: []client.WriteRule{{URL: at.url + "/data"}}}}))(t)
	must(a.c.Navigate(ctx, b.ID, client.NavigateRequest{URL: at.url + "/orders"}))(t)
	wantEqual(t, "the running fork's page, with a rule", b.evaluate(heading), "Your orders")
}
