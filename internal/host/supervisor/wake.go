package supervisor

import (
	"context"
	"errors"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/launch"
)

// Wake returns when a sandbox can run a command.
func (r *Registry) Wake(ctx context.Context, tenant, id string) error {
	session, err := r.Use(ctx, tenant, id)
	if err != nil {
		return err
	}
	session.Close()
	return nil
}

// WakeWithoutLogin is Wake for a sandbox whose files are wanted, whatever has become of its login.
func (r *Registry) WakeWithoutLogin(ctx context.Context, tenant, id string) error {
	options := wakeOptions()
	options.skipLogin = true
	return r.do(ctx, tenant, id, func(s *supervisor) error {
		s.failedWake.at = time.Time{} // the login may be why the last wake failed
		return s.wake(options)
	})
}

// wakeOptions are those of a wake that is asked for now.
func wakeOptions() startOptions { return startOptions{reason: launch.Wake, askedAt: time.Now()} }

// wake starts a hibernated sandbox, leaves a running sandbox alone, and refuses a paused sandbox.
// Callers that asked before a wake failed share that failure, unless they may still wait for room.
func (s *supervisor) wake(options startOptions) error {
	if s.record.IsPaused() {
		return core.Errorf(core.CodeConflict, "sandbox %s is paused; resume it first", s.id)
	}
	if s.record.Status != core.Hibernated {
		return nil
	}
	if s.failedWake.at.After(options.askedAt) && !s.mayWaitLonger(options.askedAt, s.failedWake.err) {
		return s.failedWake.err
	}
	err := s.start(options)
	if err != nil && !errors.Is(err, errAwaitingProfile) && !s.mayWaitLonger(options.askedAt, err) {
		s.failedWake.at, s.failedWake.err = time.Now(), err
	}
	return err
}
