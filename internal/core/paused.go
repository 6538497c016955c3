package core

import "time"

// IsPaused reports whether the sandbox's owner has paused it. It must then run no code until it is resumed.
//
// A paused sandbox that loses its machine is stored as hibernated, and gets a new machine only when it is resumed:
// on gVisor, a guest's processes run from the instant that it is restored.
func (s Sandbox) IsPaused() bool {
	return s.Status == Paused || (s.Status == Hibernated && s.RecoverTo == Paused)
}

// ShownStatus is the status that clients see.
func (s Sandbox) ShownStatus() Status {
	if s.IsPaused() {
		return Paused
	}
	return s.Status
}

// LifetimeEnd returns when the sandbox's max lifetime ends if it stays paused from now on, or zero for never.
// The sandbox must have no machine, so that AwakeBefore is all the time that it has used.
func (s Sandbox) LifetimeEnd(now time.Time) time.Time {
	limit := s.Lifecycle.EffectiveMaxLifetime()
	if limit == 0 {
		return time.Time{}
	}
	return now.Add(limit - s.AwakeBefore).Truncate(time.Millisecond)
}

// Overdue returns why a sandbox with no machine must end, or "" if its time has not run out.
func (s Sandbox) Overdue(now time.Time) string {
	if s.Status != Hibernated || s.ExpiresAt.IsZero() || now.Before(s.ExpiresAt) {
		return ""
	}
	if s.IsPaused() {
		return s.Lifecycle.Expiry(s.Lifecycle.EffectiveMaxLifetime(), 0)
	}
	return s.Lifecycle.Expiry(0, s.Lifecycle.EffectiveTTL())
}
