package supervisor

import (
	"context"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// Lifecycle returns the rules by which a sandbox is saved, hibernated and ended, and how long it has been unused.
func (r *Registry) Lifecycle(
	ctx context.Context, tenant, id string,
) (lifecycle core.Lifecycle, idle time.Duration, err error) {
	err = r.do(ctx, tenant, id, func(s *supervisor) error {
		s.pollBackgroundCommands()
		lifecycle, idle = s.record.Lifecycle, s.idleTime()
		return nil
	})
	return lifecycle, idle, err
}

// ChangeLifecycle changes those rules, and starts the TTL afresh. It does not wake the sandbox.
func (r *Registry) ChangeLifecycle(
	ctx context.Context, tenant, id string, change func(*core.Lifecycle),
) (lifecycle core.Lifecycle, err error) {
	err = r.do(ctx, tenant, id, func(s *supervisor) error {
		lifecycle = s.record.Lifecycle
		change(&lifecycle)
		if err := s.Retention.CheckLifecycle(lifecycle); err != nil {
			return err
		}
		defer s.touch()
		return s.commit(store.Change{Sandbox: withLifecycle(s.record, lifecycle)})
	})
	return lifecycle, err
}

// withLifecycle returns a record with new rules. A sandbox with no machine also gets the expiry that they imply.
func withLifecycle(record core.Sandbox, lifecycle core.Lifecycle) core.Sandbox {
	oldLifetime := record.Lifecycle.EffectiveMaxLifetime()
	record.Lifecycle = lifecycle
	switch {
	case record.Status == core.Hibernated && record.IsPaused():
		// A paused sandbox's lifetime has been running since ExpiresAt was set.
		if !record.ExpiresAt.IsZero() {
			record.AwakeBefore = oldLifetime - time.Until(record.ExpiresAt)
		}
		record.ExpiresAt = record.LifetimeEnd(core.Now())
	case record.ExpiresAt.IsZero():
	case lifecycle.TTLApplies():
		record.ExpiresAt = core.ExpiryAfter(lifecycle.EffectiveTTL())
	default:
		record.ExpiresAt = time.Time{}
	}
	return record
}
