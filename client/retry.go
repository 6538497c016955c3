package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

const (
	firstRetryPause   = 25 * time.Millisecond
	longestRetryPause = time.Second
	// maxAttemptCost is the most that an attempt which reached the server deducts from the
	// retry window, so that a long command can survive more than one broken connection.
	maxAttemptCost = 5 * time.Second
	abandonLimit   = 5 * time.Second
)

// attemptFunc sends a request once, with an idempotency key.
type attemptFunc func(ctx context.Context, key string) error

// atMostOnce makes one call, and retries it until a response arrives. Every attempt has the same idempotency key, so
// the server runs the call once. The key also makes it safe that net/http resends a request on a stale connection.
func (c *Client) atMostOnce(ctx context.Context, try attemptFunc) error {
	key := rand.Text()
	var connections atomic.Int32
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connections.Add(1) },
	})
	attempt := func() (connected bool, err error) {
		before := connections.Load()
		err = try(traced, key)
		return connections.Load() != before, err
	}
	connected, err := attempt()
	if err == nil || !connected {
		return err
	}
	if isUnanswered(err) {
		err = c.retry(ctx, attempt, err)
		if isRetryable(err) {
			c.abandon(ctx, key)
			return fmt.Errorf("the call may have taken effect, but its answer was lost: %w", err)
		}
	}
	if err != nil && (ctx.Err() != nil || ErrorCode(err) == CodeOutcomeUnknown) {
		c.abandon(ctx, key)
	}
	return err
}

// retry repeats an attempt that failed with err, until its outcome is known or the retry window is used up.
func (c *Client) retry(ctx context.Context, attempt func() (connected bool, err error), err error) error {
	left, pause := c.retryWindow, firstRetryPause
	for pause < left && isRetryable(err) {
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		began := time.Now()
		var connected bool
		connected, err = attempt()
		spent := time.Since(began)
		if connected {
			spent = min(spent, maxAttemptCost)
		}
		left -= pause + spent
		pause = min(2*pause, longestRetryPause)
	}
	return err
}

// isUnanswered reports whether the connection broke, either between the client and a proxy or behind the proxy.
func isUnanswered(err error) bool {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code == "" && (refusal.Status == http.StatusBadGateway || refusal.Status == http.StatusGatewayTimeout)
	}
	return errors.Is(err, ErrUnreachable) || errors.Is(err, ErrStreamCut)
}

// isRetryable reports whether the outcome of an earlier attempt is still unknown after err.
func isRetryable(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return isTransient(err) && (!ok || !refusal.replayed)
}

// abandon asks the server to stop a call without waiting for a retry, and to destroy any sandbox that the call created.
func (c *Client) abandon(ctx context.Context, key string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonLimit)
	defer cancel()
	_ = c.send(ctx, v1(http.MethodDelete, "calls", key)) // failing that, the call stops soon, and a sandbox has its TTL
}
