package supervisor

import (
	"time"

	"cubby/internal/core"
)

// activity is what keeps a sandbox from being idle. The supervisor's lock guards it.
type activity struct {
	// sessions counts the open sessions that count as use.
	sessions int
	// waiting counts the calls that have yet to get their sessions.
	waiting int
	// connections counts the open connections from clients. They count as use only while data flows.
	connections int
	lastUsed    time.Time
	// lastHeld is when a write that its last use caused was last seen waiting for a person.
	lastHeld time.Time
	// background counts the times that a command may have been left running with no call waiting for it.
	background int
	// commandRuns is set while such a command is known to run.
	commandRuns bool
}

// countSession adds a session that opens, with a change of +1, or takes away one that closes, with -1.
func (a *activity) countSession(kind sessionKind, change int) {
	switch kind {
	case countsAsUse:
		a.sessions += change
		a.lastUsed = time.Now()
	case connects:
		a.connections += change
	case observes:
	}
}

// touch resets the idle timer. Any goroutine may call it.
func (s *supervisor) touch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.activity.lastUsed = time.Now()
}

// idleTime is how long a running sandbox has been unused. It is zero for a paused or hibernated sandbox.
// Any goroutine may call it.
func (s *supervisor) idleTime() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.idleTimeLocked()
}

func (s *supervisor) idleTimeLocked() time.Duration {
	if s.activity.waiting > 0 {
		return 0
	}
	return s.unusedTimeLocked()
}

// unusedTimeLocked is idleTimeLocked, except that a call that only waits does not count as use.
func (s *supervisor) unusedTimeLocked() time.Duration {
	if s.activity.sessions > 0 || s.record.Status != core.Running {
		return 0
	}
	return min(time.Since(s.activity.lastUsed), time.Since(s.activity.lastHeld))
}

func (s *supervisor) inUse() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.activity.sessions > 0
}

// closeIfIdle stops new calls from reaching a sandbox that has been idle for at least that long.
// The measure is idleTimeLocked or unusedTimeLocked.
func (s *supervisor) closeIfIdle(measure func() time.Duration, atLeast time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.phase != serving || s.record.ForLogin || s.activity.sessions > 0 || measure() < atLeast {
		return false
	}
	s.enterLocked(closed)
	return true
}

// pollHeldWrites counts a wait for a person as use, since a client that waits for its click sends nothing meanwhile.
// A write that a page makes long after the last use does not count, or a page that polls would never be idle.
func (s *supervisor) pollHeldWrites() {
	const causedWithin = 10 * time.Second
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Egress.Writes.IsHeldSinceBefore(s.id, s.activity.lastUsed.Add(causedWithin)) {
		s.activity.lastHeld = time.Now()
	}
}
