package profile_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/profile"
)

// These are parts of the messages of a refused password, of the back-off, and of the lock-out.
const (
	refusedText = "the site refused"
	waitsText   = "waits until"
	stoppedText = "has stopped after 3 failed logins"
)

func TestFailedLoginsBackOffAndStopEvenAcrossRestarts(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.site.setPassword("changed")
		for i, wait := range []time.Duration{time.Minute, 15 * time.Minute} {
			r.expectRequired(r.forkError(), refusedText)
			r.Stop()
			r.Sleep(wait - time.Second)
			r.Start()
			r.expectRequired(r.forkError(), waitsText)
			r.expectPasswordsSent(i + 1)
			r.Sleep(time.Second)
		}
		r.expectRequired(r.forkError(), refusedText)
		r.Stop()
		r.Sleep(24 * time.Hour)
		r.Start()
		r.expectRequired(r.forkError(), stoppedText)
		r.expectPasswordsSent(3)
	})
}

func TestOnlyForceOrANewPasswordEndsALockOut(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.site.setPassword("changed")
		for range 3 {
			r.expectRequired(r.logIn(), refusedText) // the owner's logins do not wait
		}
		r.expectRequired(r.logIn(), stoppedText)
		_, err := r.manager.Reset(r.T.Context(), tenant, profileName)
		r.Check(err)
		r.expectRequired(r.logIn(), stoppedText)
		r.expectPasswordsSent(3)
		r.expectRequired(r.forceLogIn(), refusedText)
		r.expectPasswordsSent(4)
		expectEqual(r, "the alert", r.needsPerson.Load(), true)

		_, err = r.manager.Patch(r.T.Context(), tenant, profileName, func(request *profile.Request) error {
			form := *request.Recipe.Form
			form.Password.Value = "changed"
			request.Recipe.Form = &form
			return nil
		})
		r.Check(err)
		r.fork()
		expectEqual(r, "the count of failed logins", r.view().FailedLogins, 0)
		expectEqual(r, "the alert", r.needsPerson.Load(), false)
	})
}

func TestAFailedLoginKeepsAScreenshotAndShowsNoPassword(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.site.setPassword("changed")
		err := r.logIn()
		r.expectRequired(err, refusedText)
		shown := err.Error() + r.view().Failure
		expectEqual(r, "whether the password is shown", strings.Contains(shown, rightPassword), false)
		expectEqual(r, "the cause", r.view().Cause, core.CauseWrongCredentials)
		screenshot, err := r.manager.Screenshot(r.T.Context(), tenant, profileName)
		r.Check(err)
		expectEqual(r, "the screenshot", string(screenshot), "picture")
	})
}

func TestALoginThatACrashCutsShortCountsButAStopDoesNot(t *testing.T) {
	run(t, nil, func(r *rig) {
		interrupt := func(end func()) {
			result := inBackground(r.logIn)
			r.Sleep(loginTime / 2)
			end()
			expectEqual(r, "whether the login was cut short", <-result != nil, true)
			r.Start()
		}
		interrupt(r.Stop)
		r.expectPasswordsSent(1)
		expectEqual(r, "the count of failed logins after a stop", r.view().FailedLogins, 0)
		interrupt(r.Kill)
		expectEqual(r, "the count of failed logins after a crash", r.view().FailedLogins, 1)
		r.fork() // at once, because the site has refused nothing
	})
}

func TestALoginToASiteThatIsDownIsNotCounted(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.site.setDown(true)
		r.ExpectCode(r.forkError(), core.CodeSiteUnavailable)
		expectEqual(r, "the count of failed logins", r.view().FailedLogins, 0)
		r.site.setDown(false)
		r.fork()
	})
}

// forkTogether asks for several sandboxes at the same moment, and returns each call's error.
func (r *rig) forkTogether() (errs []error) {
	var results []<-chan error
	for range 4 {
		results = append(results, inBackground(r.forkError))
	}
	for _, result := range results {
		errs = append(errs, <-result)
	}
	return errs
}

func TestWaitingTasksShareOneLogin(t *testing.T) {
	run(t, nil, func(r *rig) {
		for logins := 1; logins <= 2; logins++ {
			for _, err := range r.forkTogether() {
				r.Check(err)
			}
			r.expectPasswordsSent(logins)
			r.site.endSessions()
			r.Sleep(time.Second)
		}
	})
}

func TestWaitingCallersShareOneFailedLogin(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.site.setPassword("changed")
		// No back-off holds a forced login back, so only the sharing can.
		first, second := inBackground(r.forceLogIn), inBackground(r.forceLogIn)
		r.expectRequired(<-first, refusedText)
		r.expectRequired(<-second, refusedText)
		r.expectPasswordsSent(1)
	})
}

func TestALoginOutlivesTheTaskThatBeganIt(t *testing.T) {
	run(t, nil, func(r *rig) {
		ctx, cancel := context.WithTimeout(r.T.Context(), loginTime/2)
		defer cancel()
		_, err := r.manager.Create(ctx, profileName, host.Spec{Tenant: tenant}, false)
		expectEqual(r, "the error", err, context.DeadlineExceeded)
		r.fork()
		r.expectPasswordsSent(1)
	})
}
