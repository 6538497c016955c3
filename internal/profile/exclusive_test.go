package profile_test

import (
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/profile"
)

func exclusive(request *profile.Request) { request.Exclusive = true }

func TestAnExclusiveProfilePassesItsRotatedTokenFromTaskToTask(t *testing.T) {
	run(t, exclusive, func(r *rig) {
		first := r.fork().ID
		var second core.Sandbox
		result := inBackground(func() (err error) {
			second, err = r.tryFork()
			return err
		})
		r.Sleep(10 * time.Second)
		expectEqual(r, "the number of answers while the first task runs", len(result), 0)

		rotated := r.site.rotate(r.tokenOf(first))
		r.setToken(first, rotated)
		r.remove(first)
		r.Check(<-result)
		expectEqual(r, "the second task's token", r.tokenOf(second.ID), rotated)
		r.expectPasswordsSent(1)
	})
}

func TestASharedProfileTakesNothingFromATask(t *testing.T) {
	run(t, nil, func(r *rig) {
		id := r.fork().ID
		token := r.tokenOf(id)
		r.setToken(id, "the task's own")
		r.remove(id)
		state, err := r.manager.Export(r.T.Context(), tenant, profileName)
		r.Check(err)
		expectEqual(r, "the stored token", tokenIn(state), token)
	})
}

func TestAWaitForAnExclusiveProfileHasALimit(t *testing.T) {
	run(t, exclusive, func(r *rig) {
		binding := r.view().Binding()
		release, err := r.manager.LockProfile(r.T.Context(), binding)
		r.Check(err)
		defer release()
		began := time.Now()
		_, err = r.manager.LockProfile(r.T.Context(), binding)
		r.ExpectCode(err, core.CodeProfileBusy)
		expectEqual(r, "the wait", time.Since(began), 15*time.Minute)
	})
}

func TestARefreshWaitsForAnExclusiveProfilesTask(t *testing.T) {
	edit := func(request *profile.Request) {
		exclusive(request)
		refreshed(request)
	}
	run(t, edit, func(r *rig) {
		id := r.fork().ID
		r.Sleep(refreshInterval + refreshTime)
		r.expectPasswordsSent(1)
		r.remove(id)
		r.Sleep(refreshInterval)
		r.expectPasswordsSent(2)
	})
}
