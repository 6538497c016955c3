package store

import (
	"context"

	"cubby/internal/sandbox"
)

// Isolations returns each isolation that a generation or a sandbox on record has had, on any host.
func (s *Store) Isolations(ctx context.Context) ([]sandbox.Isolation, error) {
	fields := func(isolation *sandbox.Isolation) []any { return []any{isolation} }
	return all(ctx, s.db, fields, "SELECT isolation FROM generations UNION SELECT isolation FROM sandboxes")
}
