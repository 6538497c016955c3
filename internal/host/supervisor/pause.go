package supervisor

import (
	"context"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/storage/store"
)

// Pause stops a running sandbox's processors.
func (r *Registry) Pause(ctx context.Context, tenant, id string) error {
	return r.do(ctx, tenant, id, (*supervisor).pause)
}

func (s *supervisor) pause() error {
	// A refusal would leave the sandbox to run by itself once its recovery has the profile.
	if s.profile.wantedForRecovery {
		return errAwaitingProfile
	}
	if s.record.Status != core.Running {
		return core.Errorf(core.CodeConflict,
			"sandbox %s is %s, and only a running one can be paused", s.id, s.record.ShownStatus())
	}
	ctx, unbind := s.vm.bind(s.ctx)
	defer unbind()
	s.enter(closed)
	defer s.reopen()
	s.writeLoginBack(s.record)
	// The guest writes everything out as for a last capture, since it cannot be asked anything while it is paused.
	if err := s.halt(ctx, wire.Freeze{Checkpoint: true, Volumes: true, HoldPages: hasLogin(s.record)}); err != nil {
		s.unhaltOrLog()
		return err
	}
	record := s.record
	record.Status = core.Paused
	event := newEvent(core.EventPaused, "it was asked to")
	if err := s.commit(store.Change{Sandbox: record, Events: []core.Event{event}}); err != nil {
		s.unhaltOrLog()
		return err
	}
	return nil
}

// Resume lets a paused sandbox run again, and starts its TTL afresh.
func (r *Registry) Resume(ctx context.Context, tenant, id string) error {
	options := wakeOptions()
	options.continuesWork = true
	return r.do(ctx, tenant, id, func(s *supervisor) error {
		if !s.record.IsPaused() {
			return core.Errorf(core.CodeConflict,
				"sandbox %s is %s, and only a paused one can be resumed", id, s.record.Status)
		}
		if s.vm == nil {
			return s.resumeOnNewMachine(options)
		}
		return s.resume()
	})
}

func (s *supervisor) resume() error {
	record := s.record
	record.Status, record.CleanSinceSnapshot = core.Running, false
	if err := s.commit(store.Change{Sandbox: record, Events: []core.Event{resumedEvent()}}); err != nil {
		return err
	}
	err := s.unhalt()
	s.touch()
	s.enter(serving)
	return err
}

// resumeOnNewMachine restores a paused sandbox that has lost its machine. If no machine starts, it stays paused.
func (s *supervisor) resumeOnNewMachine(options startOptions) error {
	err := s.start(options)
	if !s.record.IsPaused() && s.ctx.Err() == nil {
		s.commitOrRetry(s.record, resumedEvent())
	}
	return err
}

func resumedEvent() core.Event { return newEvent(core.EventResumed, "it was asked to") }
