package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"cubby/internal/sys/syncx"
)

// beginWrite is the first statement of every write. It stores the write's token, and checks the host's lease.
//
// If an earlier try is still committing, the insert waits for it. So the count of tries says for certain whether
// the change has been made. A transaction's number cannot say that: after a crash, PostgreSQL gives it out again.
// The insert takes no predicate lock, so it makes no two writes collide.
const beginWrite = `INSERT INTO commits (token, tries, created_at) VALUES ($1, 1, ` + databaseNow + `)
	ON CONFLICT (token) DO UPDATE SET tries = commits.tries + 1
	RETURNING tries, $3 = '' OR EXISTS (SELECT 1 FROM hosts WHERE name = $2 AND epoch = $3 AND NOT lost) AS leased`

// inDoubtRetry is the wait between two rounds of asking whether a commit was made.
const inDoubtRetry = 100 * time.Millisecond

// postgresWrite is one change, which may take several transactions to make.
type postgresWrite struct {
	database *database
	change   func(context.Context, querier) error
	token    string
	// inDoubt is set while a commit has been sent, and its outcome is not known.
	inDoubt bool
}

func (s *database) writePostgres(ctx context.Context, change func(context.Context, querier) error) error {
	write := &postgresWrite{database: s, change: change, token: rand.Text()}
	for {
		err := withRetry(ctx, write.try)
		if err == nil {
			s.pruner.add(write.token)
			return nil
		}
		if !write.inDoubt {
			return err
		}
		// A caller that is told of a failure removes the data that the write names. So a commit in doubt is asked
		// about until the answer is known, however long that takes.
		if syncx.Sleep(s.pruner.ctx, inDoubtRetry) != nil {
			return fmt.Errorf("the database was closed before the outcome of a commit was known: %w", err)
		}
	}
}

// try runs one transaction.
func (w *postgresWrite) try(ctx context.Context) error {
	sqlTx, err := w.database.db.BeginTxx(ctx, &sql.TxOptions{Isolation: sql.LevelSerializable})
	if err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	defer func() { _ = sqlTx.Rollback() }() // after a commit it does nothing
	tx := w.database.inTransaction(sqlTx)

	type writeState struct {
		Tries  int  `db:"tries"`
		Leased bool `db:"leased"`
	}
	state, err := get[writeState](ctx, tx, beginWrite, w.token, w.database.host, w.database.epoch)
	if err != nil {
		return err
	}
	if state.Tries > 1 {
		// An earlier try made the change. Committing once more proves that any synchronous standby has it too.
		return sqlTx.Commit()
	}
	w.inDoubt = false
	if !state.Leased {
		return ErrFenced
	}
	if err := w.change(ctx, tx); err != nil {
		return err
	}
	if err := sqlTx.Commit(); err != nil {
		w.inDoubt = !isRollback(err)
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}

// isRollback reports whether the server answered a commit by rolling the transaction back.
func isRollback(err error) bool {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.SeverityUnlocalized == "ERROR"
	}
	return errors.Is(err, pgx.ErrTxCommitRollback)
}
