package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

func tokenIn(address string) string {
	_, token, _ := strings.Cut(address, "token=")
	return token
}

func TestCDPFromOutside(t *testing.T) {
	c, _ := shared.tenant(t, "remote")
	b := create(t, c, client.CreateRequest{Network: allowing()})
	b.hibernate()
	first, second := dialCDP(t, b.CDPURL), dialCDP(t, b.CDPURL)
	wantEqual(t, "after connecting", b.get().Status, "running")

	large := strings.Repeat("é0123456789", 300_000)
	wantEqual(t, "a large message each way", first.evaluate(`note = "kept"; "`+large+`"`), large)
	b.snapshot("")
	wantEqual(t, "after a snapshot", first.evaluate("note"), "kept")

	check(t, second.try("Browser.close", nil, new(any)))
	wantEqual(t, "its reason", second.awaitClose(), "")
	wantEqual(t, "after the other has closed the browser", first.evaluate("note"), "kept")

	other := create(t, c, onBase)
	wantError(t, errorOf(tryCDP(t, other.CDPURL)), 409, client.CodeConflict, "no resident browser")
	wantError(t, errorOf(tryCDP(t, strings.Replace(b.CDPURL, b.ID, other.ID, 1))), 401, client.CodeUnauthorized)
	wantEqual(t, "the token as a key", shared.send(t, tokenIn(b.CDPURL), http.MethodGet, "/v1/sandboxes/"+b.ID, "").status, 401)
	wantEqual(t, "the token to launch with", shared.send(t, "", http.MethodGet, "/v1/cdp?token="+tokenIn(b.CDPURL), "").status, 401)

	renewed := must(c.RevokeTokens(t.Context(), b.ID))(t)
	wantContains(t, "the reason", first.awaitClose(), "revoked")
	wantError(t, errorOf(tryCDP(t, b.CDPURL)), 401, client.CodeUnauthorized, "revoked")

	brief, _ := shared.tenant(t, "remote")
	briefURL := must(brief.GetSandbox(t.Context(), b.ID))(t).CDPURL
	last, ofBriefKey := dialCDP(t, renewed.CDPURL), dialCDP(t, briefURL)
	check(t, shared.Client.DeleteKey(t.Context(), must(brief.Me(t.Context()))(t).ID))
	wantContains(t, "the reason", ofBriefKey.awaitClose(), "revoked")
	wantError(t, errorOf(tryCDP(t, briefURL)), 401, client.CodeUnauthorized)

	wantEqual(t, "another key's connection", last.evaluate(`"open"`), "open")
	b.delete()
	wantContains(t, "the reason", last.awaitClose(), "deleted")
	wantError(t, errorOf(tryCDP(t, renewed.CDPURL)), 404, client.CodeNotFound, "deleted")
	for _, address := range []string{b.CDPURL, renewed.CDPURL} {
		_, signature, _ := strings.Cut(tokenIn(address), ".")
		wantNoneHas(t, shared.recordsAndLog(t), signature)
	}
}

func TestOnlyAClientsCDPMessagesCountAsActivity(t *testing.T) {
	t.Parallel()
	const ttl = 5
	b := create(t, shared.Client, client.CreateRequest{Network: allowing()})
	page := dialCDP(t, b.CDPURL)
	// The browser's own messages go on after the client's have stopped.
	page.evaluate(`setInterval(() => console.log("tick"), 100); ""`)
	check(t, page.try("Runtime.enable", nil, new(any)))
	must(b.c.ChangeLifecycle(t.Context(), b.ID, client.LifecycleChange{TTLSeconds: new(ttl)}))(t)
	for start := time.Now(); time.Since(start) < (ttl+3)*time.Second; time.Sleep(100 * time.Millisecond) {
		check(t, page.try("Cubby.getSandbox", nil, new(any)))
	}
	wantContains(t, "the reason", page.awaitClose(), "unused")
}

func TestOneLineURL(t *testing.T) {
	t.Parallel()
	c, key := shared.tenant(t, "one-line")
	launch := "ws" + strings.TrimPrefix(shared.URL, "http") + "/v1/cdp?token=" + url.QueryEscape(key)
	wantError(t, shared.send(t, key, http.MethodGet, "/v1/cdp", "").asError(), 400, client.CodeInvalidRequest, "WebSocket")
	wantError(t, errorOf(tryCDP(t, launch+"x")), 401, client.CodeUnauthorized)
	wantError(t, errorOf(tryCDP(t, launch+"&profile=missing")), 404, client.CodeProfileNotFound)
	wantError(t, errorOf(tryCDP(t, launch+"&profil=typo")), 400, client.CodeInvalidRequest, "profil")
	wantError(t, errorOf(tryCDP(t, launch+"&template=base")), 409, client.CodeConflict, "no resident browser")
	wantEqual(t, "sandboxes left by refusals", len(must(c.ListSandboxes(t.Context()))(t)), 0)

	for query, allowed := range map[string]string{"&allow=a.example,b.example&allow=c.example": "a.example b.example c.example", "&allow=": ""} {
		page := dialCDP(t, launch+query)
		made := must(c.GetSandbox(t.Context(), page.header.Get("Cubby-Sandbox")))(t)
		wantEqual(t, "it has an allow list", made.Network.Allow != nil, true)
		wantEqual(t, "what it may reach", strings.Join(made.Network.Allow, " "), allowed)
		check(t, page.socket.CloseNow())
		fixture.Eventually(t, "it is destroyed", func() bool { return len(must(c.ListSandboxes(t.Context()))(t)) == 0 })
	}
	wantNoneHas(t, shared.recordsAndLog(t), key)
}
