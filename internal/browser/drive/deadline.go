package drive

import (
	"context"
	"time"

	"cubby/internal/core"
)

// heldPollInterval is how often a call that has a write to wait for looks whether it still has.
const heldPollInterval = 100 * time.Millisecond

// timeoutError is the cause of a context that afterTimeout has ended.
type timeoutError struct{ error }

func (e timeoutError) Unwrap() error { return e.error }

// afterTimeout returns a channel that is closed after a duration, unless ctx ends first. The time in which a write
// waits for a person does not count, up to the longest that one write can wait.
func (s Sandbox) afterTimeout(ctx context.Context, timeout time.Duration) <-chan struct{} {
	passed := make(chan struct{})
	go func() {
		var waited time.Duration
		for deadline := time.Now().Add(timeout); time.Now().Before(deadline); {
			step := min(heldPollInterval, time.Until(deadline))
			select {
			case <-ctx.Done():
				return
			case <-time.After(step):
			}
			if waited < core.MaxAskTime && s.Writes.IsHeld() {
				waited += step
				deadline = deadline.Add(step)
			}
		}
		close(passed)
	}()
	return passed
}

// endingAt returns a context that ends with a timeoutError once passed is closed.
func endingAt(ctx context.Context, passed <-chan struct{}, cause error) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-passed:
			cancel(timeoutError{cause})
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
