package profile

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "cubby/e2e/fixture/seeded"
	"cubby/internal/core"
)

func TestNoCallersCanLockAnAccount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var p core.Profile
		at, attempts := time.Unix(1e9, 0), 0
		var last time.Time
		for range 50 {
			at = at.Add(time.Duration(rapid.IntRange(0, 600).Draw(t, "seconds")) * time.Second)
			why := rapid.SampledFrom([]urge{byItself, byItself, onRequest}).Draw(t, "why")
			if err := mayLogIn(p, "wrong", why, at); err != nil {
				if core.CodeOf(err) != core.CodeLoginRequired || (why == onRequest && attempts < 3) {
					t.Fatalf("after %d attempts: %v", attempts, err)
				}
				continue
			}
			if why == byItself && attempts > 0 && at.Sub(last) < time.Minute {
				t.Fatalf("it tried again after %v", at.Sub(last))
			}
			attempt := tally{before: p, digest: "wrong"}
			attempt.begin(&p)
			attempt.fail(&p, at, false)
			attempts, last = attempts+1, at
		}
		if attempts > 3 || mayLogIn(p, "corrected", byItself, at) != nil || mayLogIn(p, "wrong", forced, at) != nil {
			t.Fatalf("%d attempts, and then %+v", attempts, p)
		}
	})
}

func TestAStopOfTheServerIsNoFailedLogin(t *testing.T) {
	at := time.Unix(1e9, 0)
	var killed, stopped core.Profile
	tally{before: killed, digest: "right"}.begin(&killed)
	if err := mayLogIn(killed, "right", byItself, at); err != nil || killed.FailedLogins != 1 {
		t.Errorf("after a crash with the password on its way: %d attempts, and %v", killed.FailedLogins, err)
	}
	for range 10 {
		attempt := tally{before: stopped, digest: "right"}
		attempt.begin(&stopped)
		attempt.withdraw(&stopped)
	}
	if stopped.FailedLogins != 0 || stopped.Failure != "" || !stopped.RetryAt.IsZero() {
		t.Errorf("after stops: %+v", stopped)
	}
}
