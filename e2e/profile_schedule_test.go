package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cubby/client"
	"cubby/e2e/fixture"
)

func TestAProfileIsRefreshedOnItsSchedule(t *testing.T) {
	t.Parallel()
	at := newTestShop("scheduled")
	request := at.request()
	a := newProfile(t, shared.Client, at.name, request)
	check(t, a.logIn())

	request.RefreshSeconds = 5
	a.put(request)
	fixture.Eventually(t, "it has been refreshed", func() bool { return a.get().Generation > 1 })
	wantEqual(t, "the refresh has logged in", at.Logins() > 1, true)
}

// This test is not parallel, so that a login takes only a small part of its cookies' lifetimes.
func TestAProfileIsRefreshedAheadOfItsCookiesExpiry(t *testing.T) {
	var logins atomic.Int64
	site := newSite("expiring.example", func(w http.ResponseWriter, r *http.Request) {
		_, err := r.Cookie("session")
		switch {
		case r.URL.Path == "/enter":
			// The first login has a cookie that ends sooner, and does not matter. The second one lasts.
			session := &http.Cookie{Name: "session", Value: strconv.FormatInt(logins.Add(1), 10), HttpOnly: true, MaxAge: 1e6}
			if session.Value == "1" {
				session.MaxAge = 80
				http.SetCookie(w, &http.Cookie{Name: "balancer", Value: "b", HttpOnly: true, MaxAge: 40})
			}
			http.SetCookie(w, session)
		case err != nil:
			w.WriteHeader(http.StatusUnauthorized)
		}
		blank(w, r)
	})
	a := newProfile(t, shared.Client, "expiring", client.ProfileRequest{
		ProfileSettings: client.ProfileSettings{Reason: "a test", StartURL: site.url},
		Login:           &client.Login{Script: client.Script{Cmd: "python3 -S cdp.py " + site.url + "/enter", Files: map[string]string{"cdp.py": readFile(t, "testdata", "cdp.py")}}},
	})
	check(t, a.logIn())
	expiry := time.Unix(int64(stateIn(t, a.export()).Cookies[0].Expires), 0)
	wantEqual(t, "it is due ahead of the expiry", a.get().RefreshAt.Before(expiry), true)
	fixture.Eventually(t, "it has logged in again", func() bool { return time.Until(a.get().RefreshAt) > time.Hour })
	var sources []string
	for _, generation := range a.get().Generations {
		sources = append(sources, generation.Source)
	}
	wantEqual(t, "generations and logins", fmt.Sprint(sources, logins.Load()), "[rebuild login] 2")
}

func TestProfilesOutliveTheServer(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir(), "--allow-private", "127.0.0.1/32", "--trust-ca", shop.CAPath())
	at, stalled := newTestShop("restarted"), newSite("stalled.example", blank)
	at.SetRotation(true)
	request := at.request()
	request.Cookies = "sealed"
	a := newProfile(t, s.Client, at.name, request)
	b := a.fork()
	b.wantOrders(at)

	// The server is killed in the middle of another profile's login.
	slow := newProfile(t, s.Client, "slow", client.ProfileRequest{
		ProfileSettings: client.ProfileSettings{Reason: "a test"}, Login: &client.Login{Script: client.Script{Cmd: "curl " + stalled.url + "; sleep 1000"}},
	})
	ended := make(chan error, 1)
	go func() { ended <- slow.logIn() }()
	fixture.Eventually(t, "the login has begun", func() bool { return len(stalled.requests()) > 0 })
	s.Stop(syscall.SIGKILL)
	wantEqual(t, "the login failed", <-ended != nil, true)
	check(t, s.Start())
	machines := must(filepath.Glob(s.MachineDir("*")))(t)
	wantEqual(t, "machines, without the login's", fmt.Sprint(machines), fmt.Sprint([]string{s.MachineDir(b.ID)}))
	cut := slow.get()
	wantEqual(t, "that login, which is counted and causes no wait", fmt.Sprint(cut.Status, cut.FailedLogins, cut.Cause, cut.RetryAt.IsZero()), "new1interruptedtrue")
	b.wantOrders(at)
	wantEqual(t, "logins, with the rotated token kept", at.Logins(), 1)

	// What falls due while it is down is done when it is back.
	request.RefreshSeconds = int(time.Since(a.get().Generations[0].CreatedAt).Seconds()) + 10
	a.put(request)
	s.Stop(syscall.SIGTERM)
	check(t, s.Start())
	fixture.Eventually(t, "it has been refreshed", func() bool { return a.get().Generation > 1 })
	request.RefreshSeconds = 0
	a.put(request)
	b.wantOrders(at)
	wantEqual(t, "the refresh has logged in", at.Logins() > 1, true)
}
