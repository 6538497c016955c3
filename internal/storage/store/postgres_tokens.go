package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"

	"cubby/internal/sys/syncx"
)

const (
	// pruneBatch is how many tokens are deleted at once.
	pruneBatch = 256
	// tokenRetention is how long the tokens of a process that has exited are kept.
	// It is long because a process that is only cut off from the database still needs its tokens.
	tokenRetention = 30 * 24 * time.Hour
)

// tokenPruner deletes the tokens of this process's finished writes, in the background.
type tokenPruner struct {
	db *sqlx.DB
	// ctx ends when the store is closed.
	ctx       context.Context
	stop      context.CancelFunc
	running   sync.WaitGroup
	batchFull syncx.Signal

	mu       sync.Mutex
	finished []string
}

func startTokenPruner(db *sqlx.DB) *tokenPruner {
	p := &tokenPruner{db: db, batchFull: syncx.NewSignal()}
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.running.Go(func() {
		for {
			select {
			case <-p.ctx.Done():
				return
			case <-p.batchFull:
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
		p.batchFull.Notify()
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
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	// A serializable delete would read the whole table, and so collide with every write.
	tx, err := p.db.BeginTxx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	defer func() { _ = tx.Rollback() }() // after a commit it does nothing
	const statement = `DELETE FROM commits
		WHERE token = ANY (string_to_array($1, ' ')) OR created_at < ` + databaseNow + " - $2"
	err = querier{db: tx}.exec(ctx, statement, strings.Join(tokens, " "), tokenRetention.Milliseconds())
	if err != nil {
		return err
	}
	return tx.Commit()
}

func (p *tokenPruner) close() {
	p.stop()
	p.running.Wait()
}
