package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"cubby/client"
)

func TestALoginWaitsForItsCode(t *testing.T) {
	t.Parallel()
	c, _ := shared.tenant(t, "coded")
	site := newBank("coded-bank.example")
	hooks := make(chan string, 16)
	receiver := newSite("coded-hooks.example", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a part would lack the words that are wanted
		hooks <- string(body)
	})
	must(c.PutWebhook(t.Context(), client.WebhookRequest{URL: receiver.url}))(t)
	request := site.request()
	request.Login = &client.Login{URL: site.url + "/login", User: "ann", Password: bankPassword}
	a := newProfile(t, c, "bank", request)
	wantError(t, errorOf(c.GiveCode(t.Context(), a.name, bankCode)), 409, client.CodeConflict, "waiting for a code")

	outcome := make(chan error, 1)
	go func() { outcome <- a.logIn() }()
	select {
	case err := <-outcome:
		t.Fatalf("the login did not wait: %v", err)
	case hook := <-hooks:
		wantContains(t, "the webhook", hook, `"profile.code_required"`, `"profile":"bank"`, "expires_at")
	}
	wantEqual(t, "the page that asks", a.get().CodeRequest.URL, site.url+"/code")
	must(c.GiveCode(t.Context(), a.name, " "+bankCode[:3]+"\u00a0"+bankCode[3:]+"\r\n"))(t)
	check(t, <-outcome)
	wantEqual(t, "a fork", a.fork().evaluate(heading), "Your account")
	wantEqual(t, "it still asks", a.get().CodeRequest != nil, false)
	wantEqual(t, "the code in the log", strings.Contains(shared.Log(), bankCode), false)
}
