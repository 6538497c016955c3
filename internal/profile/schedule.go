package profile

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/network/gateway/jar"
	"cubby/internal/storage/store"
)

const (
	scheduleInterval = time.Second
	// retryDelay follows a refresh that has failed, or that found an exclusive profile in use.
	retryDelay = time.Minute
	// A refresh comes a fifth of a cookie's life before its end, within these bounds.
	minLead, maxLead = 10 * time.Second, time.Hour
	// unusedLives is how many of a cookie's lives a profile that nobody uses is kept ahead of its expiry.
	unusedLives = 20
)

// RunSchedule refreshes profiles when they are due, until ctx ends. The times are stored, so a restart misses none.
func (m *Manager) RunSchedule(ctx context.Context) {
	var refreshes sync.WaitGroup
	defer refreshes.Wait()
	// It leaves errands for the tasks that are waiting.
	slots := make(chan struct{}, cap(m.errands)/2)
	for {
		release, err := take(ctx, slots)
		if err != nil {
			return
		}
		p, err := m.nextDue(ctx)
		if err == nil && len(m.deskOf(p.ID).working) == 0 {
			refreshes.Go(func() {
				defer release()
				m.report(ctx, m.work(ctx, p.Binding(), time.Now(), (*job).refresh))
			})
			continue
		}
		if release(); err != nil {
			m.report(ctx, err)
			select {
			case <-ctx.Done():
				return
			case <-time.After(scheduleInterval):
			}
		}
	}
}

// nextDue puts the profile off before it returns it, so that one that fails in any way cannot hold up the rest.
func (m *Manager) nextDue(ctx context.Context) (core.Profile, error) {
	if m.Fleet.Draining() {
		return core.Profile{}, store.ErrNotFound
	}
	id, err := m.Store.DueProfile(ctx, now())
	if err != nil {
		return core.Profile{}, err
	}
	var due bool
	p, err := m.Store.ChangeProfile(ctx, id, store.ProfileChange{Amend: func(p *core.Profile) {
		if due = !p.RefreshAt.IsZero() && !p.RefreshAt.After(now()); due {
			p.RefreshAt = now().Add(retryAfter(*p))
		}
	}})
	if err == nil && !due {
		err = store.ErrNotFound // another host has come first
	}
	return p, err
}

// report logs what no profile's record shows.
func (m *Manager) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrNotFound) && core.CodeOf(err) == core.CodeInternal {
		m.Logger.Error("a profile's job failed", "error", err)
	}
}

func retryAfter(p core.Profile) time.Duration {
	return min(retryDelay, cmp.Or(p.Refresh, retryDelay))
}

func (j *job) refresh() error {
	if j.profile.Revoked {
		_, err := j.revoke()
		return err
	}
	at, expiring, err := j.nextRefresh()
	if err != nil {
		return err
	}
	if at.IsZero() || at.After(now()) {
		return j.reschedule(time.Time{})
	}
	// Even a login waits for the task that is running: some sites end a session when the next begins.
	if j.profile.Exclusive {
		select {
		case j.turn <- struct{}{}:
			defer func() { <-j.turn }()
		default:
			return nil
		}
	}
	if err = j.refreshNow(expiring); err != nil && j.ctx.Err() == nil {
		notBefore := now().Add(retryAfter(j.profile))
		if j.profile.RetryAt.After(notBefore) {
			notBefore = j.profile.RetryAt
		}
		return cmp.Or(j.reschedule(notBefore), err)
	}
	return err
}

// refreshNow is given the cookies that are about to expire, if those are why.
func (j *job) refreshNow(expiring []webstate.Cookie) error {
	if !j.profile.CanLogIn() {
		err := j.rebuild()
		if isRefusal(err) {
			return j.condemn(err)
		}
		if err != nil {
			return j.fail("could not be refreshed", err)
		}
		// The visit may have lengthened the session. If not, there is no use in another.
		state, err := j.wholeStateOf(j.ctx, j.current)
		unmoved := slices.DeleteFunc(expiring, func(old webstate.Cookie) bool {
			return slices.ContainsFunc(state.Cookies, func(c webstate.Cookie) bool { return c.Key() == old.Key() && c.Expires > old.Expires+1 })
		})
		j.current.IgnoredExpiries = withNames(j.current.IgnoredExpiries, unmoved)
		return cmp.Or(err, j.Store.SetIgnoredExpiries(j.ctx, j.current.ID, j.current.IgnoredExpiries), j.reschedule(time.Time{}))
	}
	sealed, err := j.currentJar()
	if err != nil {
		return err
	}
	// Most cookies that expire soon are no part of the login, and leaving them out shows that.
	// Not where a copy of the jar would part ways with the forks' one.
	if len(expiring) > 0 && !j.profile.KeepMachine && !sealed.Rotates && hasCheck(j.profile, j.current) && !needsLogin(j.profile, j.current) {
		if err := j.rebuild(expiring...); !isRefusal(err) {
			return j.fail("could not be refreshed", err)
		}
	}
	return j.logIn(byItself)
}

func (j *job) reschedule(notBefore time.Time) error {
	at, _, err := j.nextRefresh()
	if err != nil {
		return err
	}
	if !at.IsZero() && at.Before(notBefore) {
		at = notBefore
	}
	return j.change(store.ProfileChange{Amend: func(p *core.Profile) {
		if !p.Revoked {
			p.RefreshAt = at
		}
	}})
}

func (j *job) nextRefresh() (at time.Time, expiring []webstate.Cookie, err error) {
	if j.current.ID == "" || (j.current.LoggedOut && !j.profile.CanLogIn()) || (j.profile.FailedLogins > len(waits) && j.profile.CanLogIn()) {
		return at, nil, nil
	}
	state, err := j.wholeStateOf(j.ctx, j.current)
	at, expiring = nextRefresh(j.profile, j.current, state.Cookies)
	return at, expiring, err
}

// nextRefresh returns when a generation is next to be refreshed, or zero, and the cookies whose expiry is the cause.
func nextRefresh(p core.Profile, login core.Login, cookies []webstate.Cookie) (at time.Time, expiring []webstate.Cookie) {
	if p.Refresh > 0 {
		at = login.RefreshedAt.Add(p.Refresh)
	}
	cookies = loginCookies(cookies, planOf(p, login).checkURL, login.IgnoredExpiries)
	if len(cookies) == 0 {
		return at, nil
	}
	first := slices.MinFunc(cookies, func(a, b webstate.Cookie) int { return cmp.Compare(a.Expires, b.Expires) })
	expiry := time.Unix(int64(first.Expires), 0).UTC()
	life := max(expiry.Sub(login.CreatedAt), minLead)
	ahead := login.CreatedAt.Add(max(life-min(max(life/5, minLead), maxLead), minLead/2))
	lastWanted := slices.MaxFunc([]time.Time{p.LastUsedAt, p.CreatedAt}, time.Time.Compare)
	if (!at.IsZero() && at.Before(ahead)) || ahead.Sub(lastWanted)/unusedLives > life {
		return at, nil
	}
	return ahead, slices.DeleteFunc(cookies, func(c webstate.Cookie) bool { return c.Expires > first.Expires+minLead.Seconds() })
}

// loginCookies returns those with an expiry that may hold the login: of the ones that the check sends, the HttpOnly ones if there are any.
func loginCookies(cookies []webstate.Cookie, checkURL string, spare []string) []webstate.Cookie {
	u, err := url.Parse(checkURL)
	if err != nil || checkURL == "" {
		return nil
	}
	sent := slices.DeleteFunc(slices.Clone(cookies), func(c webstate.Cookie) bool { return !jar.Matches(c, u) || slices.Contains(spare, c.Name) })
	hidden := slices.ContainsFunc(sent, func(c webstate.Cookie) bool { return c.HTTPOnly })
	return slices.DeleteFunc(sent, func(c webstate.Cookie) bool { return c.Expires == webstate.Session || c.HTTPOnly != hidden })
}
