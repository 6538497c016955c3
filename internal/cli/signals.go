package cli

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// interruption is the cause of a context that a signal ended.
type interruption syscall.Signal

func (i interruption) Error() string { return syscall.Signal(i).String() }

// catchSignals returns a context that ends at the first request to stop. Later
// ones are swallowed, so that clean-up, which has its own time limit, can finish.
func catchSignals() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	stops, pipes := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(stops, syscall.SIGHUP)
	}
	// Caught, a write to a closed standard output fails instead of killing the process.
	signal.Notify(pipes, syscall.SIGPIPE)
	go func() {
		select {
		case caught := <-stops:
			cancel(interruption(caught.(syscall.Signal)))
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		signal.Stop(stops)
		signal.Stop(pipes)
		cancel(nil)
	}
}

// afterInterruption returns a context that ends only some time after ctx does.
func afterInterruption(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return extended, func() {
		stop()
		cancel()
	}
}

// interruptibleWriter stops waiting on a pipe that no one drains once ctx has ended.
type interruptibleWriter struct {
	ctx context.Context
	to  io.Writer
}

func (w *interruptibleWriter) Write(p []byte) (int, error) {
	ctx, cancel := afterInterruption(w.ctx, 200*time.Millisecond)
	defer cancel()
	own := bytes.Clone(p) // the write may outlive this call
	return interruptibly(ctx, func() (int, error) { return w.to.Write(own) })
}

// interruptibly abandons a blocking call that has no context of its own when ctx ends.
func interruptibly[T any](ctx context.Context, block func() (T, error)) (T, error) {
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
