package egress

import (
	"context"
	"errors"
	"fmt"

	"cubby/internal/core"
	"cubby/internal/network/gateway"
	"cubby/internal/network/writes"
	"cubby/internal/storage/store"
)

// withWrites gives a sandbox's gate its current rules, and adds the gate to a policy if there are any.
func (m *Manager) withWrites(
	ctx context.Context, policy gateway.Policy, gate *writes.Gate, record core.Sandbox,
) (gateway.Policy, error) {
	ofProfile, err := m.ProfileWrites(ctx, record)
	if err != nil {
		return gateway.Policy{}, err
	}
	hasRules, err := gate.SetRules(ctx, ofProfile, record.Writes)
	if err != nil || !hasRules {
		return policy, err
	}
	return policy.WithWrites(gate), nil
}

// ProfileWrites returns the write rules that a sandbox has from its profile. A login sandbox has none: it runs no task,
// and a login is a write.
func (m *Manager) ProfileWrites(ctx context.Context, record core.Sandbox) (core.Writes, error) {
	if record.ProfileID == "" || record.ForLogin {
		return core.Writes{}, nil
	}
	profile, err := m.Store.Profiles.ByID(ctx, record.ProfileID)
	if errors.Is(err, store.ErrNotFound) {
		return core.Writes{Default: core.DenyWrite}, nil
	}
	if err != nil {
		return core.Writes{}, fmt.Errorf("read the profile's write rules: %w", err)
	}
	return profile.Writes, nil
}

// EditWrites changes a sandbox's write rules. It returns store.ErrNotFound if the sandbox has ended.
func (m *Manager) EditWrites(
	ctx context.Context, record core.Sandbox, edit func(core.SandboxWrites) (core.SandboxWrites, error), event core.Event,
) error {
	return m.changeSandbox(ctx, record, func() error { return m.Store.Sandboxes.EditWrites(ctx, record.ID, edit, event) })
}
