package store

import (
	"context"
	"database/sql"
	"time"

	"cubby/internal/core"
)

// maxSessions is how many of a key's are kept: those that last longest.
const maxSessions = 100

// AddSession saves the hash of a sign-in to the console, and forgets those that have expired. With no origin it is a ticket.
func (s *Store) AddSession(ctx context.Context, secret, keyID, origin string, expiresAt time.Time) error {
	now := time.Now()
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM sessions WHERE expires_at <= $1 OR (key_id = $2 AND hash NOT IN
			(SELECT hash FROM sessions WHERE key_id = $2 ORDER BY expires_at DESC LIMIT $3))`, asTime{&now}, keyID, maxSessions-1); err != nil {
			return err
		}
		return requireRow(tx.ExecContext(ctx, insert("sessions", "hash, key_id, origin, expires_at"), hashKey(secret), keyID, origin, asTime{&expiresAt}))
	})
}

// Session is a sign-in to the console.
type Session struct {
	Key    core.Key
	Origin string
}

// Session returns one that has not expired, and is no ticket.
func (s *Store) Session(ctx context.Context, secret string) (Session, error) {
	now := time.Now()
	return one(ctx, s.db, func(session *Session) []any { return append(keyFields(&session.Key), &session.Origin) },
		"SELECT "+keyColumns+", origin FROM sessions JOIN api_keys ON id = key_id WHERE sessions.hash = $1 AND origin <> '' AND expires_at > $2", hashKey(secret), asTime{&now})
}

// TakeTicket uses one up, and returns the id of its key.
func (s *Store) TakeTicket(ctx context.Context, secret string) (keyID string, err error) {
	now := time.Now()
	err = s.write(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		keyID, err = one(ctx, tx, asID, "DELETE FROM sessions WHERE hash = $1 AND origin = '' AND expires_at > $2 RETURNING key_id", hashKey(secret), asTime{&now})
		return err
	})
	return keyID, err
}

// DeleteSession signs out.
func (s *Store) DeleteSession(ctx context.Context, secret string) error {
	return s.exec(ctx, "DELETE FROM sessions WHERE hash = $1", hashKey(secret))
}
