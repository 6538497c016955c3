package host

import (
	"context"
	"fmt"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

const (
	// askLimit is how long the keeper waits to hear whether a command is running.
	askLimit = 15 * time.Second
	// minNap keeps a sandbox with a tiny TTL from spinning its keeper.
	minNap = 100 * time.Millisecond
	// sleepRetry is how soon a hibernation that failed is tried again.
	sleepRetry = 30 * time.Second
	// mendRetry is how soon it tries again to store a record, or to thaw a guest.
	mendRetry = 5 * time.Second
	// maxUnstoredEvents bounds the events that a keeper holds while the store cannot be written. The newest are kept.
	maxUnstoredEvents = 100
)

// schedule is what a keeper does by itself, and when.
type schedule struct {
	lastSave, noSleepBefore time.Time
	// failing is set while saves fail, so that a full disk makes one event and not thousands.
	failing bool
	// unstored is set while the store lags the record.
	unstored bool
	// unstoredEvents go into the store with the next change.
	unstoredEvents []core.Event
	// revive, unless zero, is when to try a recovery again.
	revive  time.Time
	crashes []time.Time
}

func (l *live) touch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastUsed = time.Now()
}

// idle is called with the lock held. It does not run while the sandbox is paused or asleep.
func (l *live) idle() time.Duration {
	if l.uses > 0 || l.record.Status != core.Running {
		return 0
	}
	return time.Since(l.lastUsed)
}

func (l *live) idleNow() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.idle()
}

func (l *live) inUse() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.uses > 0
}

// untilDue is the least time before the keeper has something to do by itself.
func (l *live) untilDue() time.Duration {
	lifecycle, idle, nap := l.record.Lifecycle, l.idleNow(), time.Hour
	if !l.schedule.revive.IsZero() {
		nap = time.Until(l.schedule.revive)
	}
	if l.schedule.unstored || l.leftHalted() {
		nap = min(nap, mendRetry)
	}
	if limit := lifecycle.EffectiveMaxLifetime(); limit > 0 && l.run != nil {
		nap = min(nap, limit-l.record.Awake(time.Now()))
	}
	if l.record.Status == core.Running {
		if lifecycle.TTLApplies() {
			nap = min(nap, lifecycle.EffectiveTTL()-idle)
		}
		if lifecycle.HibernateAfter > 0 {
			nap = min(nap, max(lifecycle.HibernateAfter-idle, time.Until(l.schedule.noSleepBefore)))
		}
		if lifecycle.Autosave > 0 {
			nap = min(nap, lifecycle.Autosave-time.Since(l.schedule.lastSave))
		}
	}
	return max(nap, minNap)
}

func (l *live) leftHalted() bool {
	return l.run != nil && l.run.halted && l.record.Status == core.Running
}

func (h *Host) doWhatIsDue(l *live) {
	if l.schedule.unstored {
		h.note(l, l.record)
	}
	if l.run == nil {
		if !l.schedule.revive.IsZero() && time.Now().After(l.schedule.revive) {
			h.revive(l)
		}
		return
	}
	l.noticeCommands()
	lifecycle := l.record.Lifecycle
	// Under the same lock as a new use: either that is counted, or it sees the end.
	l.mu.Lock()
	if reason := lifecycle.Expiry(l.record.Awake(time.Now()), l.idle()); reason != "" {
		l.end(core.EventExpired, reason)
	}
	l.mu.Unlock()
	switch {
	case l.ctx.Err() != nil || l.record.Status != core.Running:
	case l.leftHalted():
		h.carryOn(l)
	case lifecycle.HibernateAfter > 0 && time.Now().After(l.schedule.noSleepBefore) && l.closeIfIdle(lifecycle.HibernateAfter):
		reason := fmt.Sprintf("it was unused for its hibernate_after_seconds of %.0f", lifecycle.HibernateAfter.Seconds())
		err := h.hibernate(l, reason, func(*core.Sandbox) {})
		if h.reportSave(l, err); err != nil {
			l.schedule.noSleepBefore = time.Now().Add(sleepRetry)
		}
	case lifecycle.Autosave > 0 && time.Since(l.schedule.lastSave) >= lifecycle.Autosave:
		_, err := h.capture(l.ctx, l, newCapture(core.SavePoint), func(*store.Change) {})
		h.reportSave(l, err)
		l.schedule.lastSave = time.Now()
	}
}

// reportSave tells the owner of a save that nobody was waiting for, if it has failed.
func (h *Host) reportSave(l *live, err error) {
	if l.ctx.Err() != nil || (l.run != nil && l.run.ctx.Err() != nil) {
		return
	}
	if err != nil && !l.schedule.failing {
		h.Logger.Error("could not save a sandbox", "sandbox", l.id, "tenant", l.tenant, "error", err)
		h.note(l, l.record, core.Event{Time: now(), Type: core.EventSaveFailed, Reason: "it runs on, and its older save points are whole: " + core.Explain(err)})
	}
	l.schedule.failing = err != nil
}

// noticeCommands counts background commands as use. A guest that does not answer is idle.
func (l *live) noticeCommands() {
	l.mu.Lock()
	unwatched := l.unwatched
	l.mu.Unlock()
	if unwatched == 0 || l.record.Status != core.Running {
		return
	}
	ctx, stop := l.working(l.ctx)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	commands, err := l.run.Agent.Commands(ctx)
	if err != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	running := false
	for _, command := range commands {
		running = running || command.Exit == nil
		if used := time.Now().Add(-max(command.Idle, 0)); used.After(l.lastUsed) {
			l.lastUsed = used
		}
	}
	if !running && l.unwatched == unwatched {
		l.unwatched = 0
	}
}

// Lifecycle returns when a sandbox is saved, sleeps and ends, and how long it has been unused.
func (h *Host) Lifecycle(ctx context.Context, tenant, id string) (lifecycle core.Lifecycle, idle time.Duration, err error) {
	err = h.do(ctx, tenant, id, func(l *live) error {
		l.noticeCommands()
		lifecycle, idle = l.record.Lifecycle, l.idleNow()
		return nil
	})
	return lifecycle, idle, err
}

// ChangeLifecycle alters that, and starts the TTL afresh. It does not wake the sandbox.
func (h *Host) ChangeLifecycle(ctx context.Context, tenant, id string, change func(*core.Lifecycle)) (lifecycle core.Lifecycle, err error) {
	err = h.do(ctx, tenant, id, func(l *live) error {
		record := l.record
		change(&record.Lifecycle)
		lifecycle = record.Lifecycle
		switch {
		case record.Status == core.Hibernated && record.IsPaused():
			// Its lifetime has been running since ExpiresAt was set.
			if !record.ExpiresAt.IsZero() {
				record.AwakeBefore = l.record.Lifecycle.EffectiveMaxLifetime() - time.Until(record.ExpiresAt)
			}
			record.ExpiresAt = record.LifetimeEnd(now())
		case record.ExpiresAt.IsZero():
		case lifecycle.TTLApplies():
			record.ExpiresAt = now().Add(lifecycle.EffectiveTTL())
		default:
			record.ExpiresAt = time.Time{}
		}
		if err := h.validateLifecycle(lifecycle); err != nil {
			return err
		}
		defer l.touch()
		return h.commit(l, store.Change{Sandbox: record})
	})
	return lifecycle, err
}
