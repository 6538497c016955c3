package writes

import (
	"context"
	"sync/atomic"
	"time"

	"cubby/internal/core"
)

// Follower tells a browser call what its sandbox writes from the call's start on.
type Follower struct {
	// gate is nil for a sandbox that has no write rules.
	gate  *Gate
	after int64
	since time.Time
}

// Follow begins to follow a sandbox that runs on this host.
func (s *Service) Follow(sandboxID string) Follower {
	gate := s.ruledGate(sandboxID)
	if gate == nil {
		return Follower{}
	}
	return Follower{gate: gate, after: gate.journal.lastNumber(), since: core.Now()}
}

// IsHeld reports whether any of the sandbox's requests waits for a person.
func (f Follower) IsHeld() bool { return f.isHeldSince(time.Time{}) }

// IsNewlyHeld reports whether a request that the sandbox has made since Follow waits for a person.
func (f Follower) IsNewlyHeld() bool { return f.isHeldSince(f.since) }

func (f Follower) isHeldSince(since time.Time) bool {
	return f.gate != nil && f.gate.service.Approvals.has(func(approval core.Approval) bool {
		return approval.SandboxID == f.gate.sandboxID && !approval.CreatedAt.Before(since)
	})
}

// IsHeldSinceBefore reports whether a request that a sandbox made before a time still waits for a person.
func (s *Service) IsHeldSinceBefore(sandboxID string, before time.Time) bool {
	return s.Approvals.has(func(approval core.Approval) bool {
		return approval.SandboxID == sandboxID && approval.CreatedAt.Before(before)
	})
}

// Writes returns the first of the writes that the sandbox has made since Follow.
func (f Follower) Writes(ctx context.Context, limit int) ([]core.Write, error) {
	if f.gate == nil || f.gate.journal.lastNumber() == f.after {
		return nil, nil
	}
	return f.gate.service.List(ctx, f.gate.tenant, f.gate.sandboxID, f.after, limit)
}

// loginChecks counts the checks of the login that are running in a guest, and the writes that were refused meanwhile.
type loginChecks struct{ running, refusals atomic.Int64 }

func (c *loginChecks) isRunning() bool { return c.running.Load() > 0 }

func (c *loginChecks) noteRefusal() { c.refusals.Add(1) }

// BeginCheck marks the time for which Cubby checks the login in a sandbox's own browser. A guest cannot be trusted to
// say which requests are the check's, so the rules still apply. But nobody is asked to approve a page that they cannot
// see. End reports whether a write was refused meanwhile, which may be why the check has failed.
func (s *Service) BeginCheck(sandboxID string) (end func() (refused bool)) {
	gate := s.ruledGate(sandboxID)
	if gate == nil {
		return func() bool { return false }
	}
	before := gate.checks.refusals.Load()
	gate.checks.running.Add(1)
	return func() bool {
		gate.checks.running.Add(-1)
		return gate.checks.refusals.Load() > before
	}
}
