package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"cubby/client"
	"cubby/e2e/fixture"
)

// person uses a login by hand through its live socket, with the keyboard alone.
type person struct {
	t      *testing.T
	socket *websocket.Conn
	// loaded is the address of the tab's page, or "" while that loads.
	loaded atomic.Value
}

func newPerson(t *testing.T, liveURL string) *person {
	address, token, _ := strings.Cut(liveURL, "#")
	socket, _, err := websocket.Dial(t.Context(), address+"/socket", nil)
	check(t, err)
	t.Cleanup(func() { _ = socket.CloseNow() }) // the login's end may have closed it
	socket.SetReadLimit(-1)
	check(t, socket.Write(t.Context(), websocket.MessageText, []byte(token)))
	p := &person{t: t, socket: socket}
	p.loaded.Store("")
	go p.watch()
	return p
}

func (p *person) watch() {
	for {
		_, text, err := p.socket.Read(p.t.Context())
		if err != nil {
			return
		}
		var state struct {
			Tabs []struct {
				URL     string
				Loading bool
			}
		}
		if json.Unmarshal(text, &state) != nil || len(state.Tabs) == 0 {
			continue // a picture
		}
		if tab := state.Tabs[len(state.Tabs)-1]; tab.Loading {
			p.loaded.Store("")
		} else {
			p.loaded.Store(tab.URL)
		}
	}
}

func (p *person) send(message map[string]any) {
	check(p.t, wsjson.Write(p.t.Context(), p.socket, message))
}

func (p *person) awaitPage(what string, matches func(address string) bool) {
	p.t.Helper()
	fixture.Eventually(p.t, what, func() bool {
		address := p.loaded.Load().(string)
		return strings.HasPrefix(address, "https://") && matches(address)
	})
	// A page takes no keys before it is drawn, and a person is never that quick.
	time.Sleep(2 * time.Second)
}

// visit loads an address whose fragment names the field to put the caret in.
func (p *person) visit(address string) {
	p.t.Helper()
	p.send(map[string]any{"type": "go", "text": address})
	p.awaitPage("the page is "+address, func(shown string) bool {
		return strings.HasPrefix(address, shown) && strings.Contains(shown, "/accounts/")
	})
}

// press types each text, and presses each key of keyCodes.
func (p *person) press(inputs ...string) {
	keyCodes := map[string]int{"Tab": 9, "Enter": 13, " ": 32}
	for _, input := range inputs {
		if keyCodes[input] == 0 {
			p.send(map[string]any{"type": "text", "text": input})
			continue
		}
		for _, action := range []string{"down", "up"} {
			p.send(map[string]any{"type": "key", "action": action, "key": input, "key_code": keyCodes[input]})
		}
	}
}

func TestAPasskeyRenewsALoginWithNobody(t *testing.T) {
	t.Parallel()
	a := startApplication(t, "allauth-passkey", "passkey")
	// The profile has no password, so only the passkey can log it in.
	shared.cubby(t, "profile", "set", a.name, "--reason", "a test").exits(t, 0)
	login := must(a.c.BeginInteractiveLogin(t.Context(), a.name, client.InteractiveLoginRequest{URL: a.FormURL + "#id_login", Passkey: true}))(t)
	ann := newPerson(t, login.LiveURL)
	ann.awaitPage("the form shows", func(address string) bool { return strings.Contains(address, "/login/") })
	ann.send(map[string]any{"type": "take"})
	ann.press(a.User, "Tab", a.Password, "Enter")
	ann.awaitPage("the password is taken", func(address string) bool { return !strings.Contains(address, "/login/") })
	// The application wants the password once more before it enrols anything.
	ann.visit(a.URL + "/accounts/reauthenticate/#id_password")
	ann.press(a.Password, "Enter")
	ann.awaitPage("the password is taken again", func(address string) bool { return !strings.Contains(address, "/reauthenticate/") })
	ann.visit(a.URL + "/accounts/2fa/webauthn/add/#id_passwordless")
	ann.press(" ", "Tab", "Enter")
	ann.awaitPage("the passkey is enrolled", func(address string) bool { return !strings.Contains(address, "/add/") })
	ann.send(map[string]any{"type": "finish"})
	ctx, cancel := withLongDeadline(t)
	defer cancel()
	ended := must(a.c.AwaitInteractiveLogin(ctx, login.ID))(t)
	wantEqual(t, "the login by hand", fmt.Sprint(ended.Status, ended.Message, a.get().Passkeys), "done[{passkey.example}]")
	wantEqual(t, "the start page, which is not that of the recovery codes", a.get().Learnt.StartURL, a.URL+"/")
	a.wantLoggedInTask("the first task")

	a.EndSessions(t)
	a.wantLoggedInTask("after the session's end")
	if leavesRestToFullRun(t) {
		return
	}

	// The application refuses a signature count that it has already seen.
	a.EndSessions(t)
	a.wantLoggedInTask("after a second session's end")
	a.wantLogins("with a password, both by hand", 2)
	const keyPrefix = "MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEH" // of every P-256 private key in PKCS #8 and base64
	shared.wantSecretNowhere(a.fork(), keyPrefix, "held-by-the-fork")

	shared.cubby(t, "profile", "forget-passkeys", a.name).exits(t, 0)
	a.EndSessions(t)
	a.run("whoami").exits(t, 125)
}
