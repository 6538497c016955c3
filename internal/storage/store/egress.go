package store

import (
	"context"

	"cubby/internal/core"
)

type egressRow struct {
	Number   column `db:"number"`
	Time     column `db:"time"`
	Host     column `db:"host"`
	Port     column `db:"port"`
	Allowed  column `db:"allowed"`
	Reason   column `db:"reason"`
	BytesIn  column `db:"bytes_in"`
	BytesOut column `db:"bytes_out"`
}

func bindEgress(key columnKey, e *core.Egress) egressRow {
	return egressRow{
		Number:   plain(&e.Number),
		Time:     asTime(&e.Time),
		Host:     key.text(egressHost, &e.Host),
		Port:     plain(&e.Port),
		Allowed:  plain(&e.Allowed),
		Reason:   key.text(egressReason, &e.Reason),
		BytesIn:  plain(&e.BytesIn),
		BytesOut: plain(&e.BytesOut),
	}
}

// sandboxEgressRow is a whole row of the table.
type sandboxEgressRow struct {
	egressRow
	SandboxID string `db:"sandbox_id"`
}

var (
	egressTable  = newTable("egress", bindEgress)
	upsertEgress = insertStatement("egress", sandboxEgressRow{}) +
		" ON CONFLICT (sandbox_id, number) DO UPDATE SET bytes_in = :bytes_in, bytes_out = :bytes_out"
)

// EgressStore keeps each sandbox's egress log.
type EgressStore struct{ *database }

// List returns a sandbox's saved egress log, oldest first.
func (s EgressStore) List(ctx context.Context, id string) ([]core.Egress, error) {
	return egressTable.list(ctx, s.reader(), "WHERE sandbox_id = $1 ORDER BY number", id)
}

// Save adds or updates entries of a sandbox's egress log, and removes those with the dropped numbers.
func (s EgressStore) Save(ctx context.Context, id string, changed []core.Egress, dropped []int64) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		upsert, err := tx.db.PrepareNamedContext(ctx, upsertEgress)
		if err != nil {
			return statementError(upsertEgress, err)
		}
		defer upsert.Close()
		for _, entry := range changed {
			if _, err := upsert.ExecContext(ctx, sandboxEgressRow{bindEgress(tx.key, &entry), id}); err != nil {
				return statementError(upsertEgress, err)
			}
		}
		for _, number := range dropped {
			if err := tx.exec(ctx, "DELETE FROM egress WHERE sandbox_id = $1 AND number = $2", id, number); err != nil {
				return err
			}
		}
		return nil
	})
}
