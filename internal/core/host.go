package core

import (
	"slices"
	"time"
)

// Host is one of a fleet's.
type Host struct {
	Name, Address string
	// Lapsed is set once its lease has ended, and Lost once another has freed what it had.
	Lapsed, Lost, Draining bool
	HostReport
}

// HostReport is what a host says of itself as it renews its lease.
type HostReport struct {
	Version string `json:"version"`
	// Platform and Isolation are empty until it has had an image to probe with.
	Platform     Platform  `json:"platform"`
	Isolation    Isolation `json:"isolation"`
	Ready        bool      `json:"ready"`
	MemoryLeftMB int64     `json:"memory_left_mb"`
}

// Up reports whether it can be asked for something.
func (h Host) Up() bool { return !h.Lapsed && !h.Lost }

// Recoverable reports whether a sandbox comes back when its machine is lost.
func (s Sandbox) Recoverable() bool {
	return s.Saved || s.Lifecycle.Autosave > 0 || (s.Lifecycle.Lasting() && !s.SavedAt.IsZero())
}

// Asleep returns the record of a sandbox whose machine ends at a given time.
func (s Sandbox) Asleep(at time.Time) Sandbox {
	s.AwakeBefore, s.StoppedAt, s.Status = s.Awake(at), at, Hibernated
	return s
}

// Stranded is Asleep for a sandbox that nobody has put to sleep. A task's TTL goes on running, or it might stay for ever.
// A paused sandbox stays paused, and its lifetime goes on running.
func (s Sandbox) Stranded(at time.Time) Sandbox {
	if s.Status != Hibernated && !s.Lifecycle.Lasting() {
		s.ExpiresAt = time.Now().UTC().Truncate(time.Millisecond).Add(s.Lifecycle.EffectiveTTL())
	}
	paused := s.IsPaused()
	s = s.Asleep(at)
	s.ComeBackAs = Running
	if paused {
		s.ComeBackAs, s.ExpiresAt = Paused, s.LifetimeEnd(time.Now().UTC())
	}
	return s
}

// AfterLoss returns what becomes of a sandbox whose host's disk is out of reach. It is given its save points, oldest first, and returns the ids of those that go.
// One that fails keeps them, in case that host comes back.
func AfterLoss(s Sandbox, points []Snapshot, reason string, at time.Time) (_ Sandbox, superseded []string, events []Event) {
	durable := slices.DeleteFunc(slices.Clone(points), func(point Snapshot) bool { return !point.Durable })
	if s.Status == Stopping || s.Status == Creating || s.Errand {
		if s.Status != Stopping {
			events = []Event{{Time: at, Type: EventDeleted, Reason: reason}}
		}
		if s.Status = Deleted; s.Failure != "" {
			s.Status = Failed
		}
		return s, nil, events
	}
	if len(points) > 0 && !points[len(points)-1].Durable {
		s.Saved = false
	}
	if len(points) > 0 && len(durable) == 0 {
		reason += " before any of its save points was durable"
	}
	if (len(points) > 0 && len(durable) == 0) || (s.Status != Hibernated && !s.Recoverable()) {
		s.Status, s.Failure, s.ComeBackAs = Failed, reason, ""
		return s, nil, []Event{{Time: at, Type: EventLost, Reason: reason}}
	}
	for _, point := range points {
		if point.Durable {
			s.SavedAt = point.CreatedAt
		} else {
			superseded = append(superseded, point.ID)
		}
	}
	if !s.Saved {
		events = []Event{{Time: at, Type: EventCrashed, Reason: reason}}
	}
	if s.Status != Hibernated && s.Saved {
		s = s.Stranded(s.StartedAt)
	} else if s.Status != Hibernated {
		s = s.Stranded(at)
	}
	return s, superseded, events
}

// Admits refuses machines that would be, in all, over the tenant's quota.
func (t Tenant) Admits(count, memoryMB, diskMB int) error {
	for _, bound := range []struct {
		name       string
		total, max int
	}{
		{"max_sandboxes", count, t.Quota.MaxSandboxes},
		{"max_memory_mb", memoryMB, t.Quota.MaxMemoryMB},
		{"max_disk_mb", diskMB, t.Quota.MaxDiskMB},
	} {
		if bound.max > 0 && bound.total > bound.max {
			return Errorf(CodeQuotaExceeded, "this sandbox would take tenant %s to %d, and its %s is %d; delete a sandbox, or ask an admin to raise the quota",
				t.Name, bound.total, bound.name, bound.max)
		}
	}
	return nil
}

// Pinned reports whether all of a profile's sandboxes must run on one host, whose memory has its jar or its turn.
func (p Profile) Pinned() bool { return p.Sealed || p.Exclusive }
