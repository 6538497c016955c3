package store

import (
	"context"
	"time"

	"cubby/internal/core"
)

// maxSessions is how many sessions of one API key are kept: those that expire last.
const maxSessions = 100

// Session is a sign-in to the console.
type Session struct {
	Key    core.Key
	Origin string
}

type sessionRow struct {
	keyRow
	Origin column `db:"origin"`
}

func bindSession(key columnKey, s *Session) sessionRow {
	return sessionRow{
		keyRow: bindKey(key, &s.Key),
		Origin: plain(&s.Origin),
	}
}

var sessionTable = newTable("sessions JOIN api_keys ON id = key_id", bindSession)

// SessionStore keeps sign-ins to the console.
type SessionStore struct{ *database }

// Add saves the hash of a sign-in to the console, and deletes the sessions that have expired.
// A session with no origin is a ticket, which can be exchanged once for a real session.
func (s SessionStore) Add(ctx context.Context, secret, keyID, origin string, expiresAt time.Time) error {
	now := time.Now()
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		const prune = `DELETE FROM sessions WHERE expires_at <= $1 OR (key_id = $2 AND hash NOT IN
			(SELECT hash FROM sessions WHERE key_id = $2 ORDER BY expires_at DESC LIMIT $3))`
		if err := tx.exec(ctx, prune, millis(now), keyID, maxSessions-1); err != nil {
			return err
		}
		return tx.exec(ctx, "INSERT INTO sessions (hash, key_id, origin, expires_at) VALUES ($1, $2, $3, $4)",
			hashKey(secret), keyID, origin, millis(expiresAt))
	})
}

// Get returns the session that a secret opens, unless it has expired or is a ticket.
func (s SessionStore) Get(ctx context.Context, secret string) (Session, error) {
	const clauses = "WHERE sessions.hash = $1 AND origin <> '' AND expires_at > $2"
	return sessionTable.get(ctx, s.reader(), clauses, hashKey(secret), millis(time.Now()))
}

// TakeTicket uses up a ticket, and returns the id of its API key.
func (s SessionStore) TakeTicket(ctx context.Context, secret string) (keyID string, err error) {
	now := time.Now()
	return writeReturning(ctx, s.database, func(ctx context.Context, tx querier) (string, error) {
		const statement = "DELETE FROM sessions WHERE hash = $1 AND origin = '' AND expires_at > $2 RETURNING key_id"
		return get[string](ctx, tx, statement, hashKey(secret), millis(now))
	})
}

// Delete signs a session out.
func (s SessionStore) Delete(ctx context.Context, secret string) error {
	return s.execOne(ctx, "DELETE FROM sessions WHERE hash = $1", hashKey(secret))
}
