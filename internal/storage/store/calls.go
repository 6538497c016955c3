package store

import (
	"context"
	"time"

	"cubby/internal/core"
)

// Call is the record of a request with an idempotency key, which must not run twice.
type Call struct {
	ID, Fingerprint string
	// SealedOutcome is nil until the call has ended.
	SealedOutcome []byte
	ChangedAt     time.Time
}

type callRow struct {
	ID            column `db:"id"`
	Fingerprint   column `db:"fingerprint"`
	SealedOutcome column `db:"sealed_outcome"`
	ChangedAt     column `db:"changed_at"`
}

func bindCall(_ columnKey, c *Call) callRow {
	return callRow{
		ID:            plain(&c.ID),
		Fingerprint:   plain(&c.Fingerprint),
		SealedOutcome: plain(&c.SealedOutcome),
		ChangedAt:     asTime(&c.ChangedAt),
	}
}

var callTable = newTable("calls", bindCall)

// CallStore keeps the requests that had an idempotency key.
type CallStore struct{ *database }

// Get returns a call, if it has changed since the given time.
func (s CallStore) Get(ctx context.Context, id string, since time.Time) (Call, error) {
	return callTable.get(ctx, s.reader(), "WHERE id = $1 AND changed_at >= $2", id, millis(since))
}

// Put adds or replaces a call, and deletes the calls that last changed before forgetBefore.
func (s CallStore) Put(ctx context.Context, call Call, forgetBefore time.Time) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		if s.host != "" && call.SealedOutcome == nil {
			const query = "SELECT 1 FROM calls WHERE id = $1 AND changed_at >= $2"
			begun, err := tx.exists(ctx, query, call.ID, millis(forgetBefore))
			if err != nil {
				return err
			}
			if begun {
				return core.Errorf(core.CodeNotReady, "another host has just begun this call; send it again")
			}
		}
		err := tx.exec(ctx, "DELETE FROM calls WHERE changed_at < $1 OR id = $2", millis(forgetBefore), call.ID)
		if err != nil {
			return err
		}
		return tx.insert(ctx, "calls", struct {
			callRow
			Host string `db:"host"`
		}{bindCall(tx.key, &call), s.host})
	})
}

// Delete removes a call's record.
func (s CallStore) Delete(ctx context.Context, id string) error {
	return s.execOne(ctx, "DELETE FROM calls WHERE id = $1", id)
}

// Host returns the host on which a call was begun.
func (s CallStore) Host(ctx context.Context, id string) (string, error) {
	return get[string](ctx, s.reader(), "SELECT host FROM calls WHERE id = $1", id)
}
