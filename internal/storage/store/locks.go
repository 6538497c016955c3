package store

import (
	"context"
	"errors"
)

// AcquireLock gives this host a fleet-wide lock, even if it holds that already.
// If another host does, it returns ErrLocked.
// The token identifies this acquisition.
func (s *Store) AcquireLock(ctx context.Context, name, token string) error {
	err := s.execIf(ctx, `INSERT INTO claims (name, host, token) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET token = $3 WHERE claims.host = $2`, name, s.host, token)
	if errors.Is(err, ErrConflict) {
		return ErrLocked
	}
	return err
}

// ReleaseLock releases a lock, unless it has since been acquired with another token.
func (s *Store) ReleaseLock(ctx context.Context, name, token string) error {
	return s.exec(ctx, "DELETE FROM claims WHERE name = $1 AND token = $2", name, token)
}

// LockHolder returns the host that holds a lock.
func (s *Store) LockHolder(ctx context.Context, name string) (string, error) {
	return get[string](ctx, s.reader(), "SELECT host FROM claims WHERE name = $1", name)
}
