package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"cubby/internal/core"
)

const (
	// databaseNow is the one clock by which leases end.
	databaseNow = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"
	selectHosts = "SELECT name, address, lease_until < " + databaseNow + ", lost, draining, report FROM hosts "
)

func hostFields(h *core.Host) []any {
	return []any{&h.Name, &h.Address, &h.Lapsed, &h.Lost, &h.Draining, asJSON{&h.HostReport}}
}

// HostName is empty unless the store has joined a fleet.
func (s *Store) HostName() string { return s.host }

// Join makes this store one host's, and gives that a lease. It must come before any other use.
// A host that was only restarted keeps what it had. One with another folder than before has none of it.
func (s *Store) Join(ctx context.Context, host core.Host, folder string, lease time.Duration) error {
	epoch := rand.Text()
	err := s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		var before struct {
			folder, address string
			leased          bool
		}
		err := tx.QueryRowContext(ctx, "SELECT folder, address, NOT lost AND lease_until > "+databaseNow+" FROM hosts WHERE name = $1", host.Name).
			Scan(&before.folder, &before.address, &before.leased)
		switch {
		case errors.Is(err, sql.ErrNoRows):
			err = nil
		case err == nil && before.leased && (before.folder != folder || before.address != host.Address):
			return fmt.Errorf("the fleet has a host named %s already, at %s; give this one another --host-name, or wait until that one's lease has ended", host.Name, before.address)
		case err == nil && before.folder != folder:
			if err = s.loseHost(ctx, tx, host.Name); err == nil {
				err = runAll(ctx, tx, []any{host.Name}, "UPDATE snapshots SET host = '' WHERE host = $1 AND NOT durable",
					"UPDATE volumes SET host = '' WHERE host = $1", "DELETE FROM recordings WHERE host = $1")
			}
		}
		if err == nil {
			err = runAll(ctx, tx, []any{host.Name}, "DELETE FROM hosts WHERE name = $1", "DELETE FROM claims WHERE host = $1", "DELETE FROM notices WHERE host = $1")
		}
		if err != nil {
			return err
		}
		return requireRow(tx.ExecContext(ctx, "INSERT INTO hosts VALUES ($1, $2, $3, $4, "+databaseNow+" + $5, FALSE, FALSE, $6)",
			host.Name, folder, epoch, host.Address, lease.Milliseconds(), asJSON{&host.HostReport}))
	})
	if err == nil {
		s.host, s.epoch = host.Name, epoch
	}
	return err
}

func runAll(ctx context.Context, tx *sql.Tx, args []any, statements ...string) error {
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement, args...); err != nil {
			return err
		}
	}
	return nil
}

// RenewLease tries once, on a connection of its own. For a host that has been given up, that is ErrFenced.
func (s *Store) RenewLease(ctx context.Context, lease time.Duration, report core.HostReport) error {
	err := requireRow(s.pulse.ExecContext(ctx, "UPDATE hosts SET lease_until = "+databaseNow+" + $1, report = $2 WHERE name = $3 AND epoch = $4 AND NOT lost",
		lease.Milliseconds(), asJSON{&report}, s.host, s.epoch))
	if errors.Is(err, ErrNotFound) {
		return ErrFenced
	}
	return err
}

// Hosts returns a fleet's by name.
func (s *Store) Hosts(ctx context.Context) ([]core.Host, error) {
	return all(ctx, s.db, hostFields, selectHosts+"ORDER BY name")
}

// SetDraining marks a host as one to move all off, or ends that.
func (s *Store) SetDraining(ctx context.Context, name string, draining bool) error {
	return s.exec(ctx, update("hosts", "draining", "name"), draining, name)
}

// LoseHost gives up a host whose lease has ended, and frees what it had. If it has renewed that, the error is ErrConflict.
func (s *Store) LoseHost(ctx context.Context, name string) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := asConflict(requireRow(tx.ExecContext(ctx, "UPDATE hosts SET lost = TRUE WHERE name = $1 AND NOT lost AND lease_until < "+databaseNow, name))); err != nil {
			return err
		}
		return s.loseHost(ctx, tx, name)
	})
}

// ForgetHost removes one that is lost, with all that only it had. If it is not lost, that is ErrConflict.
func (s *Store) ForgetHost(ctx context.Context, name string) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := asConflict(requireRow(tx.ExecContext(ctx, "DELETE FROM hosts WHERE name = $1 AND lost", name))); err != nil {
			return err
		}
		return runAll(ctx, tx, []any{name}, "UPDATE snapshots SET host = '' WHERE host = $1", "UPDATE volumes SET host = '' WHERE host = $1", "DELETE FROM recordings WHERE host = $1")
	})
}

// loseHost leaves it its volumes and what it has not uploaded, until another needs them: it may yet come back.
func (s *Store) loseHost(ctx context.Context, tx *sql.Tx, name string) error {
	if err := s.strandSandboxes(ctx, tx, name, "its host, "+name+", was lost"); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "UPDATE recordings SET ended_at = $1, truncated = TRUE WHERE host = $2 AND ended_at = 0", time.Now().UnixMilli(), name); err != nil {
		return err
	}
	return runAll(ctx, tx, []any{name}, "UPDATE sandboxes SET host = '' WHERE host = $1", "UPDATE profiles SET host = '' WHERE host = $1 AND host <> ''",
		"DELETE FROM claims WHERE host = $1", "DELETE FROM notices WHERE host = $1", "DELETE FROM bakes WHERE host = $1")
}

// strandSandboxes takes each of a host's sandboxes back to what the bucket has of it.
func (s *Store) strandSandboxes(ctx context.Context, tx *sql.Tx, host, reason string) error {
	records, err := all(ctx, tx, s.key.storedSandboxFields, selectSandboxes+"WHERE host = $1 AND ("+awake+
		" OR (ended_at IS NULL AND id IN (SELECT sandbox_id FROM snapshots WHERE host = $1 AND NOT durable AND save_point)))", host)
	if err != nil {
		return err
	}
	for _, record := range records {
		points, err := all(ctx, tx, s.key.snapshotFields, selectSnapshots+"WHERE sandbox_id = $1 AND save_point ORDER BY number", record.ID)
		if err != nil {
			return err
		}
		change := Change{From: record.Status}
		change.Sandbox, change.Superseded, change.Events = core.AfterLoss(record, points, reason, time.Now().UTC())
		if err := s.apply(ctx, tx, host, change); err != nil {
			return err
		}
	}
	return nil
}
