package netpolicy

import (
	"context"

	"cubby/internal/core"
	"cubby/internal/network/writes/rules"
)

// InheritWrites binds a sandbox by the write rules of the snapshot that it is being reset to.
// The snapshot may hold a login, which must not shed its rules through a reset.
func (s *Service) InheritWrites(ctx context.Context, record core.Sandbox, target core.Snapshot) error {
	if len(target.Writes) == 0 {
		return nil
	}
	stored, err := s.config.Records.Stored(ctx, record.Tenant, record.ID)
	if err != nil {
		return err
	}
	inherit := func(writes core.SandboxWrites) (core.SandboxWrites, error) { return writes.Inheriting(target.Writes) }
	next, err := inherit(stored.Writes)
	if err != nil || len(next.Inherited) == len(stored.Writes.Inherited) {
		return err
	}
	return s.editWrites(ctx, record.Tenant, record.ID, "it took the write rules of snapshot "+target.ID, inherit)
}

// Remember has a sandbox answer the requests that a rule names as a person has, where it would otherwise ask again.
func (s *Service) Remember(ctx context.Context, tenant, id string, action core.WriteAction, rule core.WriteRule) error {
	reason := "a person's decision was remembered: " + string(action) + " " + rule.Label()
	return s.editWrites(ctx, tenant, id, reason, func(writes core.SandboxWrites) (core.SandboxWrites, error) {
		writes.Remembered = writes.Remembered.With(action, rule)
		return writes, rules.Validate(writes.Remembered)
	})
}

func (s *Service) editWrites(
	ctx context.Context, tenant, id, reason string, edit func(core.SandboxWrites) (core.SandboxWrites, error),
) error {
	return s.change(ctx, tenant, id, core.EventWritesChanged, reason, func(record core.Sandbox, event core.Event) error {
		return s.config.Egress.EditWrites(ctx, record, edit, event)
	})
}
