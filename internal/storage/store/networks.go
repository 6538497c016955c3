package store

import (
	"context"
	"database/sql"
	"errors"

	"cubby/internal/core"
)

// NetworkEdit returns what a stored policy becomes. It runs in the transaction, so that no other edit is lost.
type NetworkEdit func(core.Network) (core.Network, error)

func asNetwork(network *core.Network) []any { return []any{asJSON{network}} }

// EditNetwork changes the policy of a sandbox, and returns the outcome. For one that has ended, that is ErrNotFound.
func (s *Store) EditNetwork(ctx context.Context, id string, edit NetworkEdit, event core.Event) (network core.Network, err error) {
	err = s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		stored, err := one(ctx, tx, asNetwork, "SELECT network FROM sandboxes WHERE id = $1 AND ended_at IS NULL", id)
		if err != nil {
			return err
		}
		network, err = edit(stored)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, update("sandboxes", "network", "id"), asJSON{&network}, id)
		if err != nil {
			return err
		}
		return s.addEvents(ctx, tx, id, []core.Event{event})
	})
	return network, err
}

// EditTenantNetwork changes a tenant's policy. It adds the tenant if that is new.
func (s *Store) EditTenantNetwork(ctx context.Context, name string, edit NetworkEdit) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		stored, err := one(ctx, tx, asNetwork, "SELECT network FROM tenants WHERE name = $1", name)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		network, err := edit(stored)
		if err != nil {
			return err
		}
		statement := insert("tenants", "name, network") + " ON CONFLICT (name) DO UPDATE SET network = $2"
		_, err = tx.ExecContext(ctx, statement, name, asJSON{&network})
		return err
	})
}
