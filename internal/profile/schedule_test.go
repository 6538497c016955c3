package profile_test

import (
	"testing"
	"time"

	"cubby/internal/profile"
)

const (
	refreshInterval = 20 * time.Second
	// refreshTime is enough for the schedule to find a profile that is due, and for the login.
	refreshTime = loginTime + 2*time.Second
)

func refreshed(request *profile.Request) { request.Refresh = refreshInterval }

// expectRefreshAt sleeps past a time, and ends the test unless the site gets a password then, and none earlier.
func (r *rig) expectRefreshAt(at time.Time, passwordsSent int) {
	r.T.Helper()
	r.Sleep(time.Until(at) - time.Second)
	r.expectPasswordsSent(passwordsSent - 1)
	r.Sleep(time.Second + refreshTime)
	r.expectPasswordsSent(passwordsSent)
}

func TestARefreshComesOnTimeEvenAcrossARestart(t *testing.T) {
	run(t, refreshed, func(r *rig) {
		began := time.Now()
		r.Check(r.logIn())
		r.expectRefreshAt(began.Add(refreshInterval), 2)
		r.Restart()
		r.expectRefreshAt(r.view().Current().RefreshedAt.Add(refreshInterval), 3)
		expectEqual(r, "the current generation", r.view().Current().Number, 3)
	})
}

func TestRefreshesThatAStoppedServerHasMissedBecomeOne(t *testing.T) {
	run(t, refreshed, func(r *rig) {
		r.Check(r.logIn())
		r.Kill()
		r.Sleep(10 * refreshInterval)
		r.Start()
		r.Sleep(refreshInterval / 2)
		r.expectPasswordsSent(2)
	})
}

func TestARefreshComesBeforeTheLoginsCookieExpires(t *testing.T) {
	run(t, func(request *profile.Request) { request.Refresh = time.Hour }, func(r *rig) {
		const life, lead = 40 * time.Second, 10 * time.Second
		r.site.with(func(s *siteState) { s.cookieLife = life })
		began := time.Now()
		r.Check(r.logIn())
		r.expectRefreshAt(began.Add(life-lead), 2)
	})
}

func TestAFailedRefreshKeepsTheLoginAndBacksOff(t *testing.T) {
	run(t, refreshed, func(r *rig) {
		began := time.Now()
		r.Check(r.logIn())
		r.site.setPassword("changed")
		r.expectRefreshAt(began.Add(refreshInterval), 2)
		r.remove(r.fork().ID)
		r.site.setPassword(rightPassword)
		r.expectRefreshAt(began.Add(refreshInterval+loginTime+time.Minute), 3)
	})
}
