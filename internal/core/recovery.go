package core

import (
	"slices"
	"time"
)

// Recoverable reports whether a sandbox gets a new machine after it has lost one.
func (s Sandbox) Recoverable() bool {
	return s.CleanSinceSnapshot || s.Lifecycle.Autosave > 0 || (s.Lifecycle.Lasting() && !s.SavedAt.IsZero())
}

// Asleep returns the sandbox's record as hibernated, with its machine ended at the given time.
func (s Sandbox) Asleep(at time.Time) Sandbox {
	s.AwakeBefore = s.Awake(at)
	s.StoppedAt = at
	s.Status = Hibernated
	return s
}

// AwaitingRecovery is Asleep for a sandbox that has lost its machine without being asked to hibernate.
//
// A task's TTL goes on running, or else the sandbox might stay for ever.
// A paused sandbox stays paused, and its max lifetime goes on running.
func (s Sandbox) AwaitingRecovery(at time.Time) Sandbox {
	if s.Status != Hibernated && !s.Lifecycle.Lasting() {
		s.ExpiresAt = time.Now().UTC().Truncate(time.Millisecond).Add(s.Lifecycle.EffectiveTTL())
	}
	wasPaused := s.IsPaused()
	s = s.Asleep(at)
	s.RecoverTo = Running
	if wasPaused {
		s.RecoverTo = Paused
		s.ExpiresAt = s.LifetimeEnd(time.Now().UTC())
	}
	return s
}

// AfterLoss returns the new record of a sandbox whose host's disk is out of reach, and the events to add.
//
// It takes the sandbox's save points, oldest first, and returns the ids of those that were only on that disk.
// A sandbox that fails keeps all its save points, in case the host comes back.
func AfterLoss(
	s Sandbox, points []Snapshot, reason string, at time.Time,
) (_ Sandbox, superseded []string, events []Event) {
	if s.Status == Stopping || s.Status == Creating || s.ForLogin {
		if s.Status != Stopping {
			events = []Event{{Time: at, Type: EventDeleted, Reason: reason}}
		}
		s.Status = Deleted
		if s.Failure != "" {
			s.Status = Failed
		}
		return s, nil, events
	}

	if len(points) > 0 && !points[len(points)-1].Durable {
		s.CleanSinceSnapshot = false
	}
	allPointsLost := len(points) > 0 && !slices.ContainsFunc(points, func(point Snapshot) bool { return point.Durable })
	if allPointsLost {
		reason += " before any of its save points was durable"
	}
	hadMachine := s.Status != Hibernated
	if allPointsLost || (hadMachine && !s.Recoverable()) {
		s.Status = Failed
		s.Failure = reason
		s.RecoverTo = ""
		return s, nil, []Event{{Time: at, Type: EventLost, Reason: reason}}
	}

	for _, point := range points {
		if point.Durable {
			s.SavedAt = point.CreatedAt
		} else {
			superseded = append(superseded, point.ID)
		}
	}
	stoppedAt := s.StartedAt // a sandbox that has not run since its save point has used no time
	if !s.CleanSinceSnapshot {
		stoppedAt = at
		events = []Event{{Time: at, Type: EventCrashed, Reason: reason}}
	}
	if hadMachine {
		s = s.AwaitingRecovery(stoppedAt)
	}
	return s, superseded, events
}
