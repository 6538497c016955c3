package supervisor

import (
	"slices"

	"cubby/internal/core"
)

// phase is what a supervisor is doing with its sandbox. The phase is in memory only. The store has the sandbox's
// status, which says what a new server must do with the sandbox.
type phase string

const (
	// unowned: the supervisor has no record to look after. The record is not read or stored yet, or is another host's.
	unowned phase = "unowned"
	// asleep: the sandbox has no machine.
	asleep phase = "asleep"
	// starting: a machine is being restored, booted or adopted, or its login is being checked.
	starting phase = "starting"
	// serving: the machine takes calls. No other phase opens a session.
	serving phase = "serving"
	// closed: the machine takes no new calls, because it is about to be paused, saved or reset.
	closed phase = "closed"
	// paused: the sandbox's owner has stopped the machine's processors.
	paused phase = "paused"
	// ending: the sandbox is being destroyed, or is being saved for the next server.
	ending phase = "ending"
)

// nextPhases lists the legal changes of phase.
var nextPhases = map[phase][]phase{
	unowned:  {asleep},
	asleep:   {starting, closed, ending, unowned},
	starting: {serving, paused, closed, asleep, unowned},
	serving:  {closed, asleep, ending},
	closed:   {serving, paused, asleep},
	paused:   {serving, closed, asleep, ending},
	ending:   {unowned},
}

// enter changes the phase.
func (s *supervisor) enter(next phase) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enterLocked(next)
}

// enterLocked is enter for a caller that holds s.mu. An illegal change is a bug. It is logged and still made,
// because a panic would take every other sandbox's supervisor with it.
func (s *supervisor) enterLocked(next phase) {
	if next != s.phase && !slices.Contains(nextPhases[s.phase], next) {
		s.Logger.Error("illegal change of phase", "sandbox", s.id, "from", s.phase, "to", next)
	}
	s.phase = next
}

// reopen leaves the closed phase, for a sandbox that keeps its machine after all.
func (s *supervisor) reopen() {
	if s.record.Status == core.Paused {
		s.enter(paused)
		return
	}
	s.enter(serving)
}
