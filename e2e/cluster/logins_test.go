package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"cubby/client"
	"cubby/e2e/features"
	"cubby/e2e/fixture"
	"cubby/e2e/fixture/suite"
)

// memberSite is a site with one session, which each login replaces. The lock of the site that serves it guards it.
type memberSite struct {
	session string
	logins  int
}

func (m *memberSite) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	switch cookie, _ := r.Cookie("session"); {
	case r.PostFormValue("password") == "a password":
		m.session, m.logins = rand.Text(), m.logins+1
		http.SetCookie(w, &http.Cookie{Name: "session", Value: m.session, HttpOnly: true})
		http.Redirect(w, r, "/account", http.StatusSeeOther)
	case r.URL.Path == "/login":
		_, _ = io.WriteString(w, `<title>Log in</title><style>input { display: block; height: 50px }</style><form method=post><input name=user><input name=password type=password><button>Log in</button></form>`)
	case cookie != nil && cookie.Value == m.session:
		_, _ = io.WriteString(w, `<title>Account</title><h1>Your account</h1><input aria-label=Note>`)
	default:
		http.Redirect(w, r, "/login", http.StatusFound)
	}
}

func TestAFleetSharesOneLogin(t *testing.T) {
	if why := fixture.WhyNoGVisor(); why != nil {
		suite.Skip(t, fmt.Sprint("a browser takes minutes in emulation, and ", why))
	}
	ctx, fleet := t.Context(), must(backends.NewFleet(programs, t.TempDir(), flagsFor("gvisor")...))(t)
	t.Cleanup(func() { check(t, fleet.Close()) })
	one, two := must(fleet.Add(ctx, "one", "browser"))(t), must(fleet.Add(ctx, "two", "browser"))(t)
	logOnFailure(t, one, two)
	var shop memberSite
	web := newSite(t, shop.serve)
	logins := func(expire bool) int {
		web.mu.Lock()
		defer web.mu.Unlock()
		if expire {
			shop.session = "ended"
		}
		return shop.logins
	}
	root := "http://" + web.address
	request := client.ProfileRequest{
		ProfileSettings: client.ProfileSettings{Reason: "a test", Network: web.network(), StartURL: root + "/account", Check: &client.Check{MaxAgeSeconds: new(0)}},
		Login:           &client.Login{URL: root + "/login", User: "ann", Password: "a password"},
	}
	must(one.Client.PutProfile(ctx, "shop", request))(t)
	onBoth := func() (made [2]client.Sandbox) {
		var creates sync.WaitGroup
		var failures [2]error
		for i, name := range []string{"one", "two"} {
			creates.Go(func() {
				made[i], failures[i] = two.Client.CreateSandbox(ctx, client.CreateRequest{Profile: "shop", Host: name})
			})
		}
		creates.Wait()
		check(t, failures[0])
		check(t, failures[1])
		return made
	}
	made := onBoth()
	wantEqual(t, "logins for a fork on each host", logins(false), 1)
	if *scope == features.ScopeFeatures {
		t.Log("the rest of this test is slow, so only make test-full runs it")
		return
	}

	x := box{made[0], t, two.Client}
	must(x.c.Type(ctx, x.ID, client.TypeRequest{Element: client.Element{Selector: "input"}, Text: "half a thought"}))(t)
	wantEqual(t, "CDP, through the other host", strings.Contains(exchange(t, x.CDPURL, `{"id": 1, "method": "Target.getTargets"}`, "targetInfos"), "Account"), true)
	address, token, _ := strings.Cut(x.LiveURL, "#")
	exchange(t, address+"/socket", token, `"title":"Account"`)
	x.hibernate()
	woken := must(one.Client.WakeOn(ctx, x.ID, "two"))(t)
	wantEqual(t, "woken elsewhere", fmt.Sprint(woken.Host, " ", woken.BootMode, " ", woken.Login), "two restore valid")
	wantContains(t, "its page", must(x.c.Accessibility(ctx, x.ID, client.ReadOptions{}))(t), "half a thought")

	logins(true)
	onBoth()
	wantEqual(t, "logins after the session has ended", logins(false), 2)
	must(one.Client.RevokeProfile(ctx, "shop"))(t)
	wantEqual(t, "sandboxes after a revoke", len(must(two.Client.ListSandboxes(ctx))(t)), 0)

	useAnExclusiveLoginByHand(t, one, two, request)

	request.Cookies = "sealed"
	must(one.Client.PutProfile(ctx, "sealed", request))(t)
	home := create(t, one, client.CreateRequest{Profile: "sealed", Host: "two"})
	wantEqual(t, "the host of a second fork", create(t, one, client.CreateRequest{Profile: "sealed"}).Host, home.Host)
	wantContains(t, "another host", errorOf(one.Client.CreateSandbox(ctx, client.CreateRequest{Profile: "sealed", Host: "one"})), "must run on host two")
	must(cubby(t, one, nil, "host", "drain", "two"))(t)
	home.await("running", "two")
	wantEqual(t, "after its jar has moved", must(one.Client.Navigate(ctx, home.ID, client.NavigateRequest{URL: root + "/account"}))(t).Title, "Account")
	wantEqual(t, "logins in all", logins(false), 4)
}

func useAnExclusiveLoginByHand(t *testing.T, one, two *fixture.Server, byHand client.ProfileRequest) {
	ctx := t.Context()
	// The person's link leads to the host that did not begin the login.
	byHand.Login, byHand.Exclusive = nil, true
	must(one.Client.PutProfile(ctx, "by-hand", byHand))(t)
	login := must(one.Client.BeginInteractiveLogin(ctx, "by-hand", client.InteractiveLoginRequest{}))(t)
	wantEqual(t, "a second, through the other host", must(two.Client.BeginInteractiveLogin(ctx, "by-hand", client.InteractiveLoginRequest{}))(t).ID, login.ID)
	logInByHand(t, must(two.Client.GetInteractiveLogin(ctx, login.ID, false))(t).LiveURL)
	wantEqual(t, "the login by hand", must(two.Client.AwaitInteractiveLogin(ctx, login.ID))(t).Status, "done")

	first := create(t, one, client.CreateRequest{Profile: "by-hand"})
	shortWait, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	wantEqual(t, "a second task of an exclusive profile", errorOf(two.Client.CreateSandbox(shortWait, client.CreateRequest{Profile: "by-hand"})), context.DeadlineExceeded)
	check(t, two.Client.DeleteSandbox(ctx, first.ID))
	next := create(t, two, client.CreateRequest{Profile: "by-hand"})
	wantEqual(t, "the next task", must(two.Client.Navigate(ctx, next.ID, client.NavigateRequest{URL: byHand.StartURL}))(t).Title, "Account")
	must(two.Client.DeleteProfile(ctx, "by-hand"))(t)
}

// logInByHand fills in the form of members, on a live link.
func logInByHand(t *testing.T, link string) {
	address, token, _ := strings.Cut(link, "#")
	socket := openSocket(t, address+"/socket", token)
	defer socket.CloseNow() //nolint:errcheck // the test is done with it
	say := func(messages ...string) {
		for _, message := range messages {
			check(t, socket.Write(t.Context(), websocket.MessageText, []byte(message)))
		}
	}
	say(`{"type": "take"}`)
	for titled, typed := false, false; ; {
		kind, message, err := socket.Read(t.Context())
		check(t, err)
		if strings.Contains(string(message), `"status":"done"`) {
			return
		}
		titled = titled || strings.Contains(string(message), `"title":"Log in"`)
		if kind == websocket.MessageBinary {
			say(`{"type": "seen"}`)
		} else if titled && !typed && !strings.Contains(string(message), `"loading"`) {
			typed = true
			const click = `{"type": "mouse", "x": 50, "y": 90, "button": "left", "clicks": 1, "action": `
			say(click+`"down"}`, click+`"up"}`, `{"type": "text", "text": "a password"}`, `{"type": "key", "action": "down", "key": "Enter", "key_code": 13}`)
		}
	}
}

func openSocket(t *testing.T, address, firstMessage string) *websocket.Conn {
	socket, _, err := websocket.Dial(t.Context(), address, nil) //nolint:bodyclose // Dial has closed it
	check(t, err)
	socket.SetReadLimit(-1)
	check(t, socket.Write(t.Context(), websocket.MessageText, []byte(firstMessage)))
	return socket
}

// exchange sends a message on a WebSocket, and returns the first answer that has a text.
func exchange(t *testing.T, address, message, awaited string) string {
	socket := openSocket(t, address, message)
	defer socket.CloseNow() //nolint:errcheck // the test is done with it
	for {
		_, answer, err := socket.Read(t.Context())
		check(t, err)
		if strings.Contains(string(answer), awaited) {
			return string(answer)
		}
	}
}
