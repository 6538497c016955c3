package e2e

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"cubby/client"
)

const bankPassword, bankCode = "pässword by hand", "492817"

// bank asks for a password, and then for a one-time code. Its page also keeps the password, as a careless site's would.
type bank struct {
	*site
	session atomic.Value
}

func newBank(name string) *bank {
	const style = `<meta charset=utf-8><style>body { margin: 0 } input, button { display: block; box-sizing: border-box; width: 300px; height: 50px }</style>`
	b := &bank{}
	b.expire()
	b.site = newSite(name, func(w http.ResponseWriter, r *http.Request) {
		has := func(name, value string) bool {
			cookie, err := r.Cookie(name)
			return err == nil && cookie.Value == value
		}
		grant := func(name, value, next string) {
			http.SetCookie(w, &http.Cookie{Name: name, Value: value, HttpOnly: true})
			http.Redirect(w, r, next, http.StatusSeeOther)
		}
		w.Header().Set("Content-Type", "text/html")
		switch session := b.session.Load().(string); {
		case r.PostFormValue("password") == bankPassword:
			grant("half", session, "/code")
		case r.PostFormValue("code") == bankCode && has("half", session):
			grant("session", session+"-whole", "/account")
		case r.URL.Path == "/login":
			_, _ = io.WriteString(w, style+`<body bgcolor=red><form method=post onsubmit="localStorage.kept = btoa(password.value); localStorage.plain = password.value; localStorage.theme = 'dark'">
				<input type=password name=password placeholder=Password><button>Next</button></form>`)
		case r.URL.Path == "/code" && has("half", session):
			_, _ = io.WriteString(w, style+`<body bgcolor=blue><form method=post><input name=code autocomplete=one-time-code placeholder="Code from your phone"><button>Verify</button></form>`)
		case has("session", session+"-whole"):
			_, _ = io.WriteString(w, `<h1>Your account</h1>`)
		default:
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	})
	return b
}

func (b *bank) expire() { b.session.Store(rand.Text()) }

func (b *bank) request() client.ProfileRequest {
	return client.ProfileRequest{ProfileSettings: client.ProfileSettings{
		Reason: "Reads the balance", StartURL: b.url + "/account", Check: &client.Check{MaxAgeSeconds: new(0)},
	}}
}

// newHookReceiver refuses its first message. It sends each later message on the channel, as variables for webhook.cjs.
func newHookReceiver(name string) (*site, <-chan []string) {
	received := make(chan []string, 16)
	var refused atomic.Bool
	return newSite(name, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a part fails its signature
		headers, _ := json.Marshal(map[string]string{
			"webhook-id": r.Header.Get("Webhook-Id"), "webhook-timestamp": r.Header.Get("Webhook-Timestamp"), "webhook-signature": r.Header.Get("Webhook-Signature"),
		})
		if refused.Swap(true) {
			received <- []string{"BODY=" + string(body), "HEADERS=" + string(headers)}
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}), received
}

func TestALoginByHand(t *testing.T) {
	t.Parallel()
	c, key := shared.tenant(t, "by-hand")
	site := newBank("bank.example")
	a := newProfile(t, c, "bank", site.request())
	receiver, received := newHookReceiver("hooks.example")
	secret := strings.TrimSpace(shared.cubbyAs(t, key, "webhook", "set", receiver.url+"/path-that-is-secret").exits(t, 0))
	wantHook := func(want string) {
		t.Helper()
		ctx, cancel := withLongDeadline(t)
		defer cancel()
		select {
		case <-ctx.Done():
			t.Fatalf("no webhook said %s: %+v", want, must(c.GetWebhook(t.Context()))(t))
		case message := <-received:
			verify := shared.node(t, checkoutPath(t, "e2e/testdata/console/webhook.cjs"))
			verify.Env = append(append(verify.Env, message...), "SECRET="+secret)
			wantEqual(t, "the webhook", verify.exits(t, 0), want+" bank "+shared.URL+"/console/profiles/bank\n")
		}
	}
	person := []string{"PASSWORD=" + bankPassword, "CODE=" + bankCode}

	login := shared.cubbyAs(t, key, "profile", "login", "bank", "--interactive")
	login.Stdout = nil
	printed := bufio.NewScanner(must(login.StdoutPipe())(t))
	check(t, login.Start())
	printed.Scan()
	wantEqual(t, "sandboxes that a list shows", len(must(c.ListSandboxes(t.Context()))(t)), 0)
	inChromium(t, "by_hand.cjs", key, append(person, "LOGIN_URL="+printed.Text())...)
	printed.Scan()
	wantEqual(t, "the command's last word", printed.Text(), "valid")
	login.exits(t, 0)

	b := a.fork()
	wantEqual(t, "the fork", b.Login+" "+b.evaluate(heading+`+ " " + Object.keys(localStorage)`), "valid Your account theme")
	shared.wantSecretNowhere(b, "word by hand", site.session.Load().(string))
	b.delete()

	site.expire()
	for range 2 {
		wantError(t, a.tryFork(), 409, client.CodeLoginRequired, "--interactive")
	}
	wantHook("profile.login_required")
	inChromium(t, "by_hand.cjs", key, person...)
	wantHook("profile.login_resolved")
	wantEqual(t, "after the second", a.fork().evaluate(heading), "Your account")
	wantEqual(t, "messages, with the one that was refused", len(receiver.requests()), 3)
	for _, hidden := range []string{secret, "path-that-is-secret", bankCode + `"`} {
		wantNoneHas(t, shared.recordsAndLog(t), hidden)
	}
}

func TestALoginByHandThatFails(t *testing.T) {
	t.Parallel()
	c, key := shared.tenant(t, "no-hand")
	a := newProfile(t, c, "bank", client.ProfileRequest{ProfileSettings: client.ProfileSettings{Reason: "a test"}})
	begin := func(request client.InteractiveLoginRequest) client.InteractiveLogin {
		return must(c.BeginInteractiveLogin(t.Context(), a.name, request))(t)
	}
	wantEnd := func(login client.InteractiveLogin, words string) {
		t.Helper()
		ended := must(c.AwaitInteractiveLogin(t.Context(), login.ID))(t)
		wantContains(t, "its end", ended.Status+" "+ended.Message, "failed", words)
	}
	wantError(t, errorOf(c.BeginInteractiveLogin(t.Context(), a.name, client.InteractiveLoginRequest{})), 400, client.CodeInvalidRequest, "--start-url")
	a.put(newBank("other-bank.example").request())

	first := begin(client.InteractiveLoginRequest{})
	wantEqual(t, "a second at once", begin(client.InteractiveLoginRequest{}).ID, first.ID)
	check(t, c.CancelInteractiveLogin(t.Context(), first.ID))
	wantEnd(first, "cancelled")
	expired := shared.cubbyAs(t, key, "profile", "login", a.name, "-i", "--timeout", "1s")
	expired.exits(t, 1)
	wantContains(t, "the command", expired.stderr.String(), "before the link expired")
	revoked := begin(client.InteractiveLoginRequest{})
	must(c.RevokeProfile(t.Context(), a.name))(t)
	wantEnd(revoked, "revoked")
	wantEqual(t, "generations", len(a.get().Generations), 0)

	// The server's own port is one that no tenant may have it call.
	must(c.PutWebhook(t.Context(), client.WebhookRequest{URL: shared.URL + "/healthz"}))(t)
	tried := shared.cubbyAs(t, key, "webhook", "test")
	tried.exits(t, 1)
	wantContains(t, "the webhook", tried.stderr.String(), "own port")
}
