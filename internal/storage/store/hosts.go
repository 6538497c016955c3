package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"cubby/internal/core"
)

// databaseNow is PostgreSQL's time in milliseconds: the one clock by which leases end.
const databaseNow = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"

type hostRow struct {
	Name     column `db:"name"`
	Address  column `db:"address"`
	Lapsed   column `db:"lapsed,computed"`
	Lost     column `db:"lost"`
	Draining column `db:"draining"`
	Report   column `db:"report"`
}

func bindHost(_ columnKey, h *core.Host) hostRow {
	return hostRow{
		Name:     plain(&h.Name),
		Address:  plain(&h.Address),
		Lapsed:   plain(&h.Lapsed),
		Lost:     plain(&h.Lost),
		Draining: plain(&h.Draining),
		Report:   asJSON(&h.HostReport),
	}
}

var hostTable = newTable("hosts", bindHost, "lease_until < "+databaseNow+" AS lapsed")

// HostName returns this host's name in its fleet. It is empty unless the store has joined one.
func (s *Store) HostName() string { return s.host }

// HostStore keeps a fleet's hosts and their leases.
type HostStore struct{ *database }

// Join binds the store to a host of the fleet, and gives the host a lease. It must come before any other use.
// A host that was only restarted keeps what it owned. A host with another data folder than before keeps nothing.
func (s HostStore) Join(ctx context.Context, host core.Host, folder string, lease time.Duration) error {
	epoch := rand.Text()
	err := s.write(ctx, func(ctx context.Context, tx querier) error {
		if err := replaceNamesake(ctx, tx, host, folder); err != nil {
			return err
		}
		err := tx.execAll(ctx, []string{
			"DELETE FROM hosts WHERE name = $1",
			"DELETE FROM claims WHERE host = $1",
			"DELETE FROM notices WHERE host = $1",
		}, host.Name)
		if err != nil {
			return err
		}
		return tx.exec(ctx, `INSERT INTO hosts (name, folder, epoch, address, lease_until, lost, draining, report)
			VALUES ($1, $2, $3, $4, `+databaseNow+` + $5, FALSE, FALSE, $6)`,
			host.Name, folder, epoch, host.Address, lease.Milliseconds(), asJSON(&host.HostReport))
	})
	if err != nil {
		return err
	}
	s.host = host.Name
	s.epoch = epoch
	return nil
}

// replaceNamesake deals with an earlier host of the same name. It refuses the join if that is another host with a
// lease, and frees all that the earlier host owned if the data folder is new.
func replaceNamesake(ctx context.Context, tx querier, host core.Host, folder string) error {
	type namesake struct {
		Folder  string `db:"folder"`
		Address string `db:"address"`
		Leased  bool   `db:"leased"`
	}
	earlier, err := get[namesake](ctx, tx,
		"SELECT folder, address, NOT lost AND lease_until > "+databaseNow+" AS leased FROM hosts WHERE name = $1",
		host.Name)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if earlier.Leased && (earlier.Folder != folder || earlier.Address != host.Address) {
		return fmt.Errorf("the fleet has a host named %s already, at %s; "+
			"give this one another --host-name, or wait until that one's lease has ended", host.Name, earlier.Address)
	}
	if earlier.Folder == folder {
		return nil
	}
	if err := freeLostHost(ctx, tx, host.Name); err != nil {
		return err
	}
	return tx.execAll(ctx, []string{
		"UPDATE snapshots SET host = '' WHERE host = $1 AND NOT durable",
		"UPDATE volumes SET host = '' WHERE host = $1",
		"DELETE FROM recordings WHERE host = $1",
	}, host.Name)
}

// RenewLease tries once, on a connection of its own. A host that has been marked lost gets ErrFenced.
func (s HostStore) RenewLease(ctx context.Context, lease time.Duration, report core.HostReport) error {
	const statement = "UPDATE hosts SET lease_until = " + databaseNow + ` + $1, report = $2
		WHERE name = $3 AND epoch = $4 AND NOT lost`
	err := querier{db: s.leaseDB}.execIf(ctx, statement, lease.Milliseconds(), asJSON(&report), s.host, s.epoch)
	if errors.Is(err, ErrConflict) {
		return ErrFenced
	}
	return err
}

// List returns the fleet's hosts, by name.
func (s HostStore) List(ctx context.Context) ([]core.Host, error) {
	return hostTable.list(ctx, s.reader(), "ORDER BY name")
}

// SetDraining starts or stops moving everything off a host.
func (s HostStore) SetDraining(ctx context.Context, name string, draining bool) error {
	return s.execOne(ctx, "UPDATE hosts SET draining = $1 WHERE name = $2", draining, name)
}

// MarkLost fences a host whose lease has ended, and frees what it owned.
// If the host has renewed its lease, or is lost already, the error is ErrConflict.
func (s HostStore) MarkLost(ctx context.Context, name string) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		const statement = "UPDATE hosts SET lost = TRUE WHERE name = $1 AND NOT lost AND lease_until < " + databaseNow
		if err := tx.execIf(ctx, statement, name); err != nil {
			return err
		}
		return freeLostHost(ctx, tx, name)
	})
}

// Forget removes a lost host, with all that only it had. If no such host is lost, the error is ErrConflict.
func (s HostStore) Forget(ctx context.Context, name string) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		if err := tx.execIf(ctx, "DELETE FROM hosts WHERE name = $1 AND lost", name); err != nil {
			return err
		}
		return tx.execAll(ctx, []string{
			"UPDATE snapshots SET host = '' WHERE host = $1",
			"UPDATE volumes SET host = '' WHERE host = $1",
			"DELETE FROM recordings WHERE host = $1",
		}, name)
	})
}

// freeLostHost frees a lost host's sandboxes, profiles and locks. The host may yet come back, so it keeps its volumes
// and the snapshots that it has not uploaded until another host needs them.
func freeLostHost(ctx context.Context, tx querier, name string) error {
	if err := rollBackSandboxes(ctx, tx, name, "its host, "+name+", was lost"); err != nil {
		return err
	}
	const endRecordings = "UPDATE recordings SET ended_at = $1, truncated = TRUE WHERE host = $2 AND ended_at = 0"
	if err := tx.exec(ctx, endRecordings, millis(time.Now()), name); err != nil {
		return err
	}
	return tx.execAll(ctx, []string{
		"UPDATE sandboxes SET host = '' WHERE host = $1",
		"UPDATE profiles SET host = '' WHERE host = $1 AND host <> ''",
		"DELETE FROM claims WHERE host = $1",
		"DELETE FROM notices WHERE host = $1",
		"DELETE FROM bakes WHERE host = $1",
	}, name)
}

// rollBackSandboxes takes each of a host's sandboxes back to its newest save point in the bucket.
func rollBackSandboxes(ctx context.Context, tx querier, host, reason string) error {
	const hasLocalSavePoint = `ended_at IS NULL
		AND id IN (SELECT sandbox_id FROM snapshots WHERE host = $1 AND NOT durable AND save_point)`
	records, err := sandboxTable.list(ctx, tx, "WHERE host = $1 AND ("+isAwake+" OR ("+hasLocalSavePoint+"))", host)
	if err != nil {
		return err
	}
	for _, record := range records {
		points, err := savePoints(ctx, tx, record.ID)
		if err != nil {
			return err
		}
		change := Change{From: record.Status}
		change.Sandbox, change.Superseded, change.Events = core.AfterLoss(record, points, reason, time.Now().UTC())
		if err := applyChange(ctx, tx, host, change); err != nil {
			return err
		}
	}
	return nil
}
