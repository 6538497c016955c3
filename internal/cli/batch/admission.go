package batch

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"cubby/client"
	"cubby/internal/cli/stdio"
	"cubby/internal/sys/syncx"
)

// maxFailedCreates is how many creates may fail in a row before the batch stops.
const maxFailedCreates = 3

// admission decides whether a batch goes on asking for sandboxes after the server has refused some.
type admission struct {
	streams *stdio.Streams
	maxWait time.Duration
	// stop stops the batch.
	stop context.CancelCauseFunc

	mu        sync.Mutex
	sandboxes int
	// idleSince is when the batch began, or last destroyed a sandbox.
	idleSince     time.Time
	notedWait     bool
	failedCreates int
}

func newAdmission(streams *stdio.Streams, maxWait time.Duration, stop context.CancelCauseFunc) *admission {
	return &admission{streams: streams, maxWait: maxWait, stop: stop, idleSince: time.Now()}
}

// isRetryable reports whether the server refused a create only for the moment.
func isRetryable(refusal *client.Error) bool {
	return refusal.Status == http.StatusTooManyRequests ||
		refusal.Code == client.CodeProfileBusy || refusal.Code == client.CodeNotReady
}

// affectsEveryTask reports whether the other tasks would get the same refusal, since all ask for the same sandbox.
func affectsEveryTask(refusal *client.Error) bool {
	switch refusal.Code {
	case client.CodeGuestFailed, client.CodeInternal, client.CodeSiteUnavailable,
		client.CodeOutcomeUnknown, client.CodeSandboxEnded:
		return false
	}
	return true
}

// waitToRetry waits as long as the server asked, and reports whether to try again. It stops the batch after maxWait,
// but never while a task is running, since the end of that task will free capacity.
func (a *admission) waitToRetry(ctx context.Context, refusal *client.Error) bool {
	a.mu.Lock()
	timedOut := a.sandboxes == 0 && time.Since(a.idleSince) >= a.maxWait
	isFirstWait := !a.notedWait
	a.notedWait = true
	a.mu.Unlock()
	if timedOut {
		a.stop(fmt.Errorf("gave up waiting for room (--max-wait %s): %w", a.maxWait, refusal))
		return false
	}
	if isFirstWait {
		a.streams.Note("tasks will wait their turn: %v", refusal)
	}
	// The jitter keeps tasks that were refused together from retrying together.
	jitter := 100*time.Millisecond + rand.N(200*time.Millisecond)
	return syncx.Sleep(ctx, refusal.RetryAfter+jitter) == nil
}

func (a *admission) sandboxCreated() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sandboxes++
	a.failedCreates = 0
}

func (a *admission) sandboxDestroyed() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sandboxes--
	a.idleSince = time.Now()
}

func (a *admission) createFailed(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.failedCreates++
	if a.failedCreates >= maxFailedCreates {
		a.stop(fmt.Errorf("%d sandboxes in a row could not be made: %w", maxFailedCreates, err))
	}
}
