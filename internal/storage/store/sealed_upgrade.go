package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

const (
	// textSealedSetting is stored once the database has no clear text left, in its rows or in its free space.
	textSealedSetting = "text_sealed"
	// sealBatch is how many rows one transaction encrypts.
	sealBatch = 500
)

// sealedTable is a table that has sealed columns. Its primary key is an id, and in some a number.
type sealedTable struct {
	name, id, number string
	columns          []sealedColumn
}

var sealedTables = []sealedTable{
	{"egress", "sandbox_id", "number", []sealedColumn{egressHost, egressReason}},
	{"events", "sandbox_id", "number", []sealedColumn{eventReason}},
	{"sandboxes", "id", "", []sealedColumn{sandboxFailure}},
	{"snapshots", "id", "", []sealedColumn{snapshotHosts}},
	{"profiles", "id", "", []sealedColumn{profileFailure, passwordOrigin, passkeys, codeRequest, usedHosts}},
	{"logins", "id", "", []sealedColumn{landedURL, signInURL, derivedCheck, spareCookies}},
}

// SealClearText encrypts what a database from before its columns were sealed has in the clear.
// No migration can, since SQL lacks the key. If it is cut short, it can be run again; once it is done, it does nothing.
func (s *Store) SealClearText(ctx context.Context) error {
	if _, err := s.Setting(ctx, textSealedSetting); !errors.Is(err, ErrNotFound) {
		return err
	}
	for _, table := range sealedTables {
		if err := s.sealTable(ctx, table); err != nil {
			return fmt.Errorf("encrypt the table %s: %w", table.name, err)
		}
	}
	if err := s.eraseFreeSpace(ctx); err != nil {
		return fmt.Errorf("erase the database's free space: %w", explain(err))
	}
	return s.SetSetting(ctx, textSealedSetting, "yes")
}

// storedRow is a row's primary key, and its sealed columns as they are stored.
type storedRow struct {
	id     string
	number int64
	texts  []string
}

func (t sealedTable) keyColumns() []string { return strings.Fields(t.id + " " + t.number) }

func (t sealedTable) keyFields(row *storedRow) []any {
	return []any{&row.id, &row.number}[:len(t.keyColumns())]
}

func (t sealedTable) textFields(row *storedRow) []any {
	if row.texts == nil {
		row.texts = make([]string, len(t.columns))
	}
	fields := make([]any, len(row.texts))
	for i := range row.texts {
		fields[i] = &row.texts[i]
	}
	return fields
}

func (t sealedTable) fields(row *storedRow) []any {
	return append(t.textFields(row), t.keyFields(row)...)
}

func (t sealedTable) textColumns() string {
	names := make([]string, len(t.columns))
	for i, column := range t.columns {
		names[i] = column.name
	}
	return strings.Join(names, ", ")
}

func (s *Store) sealTable(ctx context.Context, table sealedTable) error {
	key := strings.Join(table.keyColumns(), ", ")
	nextBatch := fmt.Sprintf("SELECT %s, %s FROM %s WHERE (%[2]s) > (%[4]s) ORDER BY %[2]s LIMIT %[5]d",
		table.textColumns(), key, table.name, places(len(table.keyColumns())), sealBatch)
	var last storedRow
	for ctx.Err() == nil {
		var rows []storedRow
		err := s.write(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
			if rows, err = all(ctx, tx, table.fields, nextBatch, table.keyFields(&last)...); err != nil {
				return err
			}
			return s.sealRows(ctx, tx, table, rows)
		})
		if err != nil || len(rows) < sealBatch {
			return err
		}
		last = rows[len(rows)-1]
	}
	return context.Cause(ctx)
}

func (s *Store) sealRows(ctx context.Context, tx *sql.Tx, table sealedTable, rows []storedRow) error {
	save, err := tx.PrepareContext(ctx, update(table.name, table.textColumns(), table.keyColumns()...))
	if err != nil {
		return err
	}
	defer save.Close()
	for _, row := range rows {
		changed := false
		for i, text := range row.texts {
			if isBlank(text) || strings.HasPrefix(text, sealedPrefix) {
				continue
			}
			if row.texts[i], err = s.key.seal(table.columns[i], text); err != nil {
				return err
			}
			changed = true
		}
		if !changed {
			continue
		}
		if _, err := save.ExecContext(ctx, table.fields(&row)...); err != nil {
			return err
		}
	}
	return nil
}

// eraseFreeSpace rewrites the database's files, which keep the old text of rows that were changed or deleted.
func (s *Store) eraseFreeSpace(ctx context.Context) error {
	if s.db.postgres {
		for _, table := range sealedTables {
			// ANALYZE replaces the planner's samples of each column.
			if _, err := s.db.ExecContext(ctx, "VACUUM (FULL, ANALYZE) "+table.name); err != nil {
				return err
			}
		}
		return nil
	}
	if _, err := s.db.ExecContext(ctx, "VACUUM"); err != nil {
		return err
	}
	var busy, frames, moved int
	if err := s.db.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &frames, &moved); err != nil {
		return err
	}
	if busy != 0 {
		return errors.New("another program is reading the database")
	}
	return nil
}
