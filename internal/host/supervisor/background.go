package supervisor

import (
	"context"
	"time"

	"cubby/internal/core"
	"cubby/internal/sys/syncx"
)

const (
	// pollTimeout is how long the supervisor waits to hear whether a command is running.
	pollTimeout = 15 * time.Second
	// A guest is first asked about its commands after minPollGap, and then less and less often.
	minPollGap, maxPollGap = 500 * time.Millisecond, 8 * time.Second
)

// noteBackgroundCommand makes the supervisor ask the guest before it counts the sandbox as idle.
// IsKnown says that a command was started, and not just that one might be running. Any goroutine may call it.
func (s *supervisor) noteBackgroundCommand(v *vm, isKnown bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.vm != v {
		return // the next machine is asked when it starts
	}
	s.activity.background++
	s.activity.commandRuns = s.activity.commandRuns || isKnown
	if !v.commandsWatched {
		v.commandsWatched = true
		go s.watchCommands(v)
	}
}

// watchCommands polls a guest until none of its commands runs, so that its machine can give its headroom back.
func (s *supervisor) watchCommands(v *vm) {
	for gap := minPollGap; ; gap = min(2*gap, maxPollGap) {
		if err := syncx.Sleep(v.ctx, gap); err != nil || s.ctx.Err() != nil {
			return
		}
		s.mu.Lock()
		isDone := s.activity.background == 0
		v.commandsWatched = !isDone
		// While a call is open, the machine keeps its headroom anyway.
		isWorthAsking := s.phase == serving && s.activity.sessions == 0
		s.mu.Unlock()
		if isDone {
			return
		}
		if isWorthAsking {
			s.pollCommandsOf(v)
		}
	}
}

// pollBackgroundCommands counts the guest's background commands as use. A guest that does not answer is idle.
func (s *supervisor) pollBackgroundCommands() {
	if s.record.Status == core.Running && s.vm != nil && !s.leftHalted() {
		s.pollCommandsOf(s.vm)
	}
}

// pollCommandsOf asks a guest about its commands, if any may be running. Any goroutine may call it.
func (s *supervisor) pollCommandsOf(v *vm) {
	s.mu.Lock()
	noted := s.activity.background
	s.mu.Unlock()
	if noted == 0 {
		return
	}
	ctx, unbind := v.bind(s.ctx)
	defer unbind()
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	commands, err := v.Agent.Commands(ctx)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.vm != v {
		return
	}
	anyRunning := false
	for _, command := range commands {
		anyRunning = anyRunning || command.Exit == nil
		activeAt := time.Now().Add(-max(command.Idle, 0))
		if activeAt.After(s.activity.lastUsed) {
			s.activity.lastUsed = activeAt
		}
	}
	// A command that was noted during the poll may be missing from the answer.
	if s.activity.background != noted {
		return
	}
	s.activity.commandRuns = anyRunning
	if err == nil && !anyRunning {
		s.activity.background = 0
	}
}
