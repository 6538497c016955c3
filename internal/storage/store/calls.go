package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"cubby/internal/core"
)

// Call is a request that must not run twice.
type Call struct {
	ID, Fingerprint string
	// SealedOutcome is nil until it has ended.
	SealedOutcome []byte
	ChangedAt     time.Time
}

const callColumns = "id, fingerprint, sealed_outcome, changed_at"

func callFields(c *Call) []any {
	return []any{&c.ID, &c.Fingerprint, &c.SealedOutcome, asTime{&c.ChangedAt}}
}

// Call returns one that has changed since a time.
func (s *Store) Call(ctx context.Context, id string, since time.Time) (Call, error) {
	return one(ctx, s.db, callFields, "SELECT "+callColumns+" FROM calls WHERE id = $1 AND changed_at >= $2", id, asTime{&since})
}

// PutCall adds or replaces one, and forgets those that last changed before a time.
func (s *Store) PutCall(ctx context.Context, call Call, forgetBefore time.Time) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if s.host != "" && call.SealedOutcome == nil {
			if _, err := one(ctx, tx, asID, "SELECT id FROM calls WHERE id = $1 AND changed_at >= $2", call.ID, asTime{&forgetBefore}); !errors.Is(err, ErrNotFound) {
				return cmp.Or(err, core.Errorf(core.CodeNotReady, "another host has just begun this call; send it again"))
			}
		}
		if _, err := tx.ExecContext(ctx, "DELETE FROM calls WHERE changed_at < $1 OR id = $2", asTime{&forgetBefore}, call.ID); err != nil {
			return err
		}
		return requireRow(tx.ExecContext(ctx, insert("calls", callColumns+", host"), append(callFields(&call), s.host)...))
	})
}

// DeleteCall forgets one.
func (s *Store) DeleteCall(ctx context.Context, id string) error {
	return s.exec(ctx, "DELETE FROM calls WHERE id = $1", id)
}
