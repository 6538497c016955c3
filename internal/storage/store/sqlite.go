package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"cubby/internal/core"
)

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
	return newStore(&database{db: db}), nil
}

func migrateSQLite(ctx context.Context, db *sqlx.DB) error {
	provider, err := goose.NewProvider(goose.DialectSQLite3, db.DB, sqliteMigrations())
	if err != nil {
		return fmt.Errorf("load the migrations: %w", err)
	}
	return migrate(ctx, provider)
}

func (s *database) writeSQLite(ctx context.Context, change func(context.Context, querier) error) error {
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
