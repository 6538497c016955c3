// Package relay carries the DevTools protocol between a client outside a sandbox and its resident browser.
//
// Messages are streamed, so their size costs no memory. The relay changes only the few commands that assume
// that the client has its own browser, on its own machine.
//
// Messages are streamed, so their size costs no memory. Only the few commands that
// assume a browser of the client's own, on the client's machine, are looked into.
package relay

import (
	"context"
	"errors"
	"io"

	"github.com/coder/websocket"
)

const (
	// MaxCommandBytes limits one message from the client. The browser's messages have no limit.
	MaxCommandBytes = 256 << 20
	// bufferSize is the size up to which a command is inspected. A larger command passes unchanged.
	bufferSize = 64 << 10
)

// ErrBrowserLeft is returned if the browser, and not the client, has closed the connection.
var ErrBrowserLeft = errors.New("the browser has hung up")

// Sandbox is what a relay needs of the browser's sandbox.
type Sandbox interface {
	// Touch is called for each message from the client. Pings and the browser's messages do not count.
	Touch()
	// RequireFile fails unless the path is a file that can be uploaded.
	RequireFile(ctx context.Context, path string) error
	// Describe answers the command Cubby.getSandbox.
	Describe(ctx context.Context) (any, error)
}

type relay struct {
	Sandbox
	client, browser *websocket.Conn
}

// Run relays messages until either side disconnects, or ctx ends.
// The caller then closes both sockets, and can tell the client why.
func Run(ctx context.Context, client, browser *websocket.Conn, sandbox Sandbox) error {
	client.SetReadLimit(MaxCommandBytes)
	browser.SetReadLimit(-1)
	r := &relay{sandbox, client, browser}
	ended := make(chan error, 2)
	go func() {
		adapt := func(command []byte) ([]byte, error) { return r.adapt(ctx, command) }
		readErr, writeErr := pump(client, browser, sandbox.Touch, adapt)
		if readErr == nil && writeErr != nil {
			ended <- ErrBrowserLeft
		} else {
			ended <- nil
		}
	}()
	go func() {
		unchanged := func(message []byte) ([]byte, error) { return message, nil }
		readErr, _ := pump(browser, client, func() {}, unchanged) // a failed write means that the client has left
		if readErr != nil {
			ended <- ErrBrowserLeft
		} else {
			ended <- nil
		}
	}()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// pump copies messages until one side fails. A message that fits the buffer goes through adapt,
// which drops it by returning nil.
func pump(from, to *websocket.Conn, arrived func(), adapt func([]byte) ([]byte, error)) (readErr, writeErr error) {
	// A context that ended would close a socket before its client had the reason.
	ctx := context.Background()
	buffer := make([]byte, bufferSize)
	for readErr == nil && writeErr == nil {
		kind, message, err := from.Reader(ctx)
		if err != nil {
			return err, nil
		}
		arrived()
		part, last, err := fill(buffer, message)
		if err != nil {
			return err, nil
		}
		if !last {
			readErr, writeErr = stream(ctx, to, kind, buffer, message)
			continue
		}
		part, err = adapt(part)
		if err != nil {
			return err, nil
		}
		if part != nil {
			writeErr = to.Write(ctx, kind, part)
		}
	}
	return readErr, writeErr
}

// fill reads until the buffer is full, or the message has ended.
func fill(buffer []byte, message io.Reader) (part []byte, last bool, err error) {
	size := 0
	for size < len(buffer) && err == nil {
		var more int
		more, err = message.Read(buffer[size:])
		size += more
	}
	// A broken connection gives an error that wraps io.EOF. Only a bare io.EOF is the message's end.
	if err == io.EOF {
		return buffer[:size], true, nil
	}
	return buffer[:size], false, err
}

// stream sends a full buffer, and then the rest of its message.
// A message that breaks off is never finished, so the receiver never acts on it.
func stream(
	ctx context.Context, to *websocket.Conn, kind websocket.MessageType, buffer []byte, rest io.Reader,
) (readErr, writeErr error) {
	out, err := to.Writer(ctx, kind)
	if err != nil {
		return nil, err
	}
	for part, last := buffer, false; ; {
		if _, err := out.Write(part); err != nil {
			return nil, err
		}
		if last {
			return nil, out.Close()
		}
		part, last, err = fill(buffer, rest)
		if err != nil {
			return err, nil
		}
	}
}
