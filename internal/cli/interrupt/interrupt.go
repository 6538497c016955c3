// Package interrupt lets a command stop promptly at a signal, and still clean up.
package interrupt

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// writeGrace is how long a Writer waits for a blocked write after its context has ended.
const writeGrace = 200 * time.Millisecond

// Signal is the cause of a context that a signal ended.
type Signal syscall.Signal

func (s Signal) Error() string { return syscall.Signal(s).String() }

// Catch returns a context that ends at the first SIGINT, SIGTERM or SIGHUP.
// Later signals are ignored, so that clean-up, which has its own time limit, can finish.
func Catch() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(stops, syscall.SIGHUP)
	}
	// While SIGPIPE is caught, a write to a closed standard output fails instead of killing the process.
	pipes := make(chan os.Signal, 1)
	signal.Notify(pipes, syscall.SIGPIPE)
	go func() {
		select {
		case caught := <-stops:
			cancel(Signal(caught.(syscall.Signal)))
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		signal.Stop(stops)
		signal.Stop(pipes)
		cancel(nil)
	}
}

// WithGrace returns a context that ends when the grace period has passed after the end of ctx.
func WithGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return extended, func() {
		stop()
		cancel()
	}
}

// Writer is a writer that stops waiting for a full pipe once its context has ended.
type Writer struct {
	ctx context.Context
	to  io.Writer
}

// NewWriter returns a Writer that writes to w.
func NewWriter(ctx context.Context, w io.Writer) *Writer { return &Writer{ctx: ctx, to: w} }

// Unwrap returns the underlying writer.
func (w *Writer) Unwrap() io.Writer { return w.to }

func (w *Writer) Write(p []byte) (int, error) {
	ctx, cancel := WithGrace(w.ctx, writeGrace)
	defer cancel()
	copied := bytes.Clone(p) // the write may outlive this call
	return Call(ctx, func() (int, error) { return w.to.Write(copied) })
}

// Call runs a blocking function that takes no context. When ctx ends, Call returns and leaves the function running.
func Call[T any](ctx context.Context, block func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := block()
		done <- outcome{value, err}
	}()
	select {
	case finished := <-done:
		return finished.value, finished.err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}
