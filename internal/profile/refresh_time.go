package profile

import (
	"cmp"
	"net/url"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/gateway/jar"
)

const (
	// A refresh comes a fifth of a cookie's life before the cookie expires, but within these bounds.
	minLead = 10 * time.Second
	maxLead = time.Hour
	// maxUnusedLives is for how many lives of a cookie an unused profile is refreshed ahead of that cookie's expiry.
	maxUnusedLives = 20
)

// nextRefresh returns when a generation is next to be refreshed, or zero for never.
// If the expiry of some cookies is the cause, it also returns those cookies.
func nextRefresh(p core.Profile, login core.Login, cookies []webstate.Cookie) (time.Time, []webstate.Cookie) {
	var scheduled time.Time
	if p.Refresh > 0 {
		scheduled = login.RefreshedAt.Add(p.Refresh)
	}
	cookies = expiringLoginCookies(cookies, planOf(p, login).checkURL, login.IgnoredExpiries)
	if len(cookies) == 0 {
		return scheduled, nil
	}
	first := slices.MinFunc(cookies, func(a, b webstate.Cookie) int { return cmp.Compare(a.Expires, b.Expires) })
	expiry := time.Unix(int64(first.Expires), 0).UTC()
	life := max(expiry.Sub(login.CreatedAt), minLead)
	lead := min(max(life/5, minLead), maxLead)
	// The lower bound keeps a cookie that has expired already from causing a run of refreshes.
	beforeExpiry := login.CreatedAt.Add(max(life-lead, minLead/2))

	scheduleComesFirst := !scheduled.IsZero() && scheduled.Before(beforeExpiry)
	isUnused := beforeExpiry.Sub(later(p.LastUsedAt, p.CreatedAt))/maxUnusedLives > life
	if scheduleComesFirst || isUnused {
		return scheduled, nil
	}
	expiresWithFirst := func(c webstate.Cookie) bool { return c.Expires <= first.Expires+minLead.Seconds() }
	return beforeExpiry, filter(cookies, expiresWithFirst)
}

// expiringLoginCookies returns the cookies that have an expiry and may hold the login.
// Those are among the cookies that the check sends: the HttpOnly ones, if there are any.
func expiringLoginCookies(cookies []webstate.Cookie, checkURL string, ignored []string) []webstate.Cookie {
	u, err := url.Parse(checkURL)
	if err != nil || checkURL == "" {
		return nil
	}
	sent := filter(cookies, func(c webstate.Cookie) bool {
		return jar.Matches(c, u) && !slices.Contains(ignored, c.Name)
	})
	if httpOnly := filter(sent, func(c webstate.Cookie) bool { return c.HTTPOnly }); len(httpOnly) > 0 {
		sent = httpOnly
	}
	return filter(sent, func(c webstate.Cookie) bool { return c.Expires != webstate.Session })
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
