package supervisor

import (
	"fmt"
	"slices"
	"time"

	"cubby/internal/core"
)

const (
	// minDelay keeps a sandbox with a tiny TTL from spinning its supervisor.
	minDelay = 100 * time.Millisecond
	// hibernateRetry is how soon an idle hibernation that failed is tried again.
	hibernateRetry = 30 * time.Second
	// repairRetry is how soon the supervisor tries again to store a record, or to unhalt a guest.
	repairRetry = 5 * time.Second
)

// schedule is what a supervisor does by itself, and when.
type schedule struct {
	lastSave          time.Time
	noHibernateBefore time.Time
	// savesFailing is set while saves fail, so that a full disk makes one event and not thousands.
	savesFailing bool
	// recoverAt, unless zero, is when to try a recovery.
	recoverAt time.Time
	crashes   []time.Time
}

// countCrash notes a crash, and returns how many there have been within the crash window.
func (s *schedule) countCrash() int {
	s.crashes = slices.DeleteFunc(s.crashes, func(at time.Time) bool { return time.Since(at) > crashWindow })
	s.crashes = append(s.crashes, time.Now())
	return len(s.crashes)
}

// untilDue is the least time before the supervisor has something to do by itself.
func (s *supervisor) untilDue() time.Duration {
	lifecycle := s.record.Lifecycle
	delay := time.Hour
	if !s.schedule.recoverAt.IsZero() {
		delay = time.Until(s.schedule.recoverAt)
	}
	if s.stored.lags || s.leftHalted() {
		delay = min(delay, repairRetry)
	}
	if limit := lifecycle.EffectiveMaxLifetime(); limit > 0 && s.vm != nil {
		delay = min(delay, limit-s.record.Awake(time.Now()))
	}
	if s.record.Status != core.Running {
		return max(delay, minDelay)
	}
	idle := s.idleTime()
	if lifecycle.TTLApplies() {
		delay = min(delay, lifecycle.EffectiveTTL()-idle)
	}
	if lifecycle.HibernateAfter > 0 {
		delay = min(delay, max(lifecycle.HibernateAfter-idle, time.Until(s.schedule.noHibernateBefore)))
	}
	if lifecycle.Autosave > 0 {
		delay = min(delay, lifecycle.Autosave-time.Since(s.schedule.lastSave))
	}
	return max(delay, minDelay)
}

// doWhatIsDue repairs, recovers, expires, hibernates or autosaves the sandbox, as its record and its timers say.
func (s *supervisor) doWhatIsDue() {
	if s.stored.lags {
		s.commitOrRetry(s.record)
	}
	if s.vm == nil {
		if hasCome(s.schedule.recoverAt) {
			s.recover()
		}
		return
	}
	s.pollBackgroundCommands()
	s.pollHeldWrites()
	s.expireIfUnused()
	if s.ctx.Err() != nil || s.record.Status != core.Running {
		return
	}
	if s.leftHalted() {
		s.unhaltOrLog()
		return
	}
	hibernated := s.hibernateIfIdle()
	if !hibernated {
		s.autosaveIfDue()
	}
}

// hasCome reports whether a time is set, and is now or past.
func hasCome(at time.Time) bool { return !at.IsZero() && !time.Now().Before(at) }

// expireIfUnused ends a sandbox with a machine whose TTL or lifetime has run out.
func (s *supervisor) expireIfUnused() {
	// Under the same lock as a new session: either the session is counted, or it sees the end.
	s.mu.Lock()
	defer s.mu.Unlock()
	reason := s.record.Lifecycle.Expiry(s.record.Awake(time.Now()), s.idleTimeLocked())
	if reason != "" {
		s.end(core.EventExpired, reason)
	}
}

// hibernateIfIdle reports whether it has tried to hibernate the sandbox.
func (s *supervisor) hibernateIfIdle() bool {
	after := s.record.Lifecycle.HibernateAfter
	if after == 0 || time.Now().Before(s.schedule.noHibernateBefore) {
		return false
	}
	if !s.closeIfIdle(s.idleTimeLocked, after) {
		return false
	}
	err := s.hibernate(fmt.Sprintf("it was unused for its hibernate_after_seconds of %.0f", after.Seconds()), nil)
	s.reportSave(err)
	if err != nil {
		s.schedule.noHibernateBefore = time.Now().Add(hibernateRetry)
	}
	return true
}

func (s *supervisor) autosaveIfDue() {
	interval := s.record.Lifecycle.Autosave
	if interval == 0 || time.Since(s.schedule.lastSave) < interval {
		return
	}
	_, err := s.capture(s.ctx, captureAs(core.SavePoint))
	s.reportSave(err)
	s.schedule.lastSave = time.Now()
}

// reportSave tells the sandbox's owner when a save that no caller was waiting for has failed.
func (s *supervisor) reportSave(err error) {
	if s.ctx.Err() != nil || (s.vm != nil && s.vm.ctx.Err() != nil) {
		return
	}
	if err != nil && !s.schedule.savesFailing {
		s.Logger.Error("could not save a sandbox", "sandbox", s.id, "tenant", s.tenant, "error", err)
		reason := "it runs on, and its older save points are whole: " + core.Explain(err)
		s.commitOrRetry(s.record, newEvent(core.EventSaveFailed, reason))
	}
	s.schedule.savesFailing = err != nil
}
