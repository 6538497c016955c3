package store

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"
	sqlite3 "modernc.org/sqlite/lib"
)

// database is what all parts of a Store share: the connections, and the ways to read and write on them.
type database struct {
	db         *sqlx.DB
	key        columnKey
	isPostgres bool

	// leaseDB is a connection for lease renewals alone, so that no other work can delay one. It is nil on SQLite.
	leaseDB *sqlx.DB
	// pruner is nil on SQLite.
	pruner *tokenPruner
	// host is this host's name in its fleet, and epoch is new each time that it joins. HostStore.Join sets both.
	host, epoch string
}

// reader returns a querier for reads outside a transaction. On PostgreSQL it retries through an outage.
func (s *database) reader() querier {
	return querier{db: s.db, key: s.key, retriesReads: s.isPostgres}
}

func (s *database) inTransaction(tx *sqlx.Tx) querier { return querier{db: tx, key: s.key} }

// write runs change in a transaction. On PostgreSQL it may run change more than once.
// The caller's context does not cancel a write, since the caller could not then tell whether it had been made.
func (s *database) write(ctx context.Context, change func(context.Context, querier) error) error {
	ctx = context.WithoutCancel(ctx)
	if s.isPostgres {
		return s.writePostgres(ctx, change)
	}
	return explainFullDisk(s.writeSQLite(ctx, change))
}

// exec writes with one statement, which may match no row.
func (s *database) exec(ctx context.Context, statement string, args ...any) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error { return tx.exec(ctx, statement, args...) })
}

// execOne writes with one statement, and returns ErrNotFound if that matches no row.
func (s *database) execOne(ctx context.Context, statement string, args ...any) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error { return tx.execOne(ctx, statement, args...) })
}

// execIf writes with one conditional statement, and returns ErrConflict if that matches no row.
func (s *database) execIf(ctx context.Context, statement string, args ...any) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error { return tx.execIf(ctx, statement, args...) })
}

// writeReturning is write for a change that has a result.
func writeReturning[T any](
	ctx context.Context, s *database, change func(context.Context, querier) (T, error),
) (T, error) {
	var result T
	err := s.write(ctx, func(ctx context.Context, tx querier) (err error) {
		result, err = change(ctx, tx)
		return err
	})
	return result, err
}

// execInBatches runs statements with each of many ids as $1, with a few ids in each transaction.
func (s *database) execInBatches(ctx context.Context, ids []string, statements ...string) error {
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

// isDuplicate reports whether a unique index refused a write.
func isDuplicate(err error) bool {
	return sqliteCode(err) == sqlite3.SQLITE_CONSTRAINT_UNIQUE || sqlState(err) == uniqueViolation
}
