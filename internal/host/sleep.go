package host

import (
	"cmp"
	"context"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
	"cubby/internal/sys/fault"
)

const (
	// callGrace is how long a hibernation lets the calls in progress finish.
	callGrace = 2 * time.Second
	// evictionGrace is how long a guest that is being evicted has to write out its disks and stop.
	evictionGrace = 15 * time.Second
)

// Hibernate saves a sandbox, and ends its machine. One that is hibernated stays so. One that is paused wakes at its next use, as any other does.
func (h *Host) Hibernate(ctx context.Context, tenant, id, reason string) error {
	return h.do(ctx, tenant, id, func(l *live) error {
		reason = cmp.Or(reason, l.record.Lifecycle.Reason)
		if err := h.requireReason("a sandbox that hibernates", reason); err != nil {
			return err
		}
		onPurpose := func(record *core.Sandbox) {
			record.Lifecycle.Reason, record.ExpiresAt, record.ComeBackAs = reason, time.Time{}, ""
		}
		if l.record.Status == core.Hibernated {
			record := l.record
			onPurpose(&record)
			return h.commit(l, store.Change{Sandbox: record})
		}
		if err := h.withinStorageQuota(l.ctx, tenant, 0); err != nil {
			return err
		}
		l.setOpen(false)
		for deadline := time.Now().Add(callGrace); l.inUse() && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		return h.hibernate(l, "it was asked to", onPurpose)
	})
}

// hibernate leaves the sandbox as it was if it cannot be saved.
func (h *Host) hibernate(l *live, reason string, amend func(*core.Sandbox)) error {
	l.setOpen(false)
	h.writeBack(l, l.record)
	c := lastCapture()
	c.sleeps = true
	if _, err := h.capture(l.ctx, l, c, func(change *store.Change) {
		if change.Sandbox.IsPaused() {
			change.Sandbox = change.Sandbox.Stranded(change.Taken.CreatedAt)
		} else {
			change.Sandbox = change.Sandbox.Asleep(change.Taken.CreatedAt)
		}
		change.Sandbox.Saved = true
		amend(&change.Sandbox)
		change.Events = []core.Event{{Time: now(), Type: core.EventHibernated, Reason: reason, SnapshotID: c.taken.ID}}
	}); err != nil {
		l.setOpen(l.record.Status == core.Running)
		return err
	}
	err := h.dropMachine(l, core.Errorf(core.CodeConflict,
		"sandbox %s was hibernated during this call, because %s; its commands go on when it wakes, and can be followed then", l.id, reason))
	fault.At(fault.Released)
	return err
}

// restart gives a running sandbox a new machine, with all its state.
func (h *Host) restart(l *live, reason string) error {
	if err := h.hibernate(l, reason, func(record *core.Sandbox) { record.ComeBackAs = core.Running }); err != nil {
		return err
	}
	return h.wake(l, time.Now())
}

// closeIfIdle stops new calls from reaching a running sandbox that has been unused for that long.
func (l *live) closeIfIdle(atLeast time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.run == nil || !l.run.open || l.record.Errand || l.uses > 0 || l.idle() < atLeast {
		return false
	}
	l.run.open = false
	return true
}

// sleepForRoom hibernates an unused sandbox for the host's sake. Its TTL goes on running.
func (h *Host) sleepForRoom(l *live, reason string) {
	// If it is busy, asleep or gone by now, the ledger looks elsewhere.
	_ = l.do(l.ctx, func(l *live) error {
		if l.noticeCommands(); !l.closeIfIdle(time.Second) {
			return nil
		}
		lastUsed := time.Now().Add(-l.idleNow())
		h.reportSave(l, h.hibernate(l, reason, func(record *core.Sandbox) {
			if record.Lifecycle.TTLApplies() {
				record.ExpiresAt = lastUsed.Add(record.Lifecycle.EffectiveTTL())
			}
		}))
		return nil
	})
}

// evict frees a machine's memory and disk, and keeps as much of a lasting sandbox as it can.
func (h *Host) evict(l *live, r *run, reason string) {
	if !l.current().Lifecycle.Lasting() {
		l.end(core.EventEvicted, reason)
		r.cancel(l.whyEnded()) // it may be taking its time over a clean stop
		return
	}
	giveUp := func() {
		if r.ctx.Err() == nil {
			l.lose(r, core.EventEvicted, reason+", and it could not be saved")
		}
	}
	// The host cannot wait for a guest that will not stand still.
	defer time.AfterFunc(evictionGrace, func() {
		if !r.still.Load() {
			giveUp()
		}
	}).Stop()
	if l.do(r.ctx, func(l *live) error {
		if l.run != r {
			return nil
		}
		return h.hibernate(l, reason, func(*core.Sandbox) {})
	}) != nil {
		giveUp()
	}
}
