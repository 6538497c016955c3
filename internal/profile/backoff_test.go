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
			trigger := rapid.SampledFrom([]loginTrigger{automaticLogin, automaticLogin, requestedLogin}).Draw(t, "trigger")
			if err := checkBackOff(p, "wrong", trigger, at); err != nil {
				if core.CodeOf(err) != core.CodeLoginRequired || (trigger == requestedLogin && attempts < 3) {
					t.Fatalf("after %d attempts: %v", attempts, err)
				}
				continue
			}
			if trigger == automaticLogin && attempts > 0 && at.Sub(last) < time.Minute {
				t.Fatalf("it tried again after %v", at.Sub(last))
			}
			attempt := failureCounter{before: p, digest: "wrong"}
			attempt.begin(&p)
			attempt.fail(&p, at, false)
			attempts, last = attempts+1, at
		}
		if attempts > 3 || checkBackOff(p, "corrected", automaticLogin, at) != nil || checkBackOff(p, "wrong", forcedLogin, at) != nil {
			t.Fatalf("%d attempts, and then %+v", attempts, p)
		}
	})
}

func TestAStopOfTheServerIsNoFailedLogin(t *testing.T) {
	at := time.Unix(1e9, 0)
	var killed, stopped core.Profile
	failureCounter{before: killed, digest: "right"}.begin(&killed)
	if err := checkBackOff(killed, "right", automaticLogin, at); err != nil || killed.FailedLogins != 1 {
		t.Errorf("after a crash with the password on its way: %d attempts, and %v", killed.FailedLogins, err)
	}
	for range 10 {
		attempt := failureCounter{before: stopped, digest: "right"}
		attempt.begin(&stopped)
		attempt.undo(&stopped)
	}
	if stopped.FailedLogins != 0 || stopped.Failure != "" || !stopped.RetryAt.IsZero() {
		t.Errorf("after stops: %+v", stopped)
	}
}
