package profile_test

import (
	"strings"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/profile"
)

const revokedText = "has been revoked"

func (r *rig) revoke(remove bool) profile.Outcome {
	r.T.Helper()
	outcome, err := r.manager.Revoke(r.T.Context(), tenant, profileName, remove)
	r.Check(err)
	return outcome
}

func TestARevokeEndsEveryForkAndSessionUntilTheOwnerLogsIn(t *testing.T) {
	run(t, nil, func(r *rig) {
		older := r.fork().ID
		r.Check(r.logIn())
		newer := r.fork().ID
		tokens := map[string]string{older: r.tokenOf(older), newer: r.tokenOf(newer)}

		outcome := r.revoke(false)
		expectEqual(r, "the status", outcome.Status(), "revoked")
		expectEqual(r, "the logout's error", outcome.LogoutError, "")
		for id, token := range tokens {
			r.ExpectStatus(id, core.Deleted)
			expectEqual(r, "whether the site knows "+token, r.site.knows(token), false)
		}
		r.Sleep(time.Second)
		expectEqual(r, "the number of snapshots", len(r.Folders("snapshots")), 0)

		r.Restart()
		r.expectRequired(r.forkError(), revokedText)
		r.expectPasswordsSent(2)
		r.Check(r.logIn())
		r.fork()
	})
}

func TestARevokeCancelsALoginInProgress(t *testing.T) {
	run(t, nil, func(r *rig) {
		result := inBackground(r.logIn)
		r.Sleep(loginTime / 2)
		r.expectPasswordsSent(1)
		outcome := r.revoke(false)
		r.expectRequired(<-result, revokedText)
		expectEqual(r, "the number of generations ever made", outcome.Generations, 0)
		expectEqual(r, "the count of failed logins", outcome.FailedLogins, 0)
	})
}

func TestAProfileIsDeletedEvenIfItsLogoutFails(t *testing.T) {
	run(t, nil, func(r *rig) {
		id := r.fork().ID
		r.site.setDown(true)
		outcome := r.revoke(true)
		expectEqual(r, "whether the outage is reported", strings.Contains(outcome.LogoutError, "503"), true)
		r.ExpectStatus(id, core.Deleted)
		r.ExpectCode(r.forkError(), core.CodeProfileNotFound)
	})
}
