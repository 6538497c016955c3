package profile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// job is one piece of work on a profile. No other job of the profile runs meanwhile, on any host.
type job struct {
	*services
	// ctx ends when the server stops or the profile is revoked, but not when the job's caller leaves.
	ctx    context.Context
	cancel context.CancelCauseFunc
	state  *profileState
	slots  *loginSlots
	// requestedAt is when the caller began to wait.
	requestedAt time.Time

	// profile and current are as the job first read them, or last stored them.
	// current has no ID if the profile has no generation.
	profile core.Profile
	current core.Login
}

// jobLocks says which locks a job takes.
type jobLocks int

const (
	// jobLockOnly is for a job that does not use the current token, or whose caller holds the exclusive lock.
	jobLockOnly jobLocks = iota
	// exclusiveLockToo is for a job that may use the token of an exclusive profile.
	exclusiveLockToo
)

// jobSpec says on which profile a job runs, and how.
type jobSpec struct {
	binding core.Binding
	// requestedAt is when the caller began to wait. The job shares the outcome of a login that has ended since then.
	requestedAt time.Time
	locks       jobLocks
}

// jobResult is what a job's goroutine sends to the job's caller.
type jobResult struct {
	current core.Login
	err     error
}

// runJob waits for the profile's locks, runs work as a job, and returns the generation that is current at its end.
//
// If ctx ends, runJob returns. A job that has begun still runs to its end, because other callers may be waiting for
// the same login. So the caller may read what work has written only if there is no error.
func (m *Manager) runJob(ctx context.Context, spec jobSpec, work func(*job) error) (core.Login, error) {
	state := m.stateOf(spec.binding.ProfileID)
	unlock, err := m.lockForJob(ctx, spec, state)
	if err != nil {
		return core.Login{}, err
	}
	j := &job{services: m.services, state: state, slots: m.slots, requestedAt: spec.requestedAt}
	done := make(chan jobResult, 1)
	started := m.startJob(j, func() {
		err := m.executeJob(j, spec.binding, work)
		m.endJob(j)
		unlock()
		done <- jobResult{j.current, err}
	})
	if !started {
		unlock()
		return core.Login{}, core.ErrStopping
	}
	select {
	case result := <-done:
		return result.current, result.err
	case <-ctx.Done():
		return core.Login{}, context.Cause(ctx)
	}
}

func (m *Manager) lockForJob(ctx context.Context, spec jobSpec, state *profileState) (unlock func(), err error) {
	unlockExclusive := func() {}
	if spec.locks == exclusiveLockToo {
		unlockExclusive, err = m.LockProfile(ctx, spec.binding)
		if err != nil {
			return nil, err
		}
	}
	unlockJob, err := state.jobLock.Acquire(ctx)
	if err != nil {
		unlockExclusive()
		return nil, err
	}
	return func() {
		unlockJob()
		unlockExclusive()
	}, nil
}

// startJob gives a job its context, and calls run on a new goroutine. It returns false if the server is stopping.
func (m *Manager) startJob(j *job, run func()) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return false
	}
	j.ctx, j.cancel = context.WithCancelCause(m.ctx)
	j.state.cancelJob = j.cancel
	m.runningJobs++
	m.goroutines.Go(run)
	return true
}

func (m *Manager) endJob(j *job) {
	j.cancel(nil)
	m.mu.Lock()
	defer m.mu.Unlock()
	j.state.cancelJob = nil
	m.runningJobs--
}

// executeJob is the body of a job's goroutine.
func (m *Manager) executeJob(j *job, binding core.Binding, work func(*job) error) error {
	unlock, err := m.fleet.Lock(j.ctx, "profile "+binding.ProfileID)
	if err != nil {
		return err
	}
	defer unlock()
	if err := m.loadJob(j, binding); err != nil {
		return j.causeIfCancelled(err)
	}
	err = work(j)
	j.sendAlert()
	if err := m.egress.CollectJars(j.ctx, binding.ProfileID); err != nil && j.ctx.Err() == nil {
		m.logger.Error("could not remove cookies that are no longer needed", "profile", binding.Profile, "error", err)
	}
	return j.causeIfCancelled(err)
}

// loadJob reads a job's profile and its current generation.
func (m *Manager) loadJob(j *job, binding core.Binding) (err error) {
	j.profile, err = m.profileOf(j.ctx, binding)
	if err != nil {
		return err
	}
	if j.profile.Pinned() {
		if err := m.pinToThisHost(j.ctx, j.profile); err != nil {
			return err
		}
	}
	j.current, err = m.currentLogin(j.ctx, j.profile)
	return err
}

// causeIfCancelled prefers the reason for a job's cancellation to the error that the cancellation has caused.
func (j *job) causeIfCancelled(err error) error {
	if err != nil && j.ctx.Err() != nil {
		return context.Cause(j.ctx)
	}
	return err
}

// sendAlert reports whether the profile needs a person.
func (j *job) sendAlert() {
	// A job that was cancelled has not shown that the login cannot be renewed.
	if j.ctx.Err() != nil {
		return
	}
	err := j.alertAboutStored(context.WithoutCancel(j.ctx), j.profile.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		j.logger.Error("could not queue a profile's webhook; its next job tries again",
			"profile", j.profile.Name, "error", err)
	}
}

// alertAboutStored reads the profile again, because a job may have failed at any step, or deleted the profile.
func (s *services) alertAboutStored(ctx context.Context, profileID string) error {
	p, err := s.store.Profiles.ByID(ctx, profileID)
	if err != nil {
		return fmt.Errorf("read the profile: %w", err)
	}
	current, err := s.currentLogin(ctx, p)
	if err != nil {
		return err
	}
	return s.alertAbout(ctx, p, current)
}

// alertAbout sends no alert for a profile that was reset or revoked. Its login counts as working only once it is ready.
func (s *services) alertAbout(ctx context.Context, p core.Profile, current core.Login) error {
	status := View{Profile: p, Logins: []core.Login{current}}.Status()
	if status != statusLoginRequired && status != statusReady {
		return nil
	}
	return s.alert(ctx, p, status == statusLoginRequired)
}

// commit stores a change to the job's profile, and returns when the change is in force for the profile's forks.
// It does so even if the job has been cancelled.
func (j *job) commit(change store.ProfileChange) error {
	ctx := context.WithoutCancel(j.ctx)
	return j.egress.ChangeProfile(ctx, j.profile.Tenant, j.profile.Name, func() error {
		changed, err := j.store.Profiles.Change(ctx, j.profile.ID, change)
		if err != nil {
			return fmt.Errorf("store a change to the profile: %w", err)
		}
		// The job keeps the settings that it began with, because its generation records their digest.
		changed.ProfileSettings = j.profile.ProfileSettings
		changed.SealedRecipe = j.profile.SealedRecipe
		j.profile = changed
		j.current, err = j.currentLogin(ctx, changed)
		return err
	})
}

// update is commit for a change to the profile's record alone.
func (j *job) update(edit func(*core.Profile)) error {
	return j.commit(store.ProfileChange{Amend: edit})
}
