package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/coder/websocket"
)

const maxTerminalMessage = 32 << 10

// TerminalOptions describes a terminal to open. Its zero value asks for a login shell.
type TerminalOptions struct {
	// Cmd is one shell string to run instead of the shell.
	Cmd string
	// Term is the value of TERM, such as xterm-256color.
	Term string
	Size TerminalSize
}

// Terminal is a program on a pseudo-terminal in a sandbox: writes are keys, and
// reads are the screen. One goroutine may read while others write or resize.
type Terminal struct {
	ctx    context.Context
	client *Client
	conn   *websocket.Conn
	unread []byte
	err    error
	exit   atomic.Pointer[Exit]
}

// OpenTerminal starts a program on a terminal, which lasts until the program
// exits, ctx ends or it is closed. The caller closes it in every case.
func (c *Client) OpenTerminal(ctx context.Context, sandboxID string, opts TerminalOptions) (*Terminal, error) {
	r := inSandbox(http.MethodGet, sandboxID, "terminal").with("term", opts.Term).with("cmd", opts.Cmd)
	if opts.Size.Rows > 0 && opts.Size.Cols > 0 {
		r = r.with("rows", strconv.Itoa(int(opts.Size.Rows))).with("cols", strconv.Itoa(int(opts.Size.Cols)))
	}
	conn, err := c.dialSocket(ctx, r)
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(1 << 20)
	return &Terminal{ctx: ctx, client: c, conn: conn}, nil
}

// Read reads the terminal's output. It returns io.EOF only once the program has exited; see [Terminal.Exit].
func (t *Terminal) Read(p []byte) (int, error) {
	for len(t.unread) == 0 {
		if t.err != nil {
			return 0, t.err
		}
		t.unread, t.err = t.receive()
	}
	n := copy(p, t.unread)
	t.unread = t.unread[n:]
	return n, nil
}

func (t *Terminal) receive() (screen []byte, err error) {
	kind, data, err := t.conn.Read(t.ctx)
	switch {
	case err != nil && t.ctx.Err() != nil:
		return nil, t.ctx.Err()
	case err != nil:
		// Not wrapped: it may hold an io.EOF, which here means a clean exit.
		return nil, fmt.Errorf("%w: %s", ErrStreamCut, err.Error())
	case kind == websocket.MessageBinary:
		return data, nil
	}
	var message TerminalMessage
	if err := json.Unmarshal(data, &message); err != nil {
		return nil, fmt.Errorf("read the terminal's message: %w", err)
	}
	switch {
	case message.Error != nil:
		return nil, t.client.bodyError(*message.Error)
	case message.Exit != nil:
		t.exit.Store(message.Exit)
		return nil, io.EOF
	}
	return nil, nil
}

// Write sends p to the program as typed keys.
func (t *Terminal) Write(p []byte) (n int, err error) {
	for keys := range slices.Chunk(p, maxTerminalMessage) {
		if err := t.conn.Write(t.ctx, websocket.MessageBinary, keys); err != nil {
			return n, err
		}
		n += len(keys)
	}
	return n, nil
}

// Resize tells the program that the screen has a new size.
func (t *Terminal) Resize(size TerminalSize) error {
	message, err := json.Marshal(TerminalMessage{Resize: &size})
	if err != nil {
		return err
	}
	return t.conn.Write(t.ctx, websocket.MessageText, message)
}

// Exit returns how the program ended, or nil until Read has returned io.EOF.
func (t *Terminal) Exit() *Exit { return t.exit.Load() }

// Close closes the connection, which hangs up the terminal.
func (t *Terminal) Close() error {
	_ = t.conn.CloseNow() // fails only if the connection is closed already
	return nil
}
