package store

import (
	"context"

	"cubby/internal/core"
)

// Isolations returns each isolation that a generation or a sandbox on record has had, on any host.
func (s *Store) Isolations(ctx context.Context) ([]core.Isolation, error) {
	fields := func(isolation *core.Isolation) []any { return []any{isolation} }
	return all(ctx, s.db, fields, "SELECT isolation FROM generations UNION SELECT isolation FROM sandboxes")
}
