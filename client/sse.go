package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const maxEventBytes = 16 << 20

var errEventTooLarge = errors.New("the server sent an event that is too large")

// sseEvent is one server-sent event.
type sseEvent struct {
	name string
	data []byte
}

func (e sseEvent) decode(into any) error {
	if err := json.Unmarshal(e.data, into); err != nil {
		return fmt.Errorf("read the server's %q event: %w", e.name, err)
	}
	return nil
}

type sseReader struct {
	lines *bufio.Scanner
	limit int
}

func newSSEReader(r io.Reader, limit int) *sseReader {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, limit)
	lines.Split(wholeLines)
	return &sseReader{lines, limit}
}

// wholeLines is like bufio.ScanLines, but drops a last line that was cut short.
func wholeLines(data []byte, _ bool) (advance int, line []byte, err error) {
	return bufio.ScanLines(data, false)
}

// next returns the next whole event. Every stream has a last event of its own,
// so running out of input is always ErrStreamCut.
func (r *sseReader) next() (sseEvent, error) {
	var event sseEvent
	for r.lines.Scan() {
		line := r.lines.Bytes()
		if len(line) == 0 && (event.name != "" || event.data != nil) {
			event.data = bytes.TrimSuffix(event.data, []byte("\n"))
			return event, nil
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			event.name = string(value)
		case "data":
			if len(event.data)+len(value) > r.limit {
				return sseEvent{}, errEventTooLarge
			}
			event.data = append(append(event.data, value...), '\n')
		}
	}
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return sseEvent{}, errEventTooLarge
	case err != nil:
		return sseEvent{}, fmt.Errorf("%w: %w", ErrStreamCut, err)
	}
	return sseEvent{}, ErrStreamCut
}

// readEvents hands events to handle until it has seen the last, and closes body.
// Handlers ignore names that they do not know, which leaves the server free to add some.
func (c *Client) readEvents(
	ctx context.Context, body io.ReadCloser, handle func(sseEvent) (last bool, err error),
) error {
	defer discard(body)
	events := newSSEReader(body, maxEventBytes)
	for {
		event, err := events.next()
		if err != nil {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return err
		}
		if event.name == "error" {
			var failure ErrorBody
			if err := event.decode(&failure); err != nil {
				return err
			}
			return c.bodyError(failure)
		}
		if last, err := handle(event); last || err != nil {
			return err
		}
	}
}

// readItems hands each event called name to handle, and returns the closing "done" event.
func readItems[T any](
	ctx context.Context, c *Client, r route, name string, handle func(T) error,
) (done sseEvent, err error) {
	body, err := c.open(ctx, r, nil)
	if err != nil {
		return done, err
	}
	err = c.readEvents(ctx, body, func(event sseEvent) (bool, error) {
		switch event.name {
		case "done":
			done = event
			return true, nil
		case name:
			var item T
			if err := event.decode(&item); err != nil {
				return false, err
			}
			return false, handle(item)
		}
		return false, nil
	})
	return done, err
}
