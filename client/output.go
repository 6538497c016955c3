package client

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// OutputOptions says where to start in a command's output, and where it goes.
type OutputOptions struct {
	// Offset is zero, or an earlier [OutputPosition.Offset].
	Offset int64
	// Stdout and Stderr receive the exact bytes; nil discards.
	Stdout, Stderr io.Writer
}

// OutputPosition is how far a command's output has been read.
type OutputPosition struct {
	// Offset is the position after the last chunk written. It is valid even if the read failed.
	Offset int64
	// Exit is nil until all the output of a finished command has been read.
	Exit *Exit
}

// ReadOutput writes a command's output so far, without waiting for more.
func (c *Client) ReadOutput(
	ctx context.Context, sandboxID, commandID string, opts OutputOptions,
) (OutputPosition, error) {
	stream := c.outputOf(sandboxID, commandID, opts)
	body, err := c.open(ctx, stream.route(), nil)
	if err != nil {
		return stream.position, err
	}
	err = stream.read(ctx, body)
	return stream.position, err
}

// FollowOutput writes a command's output until it exits, and resumes after a
// dropped connection (see [WithResumeWindow]). If the error is nil, Exit is set.
// Cancelling ctx leaves the command running.
func (c *Client) FollowOutput(
	ctx context.Context, sandboxID, commandID string, opts OutputOptions,
) (OutputPosition, error) {
	stream := c.outputOf(sandboxID, commandID, opts)
	body, err := c.open(ctx, stream.route().with("follow", "1"), nil)
	if err != nil {
		return stream.position, err
	}
	err = stream.read(ctx, body)
	if wasCut(err) {
		err = stream.resume(ctx, err)
	}
	_, err = stream.outcome(err)
	return stream.position, err
}

// outputStream copies one command's output, over as many connections as it takes.
type outputStream struct {
	client               *Client
	sandboxID, commandID string
	stdout, stderr       io.Writer
	position             OutputPosition
}

func (c *Client) outputOf(sandboxID, commandID string, opts OutputOptions) *outputStream {
	return &outputStream{c, sandboxID, commandID, opts.Stdout, opts.Stderr, OutputPosition{Offset: opts.Offset}}
}

func (s *outputStream) route() route {
	return inSandbox(http.MethodGet, s.sandboxID, "commands", s.commandID, "output").
		with("encoding", "base64").with("offset", strconv.FormatInt(s.position.Offset, 10))
}

func (s *outputStream) read(ctx context.Context, body io.ReadCloser) error {
	return s.client.readEvents(ctx, body, func(event sseEvent) (last bool, err error) {
		switch event.name {
		case "start":
			var start StreamStart
			if err := event.decode(&start); err != nil {
				return false, err
			}
			if s.commandID == "" {
				s.commandID = start.ID
			}
		case "stdout":
			err = s.writeChunk(s.stdout, event)
		case "stderr":
			err = s.writeChunk(s.stderr, event)
		case "exit":
			var exit Exit
			if err := event.decode(&exit); err != nil {
				return true, err
			}
			s.position.Exit = &exit
		}
		return event.name == "exit" || event.name == "done", err
	})
}

func (s *outputStream) writeChunk(w io.Writer, event sseEvent) error {
	var chunk StreamChunk
	if err := event.decode(&chunk); err != nil {
		return err
	}
	raw, err := base64.StdEncoding.DecodeString(chunk.Chunk)
	if err != nil {
		return fmt.Errorf("decode the command's output: %w", err)
	}
	if w != nil {
		if _, err := w.Write(raw); err != nil {
			return fmt.Errorf("write the command's output: %w", err)
		}
	}
	s.position.Offset = chunk.Offset
	return nil
}

// outcome turns the end of a followed stream into its result.
func (s *outputStream) outcome(err error) (Exit, error) {
	if err == nil && s.position.Exit == nil {
		err = ErrStreamCut
	}
	if errors.Is(err, ErrStreamCut) {
		return Exit{}, fmt.Errorf("the command's outcome is unknown: %w", err)
	}
	if err != nil {
		return Exit{}, err
	}
	return *s.position.Exit, nil
}

// resume reconnects until the stream ends. If a whole resume window passes with no progress, it returns cut, the error
// that broke the stream.
func (s *outputStream) resume(ctx context.Context, cut error) error {
	const firstPause, longestPause, healthyAfter = 25 * time.Millisecond, time.Second, 5 * time.Second
	deadline, pause := time.Now().Add(s.client.resumeWindow), firstPause
	for pause < time.Until(deadline) {
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		before := s.position.Offset
		lasted, err := s.reconnect(ctx, deadline)
		if err == nil || ctx.Err() != nil || !isTransient(err) {
			return err
		}
		pause = min(2*pause, longestPause)
		if s.position.Offset != before || lasted > healthyAfter {
			deadline, pause = time.Now().Add(s.client.resumeWindow), firstPause
		}
	}
	return cut
}

// reconnect follows the output once more, if the server answers by the deadline.
func (s *outputStream) reconnect(ctx context.Context, deadline time.Time) (lasted time.Duration, err error) {
	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	giveUp := time.AfterFunc(time.Until(deadline), cancel)
	body, err := s.client.open(attempt, s.route().with("follow", "1"), nil)
	giveUp.Stop()
	// An attempt that was cancelled at the deadline counts as another cut.
	classify := func(err error) error {
		if err != nil && attempt.Err() != nil && ctx.Err() == nil {
			return ErrStreamCut
		}
		return err
	}
	if err != nil {
		return 0, classify(err)
	}
	opened := time.Now()
	err = s.read(attempt, body)
	return time.Since(opened), classify(err)
}

// wasCut reports whether a stream broke off, or a stopping server ended it, while its command was still running.
func wasCut(err error) bool { return errors.Is(err, ErrStreamCut) || ErrorCode(err) == CodeNotReady }

// isTransient reports whether a restarting server, or a proxy in front of it, would cause err.
func isTransient(err error) bool {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Is(ErrBusy) || (refusal.Status >= http.StatusInternalServerError && refusal.Code == "")
	}
	return errors.Is(err, ErrUnreachable) || errors.Is(err, ErrStreamCut)
}
