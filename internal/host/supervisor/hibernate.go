package supervisor

import (
	"cmp"
	"context"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
	"cubby/internal/sys/fault"
)

const (
	// callGrace is how long a hibernation lets the calls in progress finish, and callPoll how often it looks.
	callGrace = 2 * time.Second
	callPoll  = 10 * time.Millisecond
	// evictionGrace is how long a guest that is being evicted has to write out its disks and stop.
	evictionGrace = 15 * time.Second
)

// Hibernate saves a sandbox, and ends its machine. A hibernated sandbox stays hibernated.
// A paused sandbox is no longer paused afterwards, and wakes at its next use.
func (r *Registry) Hibernate(ctx context.Context, tenant, id, reason string) error {
	return r.do(ctx, tenant, id, func(s *supervisor) error {
		reason := cmp.Or(reason, s.record.Lifecycle.Reason)
		if err := s.Retention.RequireReason("a sandbox that hibernates", reason); err != nil {
			return err
		}
		onPurpose := func(record *core.Sandbox) {
			record.Lifecycle.Reason = reason
			record.ExpiresAt = time.Time{}
			record.RecoverTo = ""
		}
		if s.record.Status == core.Hibernated {
			record := s.record
			onPurpose(&record)
			return s.commit(store.Change{Sandbox: record})
		}
		if err := s.Retention.CheckQuota(s.ctx, tenant, 0); err != nil {
			return err
		}
		s.enter(closed)
		deadline := time.Now().Add(callGrace)
		for s.inUse() && time.Now().Before(deadline) {
			time.Sleep(callPoll)
		}
		return s.hibernate("it was asked to", onPurpose)
	})
}

// hibernate saves the sandbox and ends its machine. If the sandbox cannot be saved, it stays as it was.
// Amend, unless nil, changes the hibernated record before it is stored.
func (s *supervisor) hibernate(reason string, amend func(*core.Sandbox)) error {
	s.enter(closed)
	s.writeLoginBack(s.record)
	options := captureAs(core.SavePoint)
	options.last, options.hibernates = true, true
	options.amend = func(change *store.Change) {
		if change.Sandbox.IsPaused() {
			change.Sandbox = change.Sandbox.AwaitingRecovery(change.Taken.CreatedAt)
		} else {
			change.Sandbox = change.Sandbox.Asleep(change.Taken.CreatedAt)
		}
		change.Sandbox.CleanSinceSnapshot = true
		if amend != nil {
			amend(&change.Sandbox)
		}
		event := newEvent(core.EventHibernated, reason)
		event.SnapshotID = change.Taken.ID
		change.Events = []core.Event{event}
	}
	if _, err := s.capture(s.ctx, options); err != nil {
		s.reopen()
		return err
	}
	err := s.dropMachine(core.Errorf(core.CodeConflict, "sandbox %s was hibernated during this call, because %s; "+
		"its commands go on when it wakes, and can be followed then", s.id, reason))
	fault.At(fault.Released)
	return err
}

// hibernateForRoom hibernates an unused sandbox because the host needs room. The sandbox's TTL goes on running.
// A sandbox that is busy or asleep by now is left as it is. The ledger's goroutine calls it.
func (s *supervisor) hibernateForRoom(reason string) error {
	return s.do(s.ctx, func() error {
		s.pollBackgroundCommands()
		s.pollHeldWrites()
		if !s.closeIfIdle(s.unusedTimeLocked, time.Second) {
			return nil
		}
		lastUsed := time.Now().Add(-s.idleTime())
		err := s.hibernate(reason, func(record *core.Sandbox) {
			if record.Lifecycle.TTLApplies() {
				record.ExpiresAt = lastUsed.Add(record.Lifecycle.EffectiveTTL())
			}
		})
		s.reportSave(err)
		if s.vm == nil {
			s.registry.displaced.add(s.key)
		}
		return err
	})
}

// evict frees a machine's memory and disk, and keeps as much of a lasting sandbox as it can.
// It runs on a goroutine of its own.
func (s *supervisor) evict(v *vm, reason string) {
	if !s.currentRecord().Lifecycle.Lasting() {
		s.end(core.EventEvicted, reason)
		v.cancel(s.whyEnded()) // the guest may be taking its time over a clean stop
		return
	}
	giveUp := func() {
		if v.ctx.Err() == nil {
			s.markCrashed(v, core.EventEvicted, reason+", and it could not be saved")
		}
	}
	// The host cannot wait for a guest that will not halt.
	deadline := time.AfterFunc(evictionGrace, func() {
		if v.state() != guestHalted {
			giveUp()
		}
	})
	defer deadline.Stop()
	err := s.do(v.ctx, func() error {
		if s.vm != v {
			return nil
		}
		return s.hibernate(reason, nil)
	})
	if err != nil {
		giveUp()
	}
}
