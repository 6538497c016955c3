package store

import (
	"context"
	"database/sql"

	"cubby/internal/core"
)

const egressColumns = "number, time, host, port, allowed, reason, bytes_in, bytes_out"

func (k columnKey) egressFields(e *core.Egress) []any {
	return []any{
		&e.Number, asTime{&e.Time}, k.text(egressHost, &e.Host), &e.Port,
		&e.Allowed, k.text(egressReason, &e.Reason), &e.BytesIn, &e.BytesOut,
	}
}

// Egress returns a sandbox's saved verdicts, oldest first.
func (s *Store) Egress(ctx context.Context, id string) ([]core.Egress, error) {
	return all(ctx, s.db, s.key.egressFields, "SELECT "+egressColumns+" FROM egress WHERE sandbox_id = $1 ORDER BY number", id)
}

// SaveEgress adds or updates some of a sandbox's verdicts, and removes others.
func (s *Store) SaveEgress(ctx context.Context, id string, changed []core.Egress, dropped []int64) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		put, err := tx.PrepareContext(ctx, insert("egress", egressColumns+", sandbox_id")+" ON CONFLICT (sandbox_id, number) DO UPDATE SET bytes_in = $7, bytes_out = $8")
		if err != nil {
			return err
		}
		defer put.Close()
		for _, entry := range changed {
			if _, err := put.ExecContext(ctx, append(s.key.egressFields(&entry), id)...); err != nil {
				return err
			}
		}
		for _, number := range dropped {
			if _, err := tx.ExecContext(ctx, "DELETE FROM egress WHERE sandbox_id = $1 AND number = $2", id, number); err != nil {
				return err
			}
		}
		return nil
	})
}

// SetProxy replaces the proxy of a sandbox. For one that has ended, that is ErrNotFound.
func (s *Store) SetProxy(ctx context.Context, id string, proxy core.Proxy, event core.Event) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := requireRow(tx.ExecContext(ctx, update("sandboxes", "proxy", "id")+" AND ended_at IS NULL", asJSON{&proxy}, id)); err != nil {
			return err
		}
		return s.addEvents(ctx, tx, id, []core.Event{event})
	})
}
