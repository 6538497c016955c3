package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// lastingTables are in the order of their references. The rest have only a running fleet's own state.
var lastingTables = []string{
	"settings", "tenants", "api_keys", "revoked_keys", "sessions", "generations", "templates", "sandboxes", "events", "egress", "snapshots", "volumes", "attachments",
	"secrets", "profiles", "screenshots", "logins", "login_states", "jars", "calls", "recordings", "webhooks", "deliveries", "login_alerts",
	"parcels", "chunks", "parcel_chunks", "garbage",
}

// Import copies all of a single host's records into a fleet that has never had a host, as those of the named one. It is all or nothing, and can be repeated.
func (s *Store) Import(ctx context.Context, from *Store, host string) error {
	// Not as other writes are, since it may take long.
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelSerializable})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // after a commit it does nothing
	theirs, err := from.Installation(ctx)
	if err != nil {
		return err
	}
	if others, err := all(ctx, tx, asID, "SELECT name FROM hosts UNION ALL SELECT name FROM settings WHERE name = $1 AND value <> $2", InstallationSetting, theirs); err != nil {
		return err
	} else if len(others) > 0 {
		return errors.New("that database is in use already; a host's data can only begin a fleet, so give it an empty one")
	}
	if _, err := tx.ExecContext(ctx, "TRUNCATE "+strings.Join(lastingTables, ", ")); err != nil {
		return err
	}
	for _, table := range lastingTables {
		if err := copyTable(ctx, from.db.DB, tx, table); err != nil {
			return fmt.Errorf("copy the %s: %w", table, err)
		}
	}
	if err := errors.Join(
		runAll(ctx, tx, []any{host}, "UPDATE sandboxes SET host = $1", "UPDATE snapshots SET host = $1", "UPDATE volumes SET host = $1", "UPDATE recordings SET host = $1", "UPDATE calls SET host = $1",
			"UPDATE profiles SET host = $1 WHERE id IN (SELECT profile_id FROM sandboxes WHERE "+awake+")"),
		runAll(ctx, tx, nil, "SELECT setval(pg_get_serial_sequence('snapshots', 'number'), COALESCE(MAX(number), 0) + 1) FROM snapshots"),
	); err != nil {
		return err
	}
	return tx.Commit()
}

func copyTable(ctx context.Context, from *sql.DB, to *sql.Tx, table string) error {
	rows, err := from.QueryContext(ctx, "SELECT * FROM "+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	names, values := make([]string, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		if names[i], values[i] = column.Name(), new(any); column.DatabaseTypeName() == "BOOLEAN" {
			values[i] = new(bool)
		}
	}
	for statement := insert(table, strings.Join(names, ", ")); rows.Next(); {
		if err := rows.Scan(values...); err != nil {
			return err
		}
		if _, err := to.ExecContext(ctx, statement, values...); err != nil {
			return err
		}
	}
	return rows.Err()
}

// CopyTo writes a single host's database, as it is at one instant, to a new file.
func (s *Store) CopyTo(ctx context.Context, path string) error {
	_, err := s.db.ExecContext(ctx, "VACUUM INTO $1", path)
	return explain(err)
}

// Changes counts a single host's writes since it was opened.
func (s *Store) Changes(ctx context.Context) (int64, error) {
	return one(ctx, s.db, func(count *int64) []any { return []any{count} }, "SELECT total_changes()")
}

// ForgetDisk takes records that come from a backup back to what the bucket has.
func (s *Store) ForgetDisk(ctx context.Context) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := s.strandSandboxes(ctx, tx, "", "the server's disk was lost"); err != nil {
			return err
		}
		return runAll(ctx, tx, nil, "DELETE FROM recordings", "UPDATE volumes SET uploaded = changes",
			"UPDATE snapshots SET released = TRUE, save_point = FALSE WHERE NOT durable")
	})
}
