package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
)

// Claim gives this host a name, even one that it has. If another has it, that is ErrLocked.
func (s *Store) Claim(ctx context.Context, name, token string) error {
	err := s.exec(ctx, insert("claims", "name, host, token")+" ON CONFLICT (name) DO UPDATE SET token = $3 WHERE claims.host = $2", name, s.host, token)
	if errors.Is(err, ErrNotFound) {
		return ErrLocked
	}
	return err
}

// Unclaim gives a name up, unless it has been claimed again.
func (s *Store) Unclaim(ctx context.Context, name, token string) error {
	if err := s.exec(ctx, "DELETE FROM claims WHERE name = $1 AND token = $2", name, token); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

// Claimant returns the host that has a name.
func (s *Store) Claimant(ctx context.Context, name string) (string, error) {
	return one(ctx, s.db, asID, "SELECT host FROM claims WHERE name = $1", name)
}

// Notice tells a host that a record has changed, on which it must act.
type Notice struct {
	Kind, Subject string
	// ids has one for each time that it was given, with spaces between.
	ids string
}

// AddNotices leaves one for each of some hosts.
func (s *Store) AddNotices(ctx context.Context, hosts []string, kind, subject string) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		for _, host := range hosts {
			if _, err := tx.ExecContext(ctx, insert("notices", "id, host, kind, subject"), rand.Text(), host, kind, subject); err != nil {
				return err
			}
		}
		return nil
	})
}

// Notices returns this host's. Those that are alike come as one, so that a burst of changes cannot hold up its renewals.
func (s *Store) Notices(ctx context.Context) ([]Notice, error) {
	return all(ctx, s.db, func(n *Notice) []any { return []any{&n.ids, &n.Kind, &n.Subject} },
		"SELECT string_agg(id, ' '), kind, subject FROM notices WHERE host = $1 GROUP BY kind, subject", s.host)
}

// DeleteNotice removes one that has been acted on, but for the times that it was given after it was read.
func (s *Store) DeleteNotice(ctx context.Context, notice Notice) error {
	return s.exec(ctx, "DELETE FROM notices WHERE id = ANY (string_to_array($1, ' '))", notice.ids)
}
