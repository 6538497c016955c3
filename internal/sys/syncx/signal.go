package syncx

import (
	"context"
	"time"
)

// Signal wakes one goroutine, which receives from it. Notifications that arrive before the receive merge into one.
type Signal chan struct{}

// NewSignal returns a signal with no notification pending.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Sleep waits for a duration, or until the context ends.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
