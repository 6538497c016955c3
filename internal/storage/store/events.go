package store

import (
	"context"
	"database/sql"

	"cubby/internal/core"
)

// MaxEvents is how many of a sandbox's newest events are kept. One that sleeps and wakes for years has many.
const MaxEvents = 1000

func (s *Store) addEvents(ctx context.Context, tx *sql.Tx, id string, events []core.Event) error {
	for _, event := range events {
		var number int64
		if err := tx.QueryRowContext(ctx, `INSERT INTO events (sandbox_id, number, time, type, reason, snapshot_id, lost)
			SELECT $1, COALESCE(MAX(number) + 1, 0), $2, $3, $4, $5, $6 FROM events WHERE sandbox_id = $1 RETURNING number`,
			id, asTime{&event.Time}, event.Type, s.key.text(eventReason, &event.Reason), event.SnapshotID, asDuration{&event.Lost}).Scan(&number); err != nil {
			return err
		}
		if number >= MaxEvents {
			if _, err := tx.ExecContext(ctx, "DELETE FROM events WHERE sandbox_id = $1 AND number <= $2", id, number-MaxEvents); err != nil {
				return err
			}
		}
	}
	return nil
}

// Events returns a sandbox's events in order, from the one with a given number.
func (s *Store) Events(ctx context.Context, id string, from int64) ([]core.Event, error) {
	return all(ctx, s.db, func(e *core.Event) []any {
		return []any{&e.Number, asTime{&e.Time}, &e.Type, s.key.text(eventReason, &e.Reason), &e.SnapshotID, asDuration{&e.Lost}}
	}, "SELECT number, time, type, reason, snapshot_id, lost FROM events WHERE sandbox_id = $1 AND number >= $2 ORDER BY number", id, from)
}

// AddEvent adds one to a sandbox. For one that has ended, that is ErrNotFound.
func (s *Store) AddEvent(ctx context.Context, id string, event core.Event) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if _, err := one(ctx, tx, asID, "SELECT id FROM sandboxes WHERE id = $1 AND ended_at IS NULL AND status <> $2", id, core.Stopping); err != nil {
			return err
		}
		return s.addEvents(ctx, tx, id, []core.Event{event})
	})
}
