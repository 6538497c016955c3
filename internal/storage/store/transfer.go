package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// importedTables are the tables that Import copies, each after those that it refers to.
// The other tables hold only the state of a running fleet.
var importedTables = []string{
	"settings", "tenants", "api_keys", "revoked_keys", "sessions", "generations", "templates",
	"sandboxes", "events", "egress", "writes", "write_counts", "snapshots", "volumes", "attachments",
	"secrets", "profiles", "screenshots", "logins", "login_states", "jars",
	"calls", "recordings", "webhooks", "deliveries", "login_alerts",
	"parcels", "chunks", "parcel_chunks", "garbage",
}

// Import copies all of a single host's records into a fleet that has never had a host, and assigns them to the named
// host. It is atomic, and can be repeated.
func (s *Store) Import(ctx context.Context, from *Store, host string) error {
	// An import may take longer than database.write allows one attempt.
	sqlTx, err := s.db.BeginTxx(ctx, &sql.TxOptions{Isolation: sql.LevelSerializable})
	if err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	defer func() { _ = sqlTx.Rollback() }() // after a commit it does nothing
	tx := s.inTransaction(sqlTx)

	installation, err := from.Settings.Installation(ctx)
	if err != nil {
		return err
	}
	const othersData = "SELECT 1 FROM hosts UNION ALL SELECT 1 FROM settings WHERE name = $1 AND value <> $2"
	inUse, err := tx.exists(ctx, othersData, InstallationSetting, installation)
	if err != nil {
		return err
	}
	if inUse {
		return errors.New("that database is in use already; a host's data can only begin a fleet, so give it an empty one")
	}
	if err := tx.exec(ctx, "TRUNCATE "+strings.Join(importedTables, ", ")); err != nil {
		return err
	}
	for _, table := range importedTables {
		if err := copyTable(ctx, from, tx, table); err != nil {
			return fmt.Errorf("copy the %s: %w", table, err)
		}
	}
	err = tx.execAll(ctx, []string{
		"UPDATE sandboxes SET host = $1",
		"UPDATE snapshots SET host = $1",
		"UPDATE volumes SET host = $1",
		"UPDATE recordings SET host = $1",
		"UPDATE calls SET host = $1",
		"UPDATE profiles SET host = $1 WHERE id IN (SELECT profile_id FROM sandboxes WHERE " + isAwake + ")",
	}, host)
	if err != nil {
		return err
	}
	const continueNumbers = `SELECT setval(pg_get_serial_sequence('snapshots', 'number'), COALESCE(MAX(number), 0) + 1)
		FROM snapshots`
	if err := tx.exec(ctx, continueNumbers); err != nil {
		return err
	}
	return sqlTx.Commit()
}

func copyTable(ctx context.Context, from *Store, to querier, table string) error {
	rows, err := from.db.QueryxContext(ctx, "SELECT * FROM "+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	var names, booleans []string
	for _, column := range columns {
		names = append(names, column.Name())
		if column.DatabaseTypeName() == "BOOLEAN" {
			booleans = append(booleans, column.Name())
		}
	}
	statement := insertColumns(table, names)
	for rows.Next() {
		row := rawRow{}
		if err := rows.MapScan(row); err != nil {
			return err
		}
		// SQLite stores a boolean as an integer, which PostgreSQL would refuse.
		for _, name := range booleans {
			var flag bool
			if err := plain(&flag).Scan(row[name]); err != nil {
				return fmt.Errorf("read %s: %w", name, err)
			}
			row[name] = flag
		}
		if err := to.execNamed(ctx, statement, row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// CopyTo writes a consistent copy of a single host's database to a new file.
func (s *Store) CopyTo(ctx context.Context, path string) error {
	return explainFullDisk(querier{db: s.db}.exec(ctx, "VACUUM INTO $1", path))
}

// Changes counts the rows that a single host has written since it opened its database.
func (s *Store) Changes(ctx context.Context) (int64, error) {
	return get[int64](ctx, s.reader(), "SELECT total_changes()")
}

// ForgetDisk makes a database that was restored from a backup agree with the bucket.
// All that was only on the lost disk is dropped, and each sandbox goes back to its newest durable save point.
func (s *Store) ForgetDisk(ctx context.Context) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		if err := rollBackSandboxes(ctx, tx, "", "the server's disk was lost"); err != nil {
			return err
		}
		return tx.execAll(ctx, []string{
			"DELETE FROM recordings",
			"UPDATE volumes SET uploaded = changes",
			"UPDATE snapshots SET released = TRUE, save_point = FALSE WHERE NOT durable",
		})
	})
}
