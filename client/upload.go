package client

import (
	"context"
	"fmt"
	"io"
)

// upload streams what write produces as a request's body, and decodes the answer.
// If write fails, the request is aborted, so the server never mistakes a partial body for a complete one.
func upload[T any](
	ctx context.Context, c *Client, r route, contentType string, write func(io.Writer) error,
) (T, error) {
	reader, writer := io.Pipe()
	defer discard(reader)
	req, err := c.newRequest(ctx, r, reader)
	if err != nil {
		return *new(T), err
	}
	req.ContentLength = -1
	req.Header.Set("Content-Type", contentType)
	// With this header, a refusal arrives as an error response and not as a broken pipe.
	req.Header.Set("Expect", "100-continue")

	// The transport waits for its read of the body to return, which a stalled source would prevent.
	defer context.AfterFunc(ctx, func() { discard(reader) })()
	sourceFailed := make(chan error, 1)
	go func() {
		sink := &watchedWriter{Writer: writer}
		err := write(sink)
		if err != nil && !sink.failed {
			sourceFailed <- err
		}
		writer.CloseWithError(err)
	}()

	body, err := c.do(req)
	if err == nil {
		return decode[T](body)
	}
	select {
	case cause := <-sourceFailed:
		return *new(T), fmt.Errorf("read what is being uploaded: %w", cause)
	default:
		return *new(T), err
	}
}

// watchedWriter records whether a write has failed, to tell a failed destination from a failed source.
type watchedWriter struct {
	io.Writer
	failed bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.failed = w.failed || err != nil
	return n, err
}
