package store

import (
	"context"
	"errors"
)

// LockStore keeps the locks that span a fleet.
type LockStore struct{ *database }

// Acquire gives this host a fleet-wide lock, even if it holds that already.
// If another host does, it returns ErrLocked.
// The token identifies this acquisition.
func (s LockStore) Acquire(ctx context.Context, name, token string) error {
	err := s.execIf(ctx, `INSERT INTO claims (name, host, token) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET token = $3 WHERE claims.host = $2`, name, s.host, token)
	if errors.Is(err, ErrConflict) {
		return ErrLocked
	}
	return err
}

// Release releases a lock, unless it has since been acquired with another token.
func (s LockStore) Release(ctx context.Context, name, token string) error {
	return s.exec(ctx, "DELETE FROM claims WHERE name = $1 AND token = $2", name, token)
}

// Holder returns the host that holds a lock.
func (s LockStore) Holder(ctx context.Context, name string) (string, error) {
	return get[string](ctx, s.reader(), "SELECT host FROM claims WHERE name = $1", name)
}
