// Package store keeps Cubby's records: a single host's in SQLite, and a fleet's in PostgreSQL.
//
// Data is written and synced before the record that names it, and a record is removed before its data. After a crash
// there may be data with no record, which the next start removes, but never a record with no data.
//
// To add a column:
//
//  1. Add a migration, in SQLite's dialect, with one of the types TEXT, BIGINT, BOOLEAN or BLOB.
//  2. Add a tagged field to the table's row type, such as sandboxRow.
//  3. Bind that field to the record's field in the function beside the row type, such as bindSandbox.
//
// The round-trip test fills the new field by itself. Run it with UPDATE_GOLDEN=1, and check the line that it adds.
package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"cubby/internal/core"
)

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
	db         *sqlx.DB
	key        columnKey
	isPostgres bool

	// leaseDB is a connection for lease renewals alone, so that no other work can delay one. It is nil on SQLite.
	leaseDB *sqlx.DB
	// pruner is nil on SQLite.
	pruner *tokenPruner
	// host is this host's name in its fleet, and epoch is new each time that it joins. Join sets both.
	host, epoch string
}

// Open opens or creates the SQLite database at path, which must be absolute, and brings its schema up to date.
func Open(ctx context.Context, path string) (*Store, error) {
	// SQLite would create the file readable by all, and gives its side files the same mode.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	options := url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)"},
	}
	address := url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}
	db, err := sqlx.Open("sqlite", address.String())
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	// Statements are short, and one connection queues them fairly, where SQLite's lock would poll.
	db.SetMaxOpenConns(1)
	if err := migrateSQLite(ctx, db); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return &Store{db: db}, nil
}

func migrateSQLite(ctx context.Context, db *sqlx.DB) error {
	provider, err := goose.NewProvider(goose.DialectSQLite3, db.DB, sqliteMigrations())
	if err != nil {
		return fmt.Errorf("load the migrations: %w", err)
	}
	return migrate(ctx, provider)
}

// Close closes the database.
func (s *Store) Close() error {
	if !s.isPostgres {
		return s.db.Close()
	}
	s.pruner.close()
	return errors.Join(s.db.Close(), s.leaseDB.Close())
}

// reader returns a querier for reads outside a transaction. On PostgreSQL it retries through an outage.
func (s *Store) reader() querier {
	return querier{db: s.db, key: s.key, retriesReads: s.isPostgres}
}

func (s *Store) inTransaction(tx *sqlx.Tx) querier { return querier{db: tx, key: s.key} }

// write runs change in a transaction. On PostgreSQL it may run change more than once.
// The caller's context does not cancel a write, since the caller could not then tell whether it had been made.
func (s *Store) write(ctx context.Context, change func(context.Context, querier) error) error {
	ctx = context.WithoutCancel(ctx)
	if s.isPostgres {
		return s.writePostgres(ctx, change)
	}
	return explainFullDisk(s.writeSQLite(ctx, change))
}

func (s *Store) writeSQLite(ctx context.Context, change func(context.Context, querier) error) error {
	tx, err := s.db.BeginTxx(ctx, nil)
	if err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	if err := change(ctx, s.inTransaction(tx)); err != nil {
		_ = tx.Rollback() // after some errors SQLite has rolled back already
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}

// exec writes with one statement, which may match no row.
func (s *Store) exec(ctx context.Context, statement string, args ...any) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error { return tx.exec(ctx, statement, args...) })
}

// execOne writes with one statement, and returns ErrNotFound if that matches no row.
func (s *Store) execOne(ctx context.Context, statement string, args ...any) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error { return tx.execOne(ctx, statement, args...) })
}

// execIf writes with one conditional statement, and returns ErrConflict if that matches no row.
func (s *Store) execIf(ctx context.Context, statement string, args ...any) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error { return tx.execIf(ctx, statement, args...) })
}

// writeReturning is write for a change that has a result.
func writeReturning[T any](ctx context.Context, s *Store, change func(context.Context, querier) (T, error)) (T, error) {
	var result T
	err := s.write(ctx, func(ctx context.Context, tx querier) (err error) {
		result, err = change(ctx, tx)
		return err
	})
	return result, err
}

// execInBatches runs statements with each of many ids as $1, with a few ids in each transaction.
func (s *Store) execInBatches(ctx context.Context, ids []string, statements ...string) error {
	for batch := range slices.Chunk(ids, 100) {
		err := s.write(ctx, func(ctx context.Context, tx querier) error {
			for _, id := range batch {
				if err := tx.execAll(ctx, statements, id); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func sqliteCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code()
	}
	return sqlite3.SQLITE_OK
}

func explainFullDisk(err error) error {
	if sqliteCode(err) == sqlite3.SQLITE_FULL {
		return core.Errorf(core.CodeHostDiskFull,
			"the host's disk is full, so the server cannot save its records; free some space there")
	}
	return err
}

// isDuplicate reports whether a unique index refused a write.
func isDuplicate(err error) bool {
	return sqliteCode(err) == sqlite3.SQLITE_CONSTRAINT_UNIQUE || sqlState(err) == uniqueViolation
}
