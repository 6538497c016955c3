// Package store keeps Cubby's records: a single host's in SQLite, and a fleet's in PostgreSQL.
//
// Data is written and synced before the record that names it, and a record is
// removed before its data. After a crash there may be data with no record, which
// the next start removes, but never a record with no data.
package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"cubby/internal/core"
)

//go:embed migrations
var migrations embed.FS

var (
	// ErrNotFound means that the record does not exist.
	ErrNotFound = errors.New("no such record")
	// ErrConflict means that a conditional write changed nothing, because its condition does not hold.
	ErrConflict = errors.New("the record is not in the state that this change needs")
	// ErrLocked means that another host holds the lock.
	ErrLocked = errors.New("another host holds the lock")
)

// Store is the database. It is safe for concurrent use.
type Store struct {
	db  *database
	key columnKey
	// These are set only in a fleet. No other work can keep a lease waiting for the pulse.
	pulse       *sql.DB
	pruner      *tokenPruner
	host, epoch string
}

type database struct {
	*sql.DB
	postgres bool
}

// Open opens or makes the database at path, which must be absolute, and brings its schema up to date.
func Open(ctx context.Context, path string) (*Store, error) {
	// SQLite would make it readable by all, and gives its side files the same mode.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	options := url.Values{"_txlock": {"immediate"}, "_pragma": {"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)"}}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, err
	}
	// Statements are short, and one connection queues them fairly, where SQLite's lock would poll.
	db.SetMaxOpenConns(1)
	files, err := fs.Sub(migrations, "migrations")
	var provider *goose.Provider
	if err == nil {
		provider, err = goose.NewProvider(goose.DialectSQLite3, db, files)
	}
	if err == nil {
		err = migrate(ctx, provider)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return &Store{db: &database{DB: db}}, nil
}

func migrate(ctx context.Context, provider *goose.Provider) error {
	current, newest, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > newest {
		return fmt.Errorf("its schema is version %d, and this Cubby knows up to %d; upgrade it", current, newest)
	}
	_, err = provider.Up(ctx)
	return err
}

// Close closes the database.
func (s *Store) Close() error {
	if s.pulse != nil {
		s.pruner.close()
		return errors.Join(s.db.Close(), s.pulse.Close())
	}
	return s.db.Close()
}

// write runs change in a transaction. It is not cancelled with its caller, who
// could not tell then whether it had been made. Change may be run more than once.
func (s *Store) write(ctx context.Context, change func(context.Context, *sql.Tx) error) error {
	ctx = context.WithoutCancel(ctx)
	if s.db.postgres {
		return s.writePostgres(ctx, change)
	}
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return explain(err)
	}
	if err := change(ctx, tx); err != nil {
		_ = tx.Rollback() // after some errors SQLite has rolled back already
		return explain(err)
	}
	return explain(tx.Commit())
}

// exec runs one statement, and returns ErrNotFound if it touched no row.
func (s *Store) exec(ctx context.Context, statement string, args ...any) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return requireRow(tx.ExecContext(ctx, statement, args...))
	})
}

// execIf runs one conditional statement, and returns ErrConflict if it touched no row.
func (s *Store) execIf(ctx context.Context, statement string, args ...any) error {
	return asConflict(s.exec(ctx, statement, args...))
}

// asConflict is for a conditional write, where no matching row means that the condition does not hold.
func asConflict(err error) error {
	if errors.Is(err, ErrNotFound) {
		return ErrConflict
	}
	return err
}

// inBatches runs statements for each of many ids, a few in each transaction.
func (s *Store) inBatches(ctx context.Context, ids []string, statements ...string) error {
	for batch := range slices.Chunk(ids, 100) {
		if err := s.write(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
			for i := 0; i < len(batch) && err == nil; i++ {
				err = runAll(ctx, tx, []any{batch[i]}, statements...)
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func sqlTime(at time.Time) string { return fmt.Sprint(at.UnixMilli()) }

func requireRow(result sql.Result, err error) error {
	if err != nil {
		return err
	}
	count, err := result.RowsAffected()
	if err == nil && count == 0 {
		return ErrNotFound
	}
	return err
}

func explain(err error) error {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok && failure.Code() == sqlite3.SQLITE_FULL {
		return core.Errorf(core.CodeHostDiskFull, "the host's disk is full, so the server cannot save its records; free some space there")
	}
	return err
}

// ifDuplicate replaces the error of a unique index.
func ifDuplicate(err, replacement error) error {
	if failure, ok := errors.AsType[*sqlite.Error](err); (ok && failure.Code() == sqlite3.SQLITE_CONSTRAINT_UNIQUE) || stateOf(err) == "23505" {
		return replacement
	}
	return err
}

// querier is the database, or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func asID(id *string) []any { return []any{id} }

// all runs a query. Fields gives the places that a row's columns go to.
func all[T any](ctx context.Context, from querier, fields func(*T) []any, query string, args ...any) (list []T, err error) {
	if db, ok := from.(*database); ok && db.postgres {
		err = patiently(ctx, func(ctx context.Context) error {
			list, err = all(ctx, db.DB, fields, query, args...)
			return err
		})
		return list, err
	}
	rows, err := from.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var item T
		if err := rows.Scan(fields(&item)...); err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, rows.Err()
}

func one[T any](ctx context.Context, from querier, fields func(*T) []any, query string, args ...any) (item T, err error) {
	list, err := all(ctx, from, fields, query, args...)
	if err != nil {
		return item, err
	}
	if len(list) == 0 {
		return item, ErrNotFound
	}
	return list[0], nil
}

// These adapt a field to its column in both directions, so that one list of fields serves reads and writes.
type (
	asJSON     struct{ value any }
	asTime     struct{ value *time.Time }
	asDuration struct{ value *time.Duration }
)

func (c asJSON) Value() (driver.Value, error) {
	text, err := json.Marshal(c.value)
	return string(text), err
}

func (c asJSON) Scan(column any) error {
	var text sql.NullString
	if err := text.Scan(column); err != nil {
		return err
	}
	return json.Unmarshal([]byte(text.String), c.value)
}

func (c asTime) Value() (driver.Value, error) {
	if c.value.IsZero() {
		return int64(0), nil
	}
	return c.value.UnixMilli(), nil
}

func (c asTime) Scan(column any) error {
	var milliseconds sql.NullInt64
	err := milliseconds.Scan(column)
	if *c.value = (time.Time{}); milliseconds.Int64 != 0 {
		*c.value = time.UnixMilli(milliseconds.Int64).UTC()
	}
	return err
}

func (c asDuration) Value() (driver.Value, error) { return c.value.Milliseconds(), nil }

func (c asDuration) Scan(column any) error {
	var milliseconds sql.NullInt64
	err := milliseconds.Scan(column)
	*c.value = time.Duration(milliseconds.Int64) * time.Millisecond
	return err
}

// insert returns a statement that inserts the comma-separated columns.
func insert(table, columns string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table, columns, places(strings.Count(columns, ",")+1))
}

func places(count int) string {
	list := make([]string, count)
	for i := range list {
		list[i] = fmt.Sprint("$", i+1)
	}
	return strings.Join(list, ", ")
}

// update returns a statement that sets the comma-separated columns, in the rows that match on the others.
func update(table, columns string, matching ...string) string {
	terms := append(strings.Split(columns, ","), matching...)
	for i, column := range terms {
		terms[i] = fmt.Sprintf("%s = $%d", column, i+1)
	}
	set := len(terms) - len(matching)
	return fmt.Sprintf("UPDATE %s SET %s WHERE %s", table, strings.Join(terms[:set], ","), strings.Join(terms[set:], " AND "))
}
