package store

import (
	"context"
	"errors"

	"cubby/internal/core"
)

// NetworkEdit returns what a stored policy becomes. It runs in the transaction, so that no other edit is lost.
type NetworkEdit func(core.Network) (core.Network, error)

// EditNetwork changes a live sandbox's policy, and returns the result. A sandbox that has ended gives ErrNotFound.
func (s SandboxStore) EditNetwork(
	ctx context.Context, id string, edit NetworkEdit, event core.Event,
) (core.Network, error) {
	return writeReturning(ctx, s.database, func(ctx context.Context, tx querier) (core.Network, error) {
		record, err := sandboxTable.get(ctx, tx, "WHERE id = $1 AND ended_at IS NULL", id)
		if err != nil {
			return core.Network{}, err
		}
		network, err := edit(record.Network)
		if err != nil {
			return core.Network{}, err
		}
		if err := tx.exec(ctx, "UPDATE sandboxes SET network = $1 WHERE id = $2", asJSON(&network), id); err != nil {
			return core.Network{}, err
		}
		return network, addEvents(ctx, tx, id, event)
	})
}

// EditNetwork changes a tenant's policy. It adds the tenant if that is new.
func (s TenantStore) EditNetwork(ctx context.Context, name string, edit NetworkEdit) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		tenant, err := tenantTable.get(ctx, tx, "WHERE name = $1", name)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		network, err := edit(tenant.Network)
		if err != nil {
			return err
		}
		return tx.exec(ctx, `INSERT INTO tenants (name, network) VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET network = $2`, name, asJSON(&network))
	})
}

// SetProxy replaces a live sandbox's proxy. A sandbox that has ended gives ErrNotFound.
func (s SandboxStore) SetProxy(ctx context.Context, id string, proxy core.Proxy, event core.Event) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		const statement = "UPDATE sandboxes SET proxy = $1 WHERE id = $2 AND ended_at IS NULL"
		if err := tx.execOne(ctx, statement, asJSON(&proxy), id); err != nil {
			return err
		}
		return addEvents(ctx, tx, id, event)
	})
}
