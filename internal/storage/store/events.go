package store

import (
	"context"

	"cubby/internal/core"
)

// MaxEvents is how many of a sandbox's newest events are kept. A sandbox that sleeps and wakes for years has many.
const MaxEvents = 1000

type eventRow struct {
	Number     column `db:"number"`
	Time       column `db:"time"`
	Type       column `db:"type"`
	Reason     column `db:"reason"`
	SnapshotID column `db:"snapshot_id"`
	Lost       column `db:"lost"`
}

func bindEvent(key columnKey, e *core.Event) eventRow {
	return eventRow{
		Number:     plain(&e.Number),
		Time:       asTime(&e.Time),
		Type:       plain(&e.Type),
		Reason:     key.text(eventReason, &e.Reason),
		SnapshotID: plain(&e.SnapshotID),
		Lost:       asDuration(&e.Lost),
	}
}

var eventTable = newTable("events", bindEvent)

// addEvents numbers and appends a sandbox's events, and deletes the oldest beyond MaxEvents.
func addEvents(ctx context.Context, tx querier, id string, events ...core.Event) error {
	if len(events) == 0 {
		return nil
	}
	next, err := get[int64](ctx, tx, "SELECT COALESCE(MAX(number) + 1, 0) FROM events WHERE sandbox_id = $1", id)
	if err != nil {
		return err
	}
	for _, event := range events {
		event.Number = next
		next++
		row := struct {
			eventRow
			SandboxID string `db:"sandbox_id"`
		}{bindEvent(tx.key, &event), id}
		if err := tx.insert(ctx, "events", row); err != nil {
			return err
		}
	}
	if next <= MaxEvents {
		return nil
	}
	return tx.exec(ctx, "DELETE FROM events WHERE sandbox_id = $1 AND number < $2", id, next-MaxEvents)
}

// EventStore keeps each sandbox's events.
type EventStore struct{ *database }

// List returns a sandbox's events in order, starting at the given number.
func (s EventStore) List(ctx context.Context, id string, from int64) ([]core.Event, error) {
	return eventTable.list(ctx, s.reader(), "WHERE sandbox_id = $1 AND number >= $2 ORDER BY number", id, from)
}

// Add appends an event to a live sandbox. A sandbox that is stopping or has ended gives ErrNotFound.
func (s EventStore) Add(ctx context.Context, id string, event core.Event) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		const query = "SELECT id FROM sandboxes WHERE id = $1 AND ended_at IS NULL AND status <> $2"
		if _, err := get[string](ctx, tx, query, id, core.Stopping); err != nil {
			return err
		}
		return addEvents(ctx, tx, id, event)
	})
}
