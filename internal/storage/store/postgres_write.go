package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// beginWrite is the first statement of every write. It stores the write's token, and checks the host's lease.
//
// If an earlier try is still committing, the insert waits for it. So the count of tries says for certain whether
// the change has been made. A transaction's number cannot say that: after a crash, PostgreSQL gives it out again.
// The insert takes no predicate lock, so it makes no two writes collide.
const beginWrite = `INSERT INTO commits (token, tries, created_at) VALUES ($1, 1, ` + databaseNow + `)
	ON CONFLICT (token) DO UPDATE SET tries = commits.tries + 1
	RETURNING tries, $3 = '' OR EXISTS (SELECT 1 FROM hosts WHERE name = $2 AND epoch = $3 AND NOT lost)`

const (
	// pruneBatch is how many tokens are deleted at once.
	pruneBatch = 256
	// tokenRetention is how long the tokens of a process that has exited are kept.
	// It is long because a process that is only cut off from the database still needs its tokens.
	tokenRetention = 30 * 24 * time.Hour
	// doubtRetry is the wait between two rounds of asking about a commit.
	doubtRetry = 100 * time.Millisecond
)

// postgresWrite is one change, which may take several transactions to make.
type postgresWrite struct {
	store  *Store
	change func(context.Context, *sql.Tx) error
	token  string
	// inDoubt is set while a commit has been sent, and its outcome is not known.
	inDoubt bool
}

func (s *Store) writePostgres(ctx context.Context, change func(context.Context, *sql.Tx) error) error {
	write := &postgresWrite{store: s, change: change, token: rand.Text()}
	for {
		err := patiently(ctx, write.try)
		if err == nil {
			s.pruner.add(write.token)
			return nil
		}
		// A caller that is told of a failure removes what the write names, so a doubt is waited out however long it takes.
		if !write.inDoubt {
			return err
		}
		select {
		case <-s.pruner.ctx.Done():
			return fmt.Errorf("the database was closed before the outcome of a commit was known: %w", err)
		case <-time.After(doubtRetry):
		}
	}
}

// try runs one transaction.
func (w *postgresWrite) try(ctx context.Context) error {
	tx, err := w.store.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelSerializable})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // after a commit it does nothing
	var tries int
	var leased bool
	if err := tx.QueryRowContext(ctx, beginWrite, w.token, w.store.host, w.store.epoch).Scan(&tries, &leased); err != nil {
		return err
	}
	if tries > 1 {
		// An earlier try made the change. Committing once more proves that any synchronous standby has it too.
		return tx.Commit()
	}
	w.inDoubt = false
	if !leased {
		return ErrFenced
	}
	if err := w.change(ctx, tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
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

// tokenPruner deletes the tokens of this process's finished writes, in the background.
type tokenPruner struct {
	db *sql.DB
	// ctx ends when the store is closed.
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	full    chan struct{}

	mu       sync.Mutex
	finished []string
}

func startTokenPruner(db *sql.DB) *tokenPruner {
	p := &tokenPruner{db: db, full: make(chan struct{}, 1)}
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.running.Go(func() {
		for {
			select {
			case <-p.ctx.Done():
				return
			case <-p.full:
				_ = p.prune(p.ctx) // the next write asks again
			}
		}
	})
	return p
}

func (p *tokenPruner) add(token string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished = append(p.finished, token)
	if len(p.finished) >= pruneBatch {
		select {
		case p.full <- struct{}{}:
		default:
		}
	}
}

// prune deletes the finished tokens, and any that are older than tokenRetention. After a failure it keeps its list.
func (p *tokenPruner) prune(ctx context.Context) error {
	p.mu.Lock()
	tokens := p.finished
	p.finished = nil
	p.mu.Unlock()
	err := p.delete(ctx, tokens)
	if err != nil {
		p.mu.Lock()
		p.finished = append(p.finished, tokens...)
		p.mu.Unlock()
	}
	return err
}

func (p *tokenPruner) delete(ctx context.Context, tokens []string) error {
	ctx, cancel := context.WithTimeout(ctx, attemptLimit)
	defer cancel()
	// A serializable delete would read the whole table, and so collide with every write.
	tx, err := p.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // after a commit it does nothing
	const statement = "DELETE FROM commits WHERE token = ANY (string_to_array($1, ' ')) OR created_at < " + databaseNow + " - $2"
	if _, err := tx.ExecContext(ctx, statement, strings.Join(tokens, " "), tokenRetention.Milliseconds()); err != nil {
		return err
	}
	return tx.Commit()
}

func (p *tokenPruner) close() {
	p.stop()
	p.running.Wait()
}
