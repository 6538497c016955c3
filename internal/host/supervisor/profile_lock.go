package supervisor

import (
	"context"
	"errors"
	"slices"

	"cubby/internal/core"
	"cubby/internal/sys/syncx"
)

// errAwaitingProfile is the result of work that needs the profile's lock, and has changed nothing yet.
// The supervisor runs the work again when it has the lock, so callers never see this error.
var errAwaitingProfile = errors.New("the sandbox is waiting for its profile")

// profileLock is a sandbox's hold on an exclusive profile, which it needs in order to run. The profile has one holder
// at a time, so the wait can take minutes. The wait has its own goroutine, and the supervisor serves other requests.
type profileLock struct {
	// unlock is set while the lock is held.
	unlock func()
	// outcome and stopWaiting are set during the wait.
	outcome     chan lockOutcome
	stopWaiting context.CancelFunc
	// parked are the requests to run again when the wait ends. With wantedForRecovery, a recovery runs before them.
	parked            []*request
	wantedForRecovery bool
}

type lockOutcome struct {
	unlock func()
	err    error
}

// beginWait calls lock in the background, unless a wait is in progress.
func (p *profileLock) beginWait(ctx context.Context, lock func(context.Context) (func(), error)) {
	if p.outcome != nil {
		return
	}
	outcome := make(chan lockOutcome, 1)
	ctx, p.stopWaiting = context.WithCancel(ctx)
	p.outcome = outcome
	go func() {
		unlock, err := lock(ctx)
		outcome <- lockOutcome{unlock, err}
	}()
}

// endWait records the outcome that the supervisor has received.
func (p *profileLock) endWait(outcome lockOutcome) {
	p.stopWaiting()
	p.outcome, p.stopWaiting = nil, nil
	if outcome.err == nil {
		p.unlock = outcome.unlock
	}
}

// park keeps a request until the wait ends. It notifies wakeup if the request's caller leaves first.
func (p *profileLock) park(request *request, wakeup syncx.Signal) {
	p.parked = append(p.parked, request)
	context.AfterFunc(request.ctx, wakeup.Notify)
}

// dropAbandoned answers the parked requests whose callers have left.
func (p *profileLock) dropAbandoned() {
	p.parked = slices.DeleteFunc(p.parked, func(request *request) bool {
		cause := context.Cause(request.ctx)
		if cause != nil {
			request.done <- cause
		}
		return cause != nil
	})
}

// hasWaitingCaller reports whether a request is parked whose caller has not left.
func (p *profileLock) hasWaitingCaller() bool {
	p.dropAbandoned()
	return len(p.parked) > 0
}

// failParked answers all parked requests with an error.
func (p *profileLock) failParked(err error) {
	for _, request := range p.parked {
		request.done <- err
	}
	p.parked = nil
}

// release gives the lock up, or stops waiting for it.
func (p *profileLock) release() {
	if p.outcome != nil {
		p.stopWaiting()
		p.endWait(<-p.outcome)
	}
	if p.unlock != nil {
		p.unlock()
		p.unlock = nil
	}
}

// lockProfileIfExclusive waits for the lock of a sandbox's profile. Unlock is nil if the sandbox needs no lock.
func (r *Registry) lockProfileIfExclusive(ctx context.Context, record core.Sandbox) (unlock func(), err error) {
	if !hasLogin(record) {
		return nil, nil
	}
	exclusive, err := r.logins.PrepareProfile(ctx, record.Binding)
	if err != nil || !exclusive {
		return nil, err
	}
	return r.logins.LockProfile(ctx, record.Binding)
}

// requireProfileLock returns nil if the sandbox may run. Otherwise it begins the wait, and returns errAwaitingProfile.
// Work must call it before it changes anything.
func (s *supervisor) requireProfileLock() error {
	// Create has locked the profile already, if the profile was exclusive then.
	if !hasLogin(s.record) || s.profile.unlock != nil || s.record.Status == core.Creating {
		return nil
	}
	binding := s.record.Binding
	exclusive, err := s.registry.logins.PrepareProfile(s.ctx, binding)
	if err != nil || !exclusive {
		return err
	}
	s.profile.beginWait(s.ctx, func(ctx context.Context) (func(), error) {
		return s.registry.logins.LockProfile(ctx, binding)
	})
	return errAwaitingProfile
}

// finishProfileWait runs the work that was waiting for the lock, or fails it.
func (s *supervisor) finishProfileWait(outcome lockOutcome) {
	s.profile.endWait(outcome)
	wantedForRecovery := s.profile.wantedForRecovery
	s.profile.wantedForRecovery = false
	if outcome.err != nil {
		s.profile.failParked(outcome.err)
		if wantedForRecovery {
			s.recoveryFailed(outcome.err)
		}
		return
	}
	if wantedForRecovery {
		s.recover()
	}
	s.profile.dropAbandoned()
	parked := s.profile.parked
	s.profile.parked = nil
	for _, request := range parked {
		s.handle(request)
	}
}

// releaseProfileIfUnneeded runs between requests. So a reset or a recovery, which replaces the machine in one step,
// keeps the lock, and no other sandbox can take the profile in between.
func (s *supervisor) releaseProfileIfUnneeded() {
	if !s.profile.hasWaitingCaller() && s.vm == nil && !s.profile.wantedForRecovery {
		s.profile.release()
	}
}
