package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
)

const (
	// textSealedSetting is stored once the database has no clear text left, in its rows or in its free space.
	textSealedSetting = "text_sealed"
	// sealBatch is how many rows one transaction encrypts.
	sealBatch = 500
)

// sealedTable is a table that has encrypted columns.
type sealedTable struct {
	name       string
	primaryKey []string
	columns    []sealedColumn
}

var sealedTables = []sealedTable{
	{"egress", []string{"sandbox_id", "number"}, []sealedColumn{egressHost, egressReason}},
	{"events", []string{"sandbox_id", "number"}, []sealedColumn{eventReason}},
	{"sandboxes", []string{"id"}, []sealedColumn{sandboxFailure, sandboxRules}},
	{"writes", []string{"sandbox_id", "number"}, []sealedColumn{
		writeMethod, writeURL, writeReason, writeRule, writeRemedy,
	}},
	{"snapshots", []string{"id"}, []sealedColumn{snapshotHosts}},
	{"profiles", []string{"id"}, []sealedColumn{profileFailure, passwordOrigin, passkeys, codeRequest, usedHosts}},
	{"logins", []string{"id"}, []sealedColumn{landedURL, signInURL, derivedCheck, ignoredExpiries}},
}

// SealClearText encrypts the text that an older Cubby stored in the clear. No migration can, since SQL lacks the key.
// If it is interrupted, it can be run again. Once it has finished, it does nothing.
func (s *Store) SealClearText(ctx context.Context) error {
	if _, err := s.Settings.Get(ctx, textSealedSetting); !errors.Is(err, ErrNotFound) {
		return err
	}
	for _, table := range sealedTables {
		if err := s.sealTable(ctx, table); err != nil {
			return fmt.Errorf("encrypt the table %s: %w", table.name, err)
		}
	}
	if err := s.eraseFreeSpace(ctx); err != nil {
		return fmt.Errorf("erase the database's free space: %w", explainFullDisk(err))
	}
	return s.Settings.Set(ctx, textSealedSetting, "yes")
}

// rawRow has a row's stored values, by column name.
type rawRow = map[string]any

func (s *Store) sealTable(ctx context.Context, table sealedTable) error {
	// This sorts before every primary key.
	last := rawRow{"id": "", "sandbox_id": "", "number": 0}
	for ctx.Err() == nil {
		rows, err := writeReturning(ctx, s.database, func(ctx context.Context, tx querier) ([]rawRow, error) {
			rows, err := table.batchAfter(ctx, tx, last)
			if err != nil {
				return nil, err
			}
			return rows, table.sealRows(ctx, tx, rows)
		})
		if err != nil {
			return err
		}
		if len(rows) < sealBatch {
			return nil
		}
		last = rows[len(rows)-1]
	}
	return context.Cause(ctx)
}

func (t sealedTable) columnNames() []string {
	names := make([]string, len(t.columns))
	for i, column := range t.columns {
		names[i] = column.name
	}
	return names
}

// compareKey returns a condition such as "(a, b) > (:a, :b)" on the primary key.
func (t sealedTable) compareKey(operator string) string {
	return fmt.Sprintf("(%s) %s (:%s)", strings.Join(t.primaryKey, ", "), operator, strings.Join(t.primaryKey, ", :"))
}

// batchAfter returns the primary key and the encrypted columns of the rows that follow last.
func (t sealedTable) batchAfter(ctx context.Context, tx querier, last rawRow) ([]rawRow, error) {
	columns := strings.Join(slices.Concat(t.primaryKey, t.columnNames()), ", ")
	query := fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY %s LIMIT %d",
		columns, t.name, t.compareKey(">"), strings.Join(t.primaryKey, ", "), sealBatch)
	rows, err := sqlx.NamedQueryContext(ctx, tx.db, query, last)
	if err != nil {
		return nil, statementError(query, err)
	}
	defer rows.Close()
	var batch []rawRow
	for rows.Next() {
		row := rawRow{}
		if err := rows.MapScan(row); err != nil {
			return nil, statementError(query, err)
		}
		batch = append(batch, row)
	}
	return batch, rows.Err()
}

func (t sealedTable) sealRows(ctx context.Context, tx querier, rows []rawRow) error {
	statement := "UPDATE " + t.name + " SET " + assignments(t.columnNames()) + " WHERE " + t.compareKey("=")
	update, err := tx.db.PrepareNamedContext(ctx, statement)
	if err != nil {
		return statementError(statement, err)
	}
	defer update.Close()
	for _, row := range rows {
		changed, err := t.sealRow(tx.key, row)
		if err != nil {
			return err
		}
		if !changed {
			continue
		}
		if _, err := update.ExecContext(ctx, row); err != nil {
			return statementError(statement, err)
		}
	}
	return nil
}

// sealRow encrypts a row's clear values in place.
func (t sealedTable) sealRow(key columnKey, row rawRow) (changed bool, err error) {
	for _, column := range t.columns {
		var text string
		if err := plain(&text).Scan(row[column.name]); err != nil {
			return false, fmt.Errorf("read %s: %w", column, err)
		}
		if isBlank(text) || strings.HasPrefix(text, sealedPrefix) {
			continue
		}
		row[column.name], err = key.seal(column, text)
		if err != nil {
			return false, err
		}
		changed = true
	}
	return changed, nil
}

// eraseFreeSpace rewrites the database's files, which keep the old text of rows that were changed or deleted.
func (s *Store) eraseFreeSpace(ctx context.Context) error {
	// VACUUM cannot run in a transaction.
	db := querier{db: s.db}
	if s.isPostgres {
		for _, table := range sealedTables {
			// ANALYZE replaces the planner's samples of each column.
			if err := db.exec(ctx, "VACUUM (FULL, ANALYZE) "+table.name); err != nil {
				return err
			}
		}
		return nil
	}
	if err := db.exec(ctx, "VACUUM"); err != nil {
		return err
	}
	var busy, frames, moved int
	if err := s.db.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &frames, &moved); err != nil {
		return fmt.Errorf("truncate the write-ahead log: %w", err)
	}
	if busy != 0 {
		return errors.New("another program is reading the database")
	}
	return nil
}
