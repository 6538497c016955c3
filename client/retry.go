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
	// maxAttemptCost is the most that a try which reached the server takes from the
	// retry window, so that a long command can outlast more than one break.
	maxAttemptCost = 5 * time.Second
	abandonLimit   = 5 * time.Second
)

// atMostOnce makes one call, in as many tries as it takes to hear its answer. All
// have one key, by which the server runs it once. That also makes safe the replay
// that net/http does by itself, of a keyed request on a stale connection.
func (c *Client) atMostOnce(ctx context.Context, try func(ctx context.Context, key string) error) error {
	key := rand.Text()
	var connections atomic.Int32
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connections.Add(1) }})
	err := try(traced, key)
	if err == nil || connections.Load() == 0 {
		return err
	}
	if isUnanswered(err) {
		for left, pause := c.retryWindow, firstRetryPause; pause < left && isWorthRepeating(err); pause = min(2*pause, longestRetryPause) {
			if err = sleep(ctx, pause); err != nil {
				break
			}
			began, before := time.Now(), connections.Load()
			err = try(traced, key)
			spent := time.Since(began)
			if connections.Load() != before {
				spent = min(spent, maxAttemptCost)
			}
			left -= pause + spent
		}
		if isWorthRepeating(err) {
			c.abandon(ctx, key)
			return fmt.Errorf("the call may have taken effect, but its answer was lost: %w", err)
		}
	}
	if err != nil && (ctx.Err() != nil || ErrorCode(err) == CodeOutcomeUnknown) {
		c.abandon(ctx, key)
	}
	return err
}

// isUnanswered reports whether the connection broke, on this side of a proxy or on the other.
func isUnanswered(err error) bool {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code == "" && (refusal.Status == http.StatusBadGateway || refusal.Status == http.StatusGatewayTimeout)
	}
	return errors.Is(err, ErrUnreachable) || errors.Is(err, ErrStreamCut)
}

// isWorthRepeating reports whether err leaves it open what became of an earlier try.
func isWorthRepeating(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return isTransient(err) && (!ok || !refusal.replayed)
}

// abandon has the server stop a call now, rather than await a retry, and destroy any sandbox that it made.
func (c *Client) abandon(ctx context.Context, key string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonLimit)
	defer cancel()
	_ = c.send(ctx, v1(http.MethodDelete, "calls", key)) // failing that, the call stops soon, and a sandbox has its TTL
}
