package supervisor

import (
	"context"
	"errors"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// maxPendingEvents bounds the events that a supervisor holds while the store cannot be written. The newest are kept.
const maxPendingEvents = 100

// storedState is how far the store has followed the supervisor's copy of the record.
type storedState struct {
	// status is the status in the store. A write succeeds only if the store still has it.
	status core.Status
	// lags is set while a change that has already happened could not be stored.
	lags bool
	// pendingEvents are stored with the next change.
	pendingEvents []core.Event
}

// ErrMoved is the error for a sandbox that is no longer this host's.
func ErrMoved(id string) error {
	return core.Errorf(core.CodeNotReady, "sandbox %s is moving to another host; try again", id)
}

func newEvent(what core.EventType, reason string) core.Event {
	return core.Event{Time: core.Now(), Type: what, Reason: reason}
}

// load is the first step of a supervisor whose sandbox had none, and so must be hibernated.
func (s *supervisor) load() {
	ctx := context.WithoutCancel(s.ctx)
	record, err := s.Records.Get(ctx, s.tenant, s.id)
	if err == nil && !s.Records.Owns(record) && record.Host == "" && record.Status == core.Hibernated {
		record, err = s.assignToThisHost(ctx)
	}
	switch {
	case err != nil:
		s.cancel(err)
	case !s.Records.Owns(record) && record.Status != core.Failed:
		s.cancel(ErrMoved(s.id))
	case record.Status == core.Hibernated:
		s.own(record)
	default:
		s.cancel(core.Errorf(core.CodeSandboxEnded,
			"sandbox %s has failed: %s; delete it and create another", s.id, record.Failure))
	}
}

// assignToThisHost takes a sandbox that no host of the fleet has, and reads its record again.
func (s *supervisor) assignToThisHost(ctx context.Context) (core.Sandbox, error) {
	err := s.Store.Owners.AssignSandbox(ctx, s.id, s.Store.HostName())
	// In a conflict another host was quicker, which the record will show.
	if err != nil && !errors.Is(err, store.ErrConflict) {
		return core.Sandbox{}, err
	}
	// Now that the sandbox has a host, no other host will recover it. So this read outlasts an outage of the database.
	record, err := s.Records.Get(ctx, s.tenant, s.id)
	for core.CodeOf(err) == core.CodeNotReady && s.registry.ctx.Err() == nil {
		record, err = s.Records.Get(ctx, s.tenant, s.id) // each try waits a while for the database
	}
	if record.RecoverTo == core.Running {
		s.schedule.recoverAt = time.Now().Add(s.Fleet.Interval())
	}
	return record, err
}

// own makes a stored record the supervisor's. The supervisor has no machine yet.
func (s *supervisor) own(record core.Sandbox) {
	s.setRecord(record)
	s.stored.status = record.Status
	s.enter(asleep)
}

func (s *supervisor) setRecord(record core.Sandbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record = record
}

// commit stores a change to the sandbox, and only then makes it known.
func (s *supervisor) commit(change store.Change) error {
	change.From = s.stored.status
	change.Events = slices.Concat(s.stored.pendingEvents, change.Events)
	if err := s.Store.Sandboxes.Apply(s.ctx, change); err != nil {
		if core.CodeOf(err) == core.CodeConflict && s.hasMoved() {
			s.disown()
			return ErrMoved(s.id)
		}
		return err
	}
	if change.Taken != nil || len(change.Sandbox.Volumes) > 0 {
		s.UploadWanted.Notify()
	}
	s.stored = storedState{status: change.Sandbox.Status}
	s.setRecord(change.Sandbox)
	s.Records.Publish(s.tenant, s.id, change.Events...)
	return nil
}

// commitOrRetry stores what has already happened to the sandbox. If it cannot, the supervisor tries again later.
func (s *supervisor) commitOrRetry(record core.Sandbox, events ...core.Event) {
	err := s.commit(store.Change{Sandbox: record, Events: events})
	if err == nil {
		return
	}
	s.setRecord(record)
	s.stored.lags = true
	pending := slices.Concat(s.stored.pendingEvents, events)
	s.stored.pendingEvents = pending[max(0, len(pending)-maxPendingEvents):]
	s.Logger.Error("could not save a sandbox's record", "sandbox", s.id, "error", err)
}

// hasMoved reports whether the stored record is no longer this host's.
// A drain gives hibernated sandboxes up without asking their supervisors.
func (s *supervisor) hasMoved() bool {
	if s.vm != nil {
		return false
	}
	stored, err := s.Store.Sandboxes.Get(context.WithoutCancel(s.ctx), s.tenant, s.id)
	return err == nil && !s.Records.Owns(stored)
}

// disown makes the supervisor exit, and leave the record to its new host.
func (s *supervisor) disown() {
	s.cancel(ErrMoved(s.id))
	s.enter(unowned)
}
