//go:build unix

package browser

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	cdpinput "github.com/chromedp/cdproto/input"
	cdptarget "github.com/chromedp/cdproto/target"

	"cubby/internal/browser/cdpcall"
	"cubby/internal/guest/proto/devtools"
)

const (
	enrolScript = `async () => {
		const made = await navigator.credentials.create({ publicKey: {
			challenge: new Uint8Array(16), rp: { name: "Notes" }, user: { id: new Uint8Array([1]), name: "ann", displayName: "Ann" },
			pubKeyCredParams: [{ type: "public-key", alg: -7 }],
				authenticatorSelection: { residentKey: "required", userVerification: "required" },
		} });
		return btoa(String.fromCharCode(...new Uint8Array(made.rawId)));
	}`
	// assertScript posts the id of the passkey that signed.
	assertScript = `<form id=k method=post action="/key"><input type=hidden name=authenticatorData></form><script>
		const useKey = async (action = "/key") => {
			const got = await navigator.credentials.get({ publicKey: { challenge: new Uint8Array(16), userVerification: "required" } });
			k.authenticatorData.value = btoa(String.fromCharCode(...new Uint8Array(got.rawId)));
			k.action = action;
			k.submit();
		}</script>`
)

func eventually(t *testing.T, what string, isSo func() bool) {
	t.Helper()
	for start := time.Now(); !isSo(); time.Sleep(pollInterval) {
		if time.Since(start) > time.Minute {
			t.Fatal("it never happened that " + what)
		}
	}
}

// enrolByHand types a password and enrols a passkey under an Onlooker, and closes the tab.
func enrolByHand(t *testing.T, b *Browser, address string) Passkey {
	ctx := t.Context()
	onlooker, err := b.LookOn(ctx, address+"?token=x", nil, true)
	must(t, err)
	var tab devtools.Page
	eventually(t, "the tab showed the form", func() bool {
		onlooker.mu.Lock()
		tabs := slices.Collect(maps.Values(onlooker.pages))
		onlooker.mu.Unlock()
		return slices.ContainsFunc(tabs, func(each devtools.Page) bool {
			tab = each
			return each.Call(ctx, `() => document.forms[0].pw.focus()`, nil, nil) == nil
		})
	})
	// A viewer that comes and goes makes Chromium drop the authenticator.
	authenticatorOfTab := func() authenticator {
		onlooker.mu.Lock()
		defer onlooker.mu.Unlock()
		return onlooker.authenticators[tab.ID]
	}
	viewer, err := b.root.AttachPage(ctx, tab.TargetID)
	must(t, err)
	detach := cdptarget.DetachFromTargetParams{SessionID: cdptarget.SessionID(viewer.ID)}
	must(t, cdpcall.Run(ctx, b.root, cdptarget.DetachFromTarget, detach))
	eventually(t, "the tab had an authenticator again", func() bool { return authenticatorOfTab().exists(ctx) })
	must(t, cdpcall.Run(ctx, tab, cdpinput.InsertText, cdpinput.InsertTextParams{Text: testPassword}))
	if resting := onlooker.Resting(ctx); resting != nil {
		t.Errorf("it rests at %q, which asks for a password", resting)
	}
	var id string
	must(t, tab.Call(ctx, enrolScript, nil, &id))
	eventually(t, "the passkey was noted", func() bool { return len(onlooker.Passkeys()) > 0 && len(onlooker.Passwords()) > 0 })
	tab.Close()
	// The Onlooker must not give the later tabs a second authenticator.
	b.root.Listen(func(devtools.Message) {})
	must(t, cdpcall.Run(ctx, b.root, cdptarget.SetAutoAttach, cdptarget.SetAutoAttachParams{Flatten: new(true)}))
	if !slices.Equal(onlooker.PasswordURLs(), []string{address}) || !slices.Equal(onlooker.Passwords(), []string{testPassword}) {
		t.Errorf("the passwords %q were typed at %q", onlooker.Passwords(), onlooker.PasswordURLs())
	}
	// The server stores it as JSON.
	text, err := json.Marshal(onlooker.Passkeys())
	must(t, err)
	var keys []Passkey
	must(t, json.Unmarshal(text, &keys))
	if len(keys) != 1 || keys[0].ID != id || keys[0].RPID != "www.app.localhost" {
		t.Fatalf("it has %d passkeys, and the first is for %q", len(keys), keys[0].RPID)
	}
	return keys[0]
}

func testPasskeys(t *testing.T, b *Browser) {
	// WebAuthn needs a secure context, which a name under localhost is.
	site := serveSite(t, "localhost", pages{
		"/": loginForm + `<button onclick="useKey()">Sign in with a passkey</button>` + assertScript,
		"/in": `<h1>Two-factor authentication</h1>` + post("/code", codeInput) +
			`<button onclick="useKey()">Use security key</button>` + assertScript,
		"/key":     "-> /home",
		"/revoked": loginForm + `<button onclick="useKey('/revoked')">Sign in with a passkey</button>` + assertScript,
	})
	key := enrolByHand(t, b, site.origins.Replace("{app}/"))
	signed := "authenticatorData=" + key.ID
	for _, c := range []struct {
		path, password, outcome string
		received                []string
	}{
		{"/", "", "", []string{"/key " + signed}},
		{"/", testPassword, "", []string{gotLogin, "/key " + signed}},
		{"/revoked", "", "refused passkey", []string{"/revoked " + signed}},
	} {
		before := len(site.posts())
		page := openTestPage(t, b)
		read, err := page.AddPasskeys(t.Context(), []Passkey{key})
		must(t, err)
		must(t, page.Load(t.Context(), site.origins.Replace("{app}"+c.path)))
		form := testForm()
		form.Password, form.Passkey, form.timeouts = c.password, true, longPatience
		form.Code = func(context.Context, CodeRequest) (string, error) { return "", context.Canceled }
		err = page.LogIn(t.Context(), form)
		if got := site.posts()[before:]; outcomeOf(err) != c.outcome || !slices.Equal(got, c.received) {
			t.Errorf("%s: the outcome is %v, and the site received %q", c.path, err, got)
		}
		used, err := read(t.Context())
		must(t, err)
		if used[0].SignCount <= key.SignCount {
			t.Errorf("the count went from %d to %d", key.SignCount, used[0].SignCount)
		}
		key = used[0]
	}
}

func TestAGuestCannotGrowThePasskeys(t *testing.T) {
	known := Passkey{ID: "known", PrivateKey: "k", RPID: "a.test", SignCount: 5}
	o := &Onlooker{withAuthenticator: true, passkeys: []Passkey{known}}
	o.recordPasskey("", Passkey{ID: "known", PrivateKey: "other", RPID: "b.test", SignCount: 1})
	o.recordPasskey("", Passkey{ID: "large", PrivateKey: strings.Repeat("k", maxPasskeyBytes), RPID: "a.test"})
	if got := o.Passkeys(); !slices.Equal(got, []Passkey{known}) {
		t.Errorf("it has %d passkeys, or the known one has changed", len(got))
	}
	for i := range 2 * maxPasskeys {
		o.recordPasskey("", Passkey{ID: strings.Repeat("i", i+1), PrivateKey: "k", RPID: "a.test"})
	}
	if got := len(o.Passkeys()); got != maxPasskeys {
		t.Errorf("it has %d passkeys", got)
	}
}
