package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"cubby/internal/core"
	"cubby/internal/sys/syncx"
)

// attemptTimeout is how long a connection may be silent.
const attemptTimeout = 20 * time.Second

// retryTimeout is how long an outage is waited out. Only tests change it.
var retryTimeout = 30 * time.Second

// PostgreSQL's SQLSTATE codes, and the prefixes of two classes of them.
const (
	uniqueViolation          = "23505"
	readOnlyTransaction      = "25006"
	idleInTransactionTimeout = "25P03"
	serializationFailure     = "40001"
	deadlockDetected         = "40P01"
	connectionClass          = "08"
	shutdownClass            = "57P"
)

// sqlState returns the code of an error from PostgreSQL, or "" for any other error.
func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// isCollision reports whether a transaction failed only because of a concurrent one.
func isCollision(err error) bool {
	state := sqlState(err)
	return state == serializationFailure || state == deadlockDetected
}

// isOutage reports whether the server is unreachable, is restarting, or has become a standby.
func isOutage(err error) bool {
	state := sqlState(err)
	if strings.HasPrefix(state, connectionClass) || strings.HasPrefix(state, shutdownClass) ||
		state == idleInTransactionTimeout || state == readOnlyTransaction {
		return true
	}
	_, isNetwork := errors.AsType[net.Error](err)
	_, isConnecting := errors.AsType[*pgconn.ConnectError](err)
	if isNetwork || isConnecting || pgconn.SafeToRetry(err) {
		return true
	}
	closed := []error{io.ErrUnexpectedEOF, io.EOF, driver.ErrBadConn, sql.ErrTxDone, pgconn.ErrConnClosed}
	return slices.ContainsFunc(closed, func(target error) bool { return errors.Is(err, target) })
}

// withRetry repeats an attempt that has collided with another, timed out or met an outage. It backs off with jitter.
func withRetry(ctx context.Context, attempt func(context.Context) error) error {
	began := time.Now()
	for delay := 2 * time.Millisecond; ; delay = min(2*delay, 500*time.Millisecond) {
		attemptCtx, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := attempt(attemptCtx)
		timedOut := attemptCtx.Err() != nil
		cancel()
		if err == nil {
			return nil
		}
		if !timedOut && !isCollision(err) && !isOutage(err) {
			return err
		}
		if time.Since(began) > retryTimeout {
			return core.Errorf(core.CodeNotReady, "the fleet's database has not answered for %v; try again", retryTimeout)
		}
		if err := syncx.Sleep(ctx, rand.N(delay)); err != nil {
			return err
		}
	}
}
