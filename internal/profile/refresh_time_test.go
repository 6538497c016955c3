package profile

import (
	"fmt"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
)

func TestNextRefresh(t *testing.T) {
	const day = 24 * time.Hour
	start := time.Unix(2e9, 0).UTC()
	cookie := func(name, domain string, httpOnly bool, life time.Duration) webstate.Cookie {
		return webstate.Cookie{Name: name, Domain: domain, Path: "/", HTTPOnly: httpOnly, Expires: float64(start.Add(life).Unix())}
	}
	session, lasting := webstate.Cookie{Name: "s", Domain: "a.example", Path: "/", HTTPOnly: true, Expires: webstate.Session}, cookie("id", "a.example", true, day)
	for name, test := range map[string]struct {
		cookies         []webstate.Cookie
		refresh, unused time.Duration
		want            string
	}{
		"a session cookie alone":     {cookies: []webstate.Cookie{session, cookie("tracker", "a.example", false, time.Minute)}, want: "never []"},
		"an hour ahead, at most":     {cookies: []webstate.Cookie{lasting}, want: "23h0m0s [id]"},
		"a fifth ahead":              {cookies: []webstate.Cookie{lasting, cookie("short", "a.example", true, time.Hour)}, want: "48m0s [short]"},
		"no HttpOnly cookie":         {cookies: []webstate.Cookie{cookie("token", "a.example", false, time.Hour)}, want: "48m0s [token]"},
		"another site's":             {cookies: []webstate.Cookie{lasting, cookie("ad", "b.example", true, time.Hour)}, want: "23h0m0s [id]"},
		"one known not to matter":    {cookies: []webstate.Cookie{lasting, cookie("ignored", "a.example", true, time.Hour)}, want: "23h0m0s [id]"},
		"the schedule comes first":   {cookies: []webstate.Cookie{lasting}, refresh: time.Hour, want: "1h0m0s []"},
		"the expiry comes first":     {cookies: []webstate.Cookie{lasting}, refresh: 2 * day, want: "23h0m0s [id]"},
		"nobody uses it":             {cookies: []webstate.Cookie{lasting}, unused: 30 * day, want: "never []"},
		"but it has a schedule":      {cookies: []webstate.Cookie{lasting}, unused: 30 * day, refresh: 2 * day, want: "48h0m0s []"},
		"expired already, not a run": {cookies: []webstate.Cookie{cookie("gone", "a.example", true, -time.Hour)}, want: "5s [gone]"},
	} {
		p := core.Profile{ProfileSettings: core.ProfileSettings{StartURL: "https://a.example/", Refresh: test.refresh}, LastUsedAt: start.Add(-test.unused)}
		at, expiring := nextRefresh(p, core.Login{CreatedAt: start, RefreshedAt: start, IgnoredExpiries: []string{"ignored"}}, test.cookies)
		when := "never"
		if !at.IsZero() {
			when = at.Sub(start).String()
		}
		if got := fmt.Sprint(when, " ", appendNames(nil, expiring)); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
