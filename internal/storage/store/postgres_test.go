package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cubby/e2e/fixture"
	"cubby/internal/core"
)

// lossyLink leads to a database. It can lose the next commit, or the answer to that, and is then down.
type lossyLink struct {
	to                           string
	loseCommit, loseAnswer, down atomic.Bool
}

func (l *lossyLink) carry(client net.Conn) {
	defer client.Close()
	// A connection that never speaks would hold up the server's stop.
	if l.down.Load() {
		return
	}
	server, err := net.Dial("tcp", l.to)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		l.copy(server, client, "commit\x00", &l.loseCommit)
		_ = server.Close() // which ends the other direction too
	}()
	l.copy(client, server, "COMMIT\x00", &l.loseAnswer)
}

func (l *lossyLink) copy(to io.Writer, from io.Reader, marker string, armed *atomic.Bool) {
	for buffer := make([]byte, 1<<16); ; {
		n, err := from.Read(buffer)
		// The marker is the whole text of a message, so the byte before it belongs to the message's length.
		whole := string(rune(len(marker)+4)) + marker
		if bytes.Contains(buffer[:n], []byte(whole)) && armed.Swap(false) {
			l.down.Store(true)
		}
		if err != nil || l.down.Load() {
			return
		}
		_, _ = to.Write(buffer[:n]) // if that side has left, the other does too
	}
}

func onlyOnPostgres(t *testing.T) {
	if postgres == nil {
		t.Skip("it is about PostgreSQL's server")
	}
}

// openLossy returns two stores on one database: one that is connected directly, and one through a lossy link.
func openLossy(t *testing.T) (direct, lossy *Store, link *lossyLink) {
	onlyOnPostgres(t)
	direct, address := open(t)
	listener, through := must(net.Listen("tcp", "127.0.0.1:0")), must(url.Parse(address))
	t.Cleanup(func() { check(t, listener.Close()) })
	link = &lossyLink{to: through.Host}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go link.carry(client)
		}
	}()
	through.Host, through.RawQuery = listener.Addr().String(), "sslmode=disable"
	lossy = must(OpenPostgres(t.Context(), through.String()))
	t.Cleanup(func() { check(t, lossy.Close()) })
	return direct, lossy, link
}

func TestACommitWithNoAnswerIsNeitherFailedNorRepeated(t *testing.T) {
	direct, s, link := openLossy(t)
	defer func(usual time.Duration) { retryTimeout = usual }(retryTimeout)
	retryTimeout = 50 * time.Millisecond

	link.loseAnswer.Store(true)
	time.AfterFunc(time.Second, func() { link.down.Store(false) })
	// A second try would collide with the first one's row.
	check(t, s.Volumes.Add(t.Context(), core.Volume{ID: "vol", Tenant: "a"}))
	if must(direct.Volumes.ByID(t.Context(), "vol")); link.loseAnswer.Load() {
		t.Error("no answer was lost")
	}
}

func transactionNumber(ctx context.Context, tx querier) (number int64, err error) {
	return get[int64](ctx, tx, "SELECT pg_current_xact_id()::text::bigint")
}

func TestACommitThatACrashHasLostIsMadeAgainThoughItsNumberIsReused(t *testing.T) {
	direct, s, link := openLossy(t)
	ctx := t.Context()
	// The number is reused only if none of the transaction's log had reached the disk, which is likely but not certain.
	for round := range 10 {
		name := fmt.Sprint("lost-", round)
		var lostNumber atomic.Int64
		written := make(chan error, 1)
		link.loseCommit.Store(true)
		go func() {
			written <- s.write(ctx, func(ctx context.Context, tx querier) error {
				number, err := transactionNumber(ctx, tx)
				if err != nil {
					return err
				}
				lostNumber.CompareAndSwap(0, number)
				err = tx.exec(ctx, "INSERT INTO tenants (name) VALUES ($1)", name)
				return err
			})
		}()
		for !link.down.Load() {
			time.Sleep(time.Millisecond)
		}
		check(t, postgres.Crash())
		check(t, postgres.Start())

		var number int64
		for number < lostNumber.Load() {
			check(t, direct.write(ctx, func(ctx context.Context, tx querier) (err error) {
				number, err = transactionNumber(ctx, tx)
				return err
			}))
		}
		link.down.Store(false)
		check(t, <-written)
		if _, err := direct.Tenants.Get(ctx, name); err != nil {
			t.Fatalf("the write was reported as done, and reading it gives: %v", err)
		}
		if number == lostNumber.Load() {
			return
		}
	}
	t.Error("PostgreSQL never reused a number")
}

func TestAWriteOutlastsACrashWhereSynchronousCommitIsOff(t *testing.T) {
	onlyOnPostgres(t)
	first, address := open(t)
	ctx, database := t.Context(), strings.TrimPrefix(must(url.Parse(address)).Path, "/")
	var s *Store
	for _, setting := range [][2]string{{"remote_apply", "remote_apply"}, {"local", "on"}, {"off", "on"}} {
		must(first.db.ExecContext(ctx, "ALTER DATABASE "+database+" SET synchronous_commit = "+setting[0]))
		s = must(OpenPostgres(ctx, address))
		defer s.Close()
		for _, db := range []querier{{db: s.db}, {db: s.leaseDB}} {
			if got := must(get[string](ctx, db, "SHOW synchronous_commit")); got != setting[1] {
				t.Errorf("with a default of %s it is %s, and not %s", setting[0], got, setting[1])
			}
		}
	}
	check(t, s.Tenants.Put(ctx, core.Tenant{Name: "kept"}))
	check(t, postgres.Crash())
	check(t, postgres.Start())
	_, err := s.Tenants.Get(ctx, "kept")
	check(t, err)
}

func TestAReadOnlyServerIsRefused(t *testing.T) {
	onlyOnPostgres(t)
	_, address := open(t)
	_, err := OpenPostgres(t.Context(), address+"?default_transaction_read_only=on")
	if err == nil || !strings.Contains(err.Error(), "read only connection") || !isOutage(err) {
		t.Errorf("got %v", err)
	}
}

func TestTokensMakeNoWritesCollideAndArePruned(t *testing.T) {
	onlyOnPostgres(t)
	s, _ := open(t)
	ctx := t.Context()
	const insertToken = "INSERT INTO commits VALUES ($1, 1, $2)"
	must(s.db.ExecContext(ctx, insertToken, "in doubt for a week", time.Now().Add(-7*24*time.Hour).UnixMilli()))
	must(s.db.ExecContext(ctx, insertToken, "of a process that exited", time.Now().Add(-2*tokenRetention).UnixMilli()))

	const writers, each = 4, pruneBatch / 2
	var runs atomic.Int64
	var writing sync.WaitGroup
	for range writers {
		writing.Go(func() {
			for range each {
				if err := s.write(ctx, func(context.Context, querier) error { runs.Add(1); return nil }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writing.Wait()
	if runs.Load() != writers*each {
		t.Errorf("%d writes took %d tries", writers*each, runs.Load())
	}
	tokens := func() []string { return must(list[string](ctx, s.reader(), "SELECT token FROM commits")) }
	fixture.Eventually(t, "full batches have been pruned", func() bool { return len(tokens()) <= pruneBatch })
	fixture.Eventually(t, "only the token in doubt is left", func() bool {
		check(t, s.pruner.prune(ctx))
		return fmt.Sprint(tokens()) == "[in doubt for a week]"
	})
}
