package supervisor

import (
	"context"
	"time"

	"cubby/internal/core"
)

// pollTimeout is how long the supervisor waits to hear whether a command is running.
const pollTimeout = 15 * time.Second

// activity is what keeps a sandbox from being idle. The supervisor's lock guards it.
type activity struct {
	// sessions counts the open sessions that count as use.
	sessions int
	lastUsed time.Time
	// lastHeld is when a write that its last use caused was last seen waiting for a person.
	lastHeld time.Time
	// background counts the times that a command may have been left running with no call waiting for it.
	background int
}

// touch resets the idle timer. Any goroutine may call it.
func (s *supervisor) touch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.activity.lastUsed = time.Now()
}

// noteBackgroundCommand makes the supervisor ask the guest before it counts the sandbox as idle.
// Any goroutine may call it.
func (s *supervisor) noteBackgroundCommand() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.activity.background++
}

// idleTime is how long a running sandbox has been unused. It is zero for a paused or hibernated sandbox.
// Any goroutine may call it.
func (s *supervisor) idleTime() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.idleTimeLocked()
}

func (s *supervisor) idleTimeLocked() time.Duration {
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

// closeIfIdle stops new calls from reaching a sandbox that has been unused for at least that long.
func (s *supervisor) closeIfIdle(atLeast time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.phase != serving || s.record.ForLogin || s.activity.sessions > 0 || s.idleTimeLocked() < atLeast {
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

// pollBackgroundCommands counts the guest's background commands as use. A guest that does not answer is idle.
func (s *supervisor) pollBackgroundCommands() {
	s.mu.Lock()
	noted := s.activity.background
	s.mu.Unlock()
	if noted == 0 || s.record.Status != core.Running || s.leftHalted() {
		return
	}
	ctx, unbind := s.vm.bind(s.ctx)
	defer unbind()
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	commands, err := s.vm.Agent.Commands(ctx)
	if err != nil {
		return
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	anyRunning := false
	for _, command := range commands {
		anyRunning = anyRunning || command.Exit == nil
		activeAt := time.Now().Add(-max(command.Idle, 0))
		if activeAt.After(s.activity.lastUsed) {
			s.activity.lastUsed = activeAt
		}
	}
	// A command that was noted during the poll may be missing from the answer.
	if !anyRunning && s.activity.background == noted {
		s.activity.background = 0
	}
}
