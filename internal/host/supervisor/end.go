package supervisor

import (
	"context"
	"errors"

	"cubby/internal/core"
	"cubby/internal/storage/store"
	"cubby/internal/sys/syncx"
)

// Delete destroys a sandbox of this host's. It returns when nothing is left of it but its events and its egress log.
func (r *Registry) Delete(ctx context.Context, tenant, id, reason string) error {
	if _, err := r.config.Records.Get(ctx, tenant, id); err != nil {
		return err
	}
	s, err := r.acquire(tenant, id, (*supervisor).load)
	if err != nil {
		return err
	}
	s.end(core.EventDeleted, reason)
	r.release(s)
	select {
	case <-s.gone:
	case <-ctx.Done():
		return context.Cause(ctx)
	}

	record, err := r.config.Records.Get(ctx, tenant, id)
	switch {
	case core.CodeOf(err) == core.CodeNotFound:
		return nil
	case err != nil:
		return err
	case r.ctx.Err() != nil:
		return core.ErrStopping
	case record.Status == core.Failed:
		return r.deleteFailed(ctx, record)
	case !r.config.Records.Owns(record):
		return ErrMoved(id)
	}
	return core.Errorf(core.CodeNotReady,
		"sandbox %s is not removed yet, and the server keeps trying; see the server's log for the cause", id)
}

// deleteFailed deletes the record of a failed sandbox, which has neither a machine nor a supervisor.
func (r *Registry) deleteFailed(ctx context.Context, record core.Sandbox) error {
	record.Status = core.Deleted
	err := r.config.Store.Sandboxes.Apply(ctx, store.Change{From: core.Failed, Sandbox: record})
	// In a conflict, another delete came first.
	if err != nil && core.CodeOf(err) != core.CodeConflict {
		return err
	}
	r.config.Collector.Collect()
	return nil
}

// tearDown runs when the supervisor's context has ended. A second call does nothing.
func (s *supervisor) tearDown() {
	s.profile.failParked(s.whyEnded())
	defer s.profile.release()
	defer s.releaseClaim()
	if s.phase == unowned || s.phase == ending {
		return
	}
	s.enter(ending)
	end, ended := errors.AsType[*endReason](context.Cause(s.ctx))
	switch {
	case ended:
		s.destroy(end)
	case s.record.Status == core.Creating:
		s.destroy(&endReason{core.EventDeleted, "the server stopped while creating it"})
	case s.record.ForLogin:
		s.destroy(&endReason{core.EventDeleted, "the server stopped"})
	case s.vm != nil:
		s.leaveForNextServer()
	}
}

// leaveForNextServer saves a sandbox, and leaves its machine paused.
// Nothing is lost, whether or not the machine outlives the server.
func (s *supervisor) leaveForNextServer() {
	// Without the host's lease the guest has had no network, and its state would be of use to nobody.
	if !s.record.CleanSinceSnapshot && s.Fleet.Leased() {
		s.saveForNextServer()
	}
	if crash := s.vm.crashed(); crash != nil {
		s.recordLoss(crash.reason, crash)
		return
	}
	s.vm.cancel(core.ErrStopping)
	if err := s.vm.Release(); err != nil {
		s.Logger.Warn("could not close a sandbox's link", "sandbox", s.id, "error", err)
	}
	s.closeWatch()
}

func (s *supervisor) saveForNextServer() {
	s.writeLoginBack(s.record)
	options := captureAs(core.SavePoint)
	options.last = true
	options.amend = func(change *store.Change) {
		record, haltedAt := &change.Sandbox, change.Taken.CreatedAt
		record.CleanSinceSnapshot = true
		record.AwakeBefore = record.Awake(haltedAt)
		record.StartedAt, record.StoppedAt = haltedAt, haltedAt
	}
	if _, err := s.capture(context.WithoutCancel(s.ctx), options); err != nil {
		s.Logger.Error("could not save a sandbox; it runs on, and is lost if the host stops", "sandbox", s.id, "error", err)
	}
}

// destroy ends a sandbox, whatever the state of its machine. The machine goes even if the record cannot be saved,
// as on a full disk, because that is how room is made.
func (s *supervisor) destroy(end *endReason) {
	before, record := s.record, s.record
	// A sandbox that never ran is not kept as failed, since its creator got the error.
	wasHandedOut := record.Status != core.Creating && !record.ForLogin
	if wasHandedOut && (end.how == core.EventFailed || end.how == core.EventEvicted) {
		record.Failure = end.reason
	}
	event := newEvent(end.how, end.reason)
	_ = s.markStopping(record, event) // removeAll tries again
	if s.phase == unowned {
		return
	}
	if record.Failure == "" {
		s.writeLoginBack(before)
		s.stopCleanly(before)
	}
	if err := s.removeAll(record, event); err != nil {
		s.Logger.Error("could not clean up after a sandbox, and will try again", "sandbox", s.id, "error", err)
		s.retryRemoval = func() error { return s.removeAll(record, event) }
	}
	s.Collector.Collect()
	s.Observer.Ended(end.how)
}

func (s *supervisor) markStopping(record core.Sandbox, event core.Event) error {
	if s.stored.status == core.Stopping {
		return nil
	}
	record.Status = core.Stopping
	return s.commit(store.Change{Sandbox: record, Events: []core.Event{event}})
}

// removeAll removes the machine, and then stores the sandbox's last status.
// The order matters: while a machine may be left, the record keeps other writers from its volumes.
func (s *supervisor) removeAll(record core.Sandbox, event core.Event) error {
	dropErr := s.dropMachine(s.whyEnded())
	s.profile.release()
	markErr := s.markStopping(record, event)
	if err := errors.Join(dropErr, markErr); err != nil {
		return err
	}
	record.Status = core.Deleted
	if record.Failure != "" {
		record.Status = core.Failed
	}
	return s.commit(store.Change{Sandbox: record})
}

// finishRemoval retries a sandbox's removal until it is stored. If the server stops first, the next start takes over.
func (s *supervisor) finishRemoval() {
	for delay := minDelay; s.phase != unowned; delay = min(2*delay, repairRetry) {
		if err := syncx.Sleep(s.registry.ctx, delay); err != nil {
			return
		}
		err := s.retryRemoval()
		// In a conflict, another host has taken the record.
		if err == nil || core.CodeOf(err) == core.CodeConflict {
			s.Collector.CollectSoon()
			return
		}
	}
}
