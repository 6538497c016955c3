package agentclient

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

const (
	// MaxBufferedOutput is how much of each stream Run keeps.
	MaxBufferedOutput = 8 << 20
	// timeoutGrace is how long the agent has to report that a command has timed out.
	timeoutGrace = 45 * time.Second
	// maxCommands is well above the number of commands that the agent keeps.
	maxCommands = 1024
)

// Output is a command's output as it arrives.
type Output struct {
	Command wire.Command
	call    *call
	offset  int64
	skipped bool
	// checkWrites is Client.CheckWrites.
	checkWrites func() error
}

// Chunk is a piece of output. Data is valid until the next one.
type Chunk struct {
	Stderr bool
	Data   []byte
	// End is the offset at which to resume after this chunk.
	End int64
}

func (c *Client) start(ctx context.Context, request wire.Request, stdin []byte) (*Output, error) {
	call, err := c.open(ctx, request)
	if err != nil {
		return nil, err
	}
	if request.Op == wire.OpStart {
		if err := call.SendData(bytes.NewReader(stdin), int64(len(stdin))); err != nil {
			err = explain(ctx, err)
			call.close()
			return nil, err
		}
	}
	output := &Output{call: call, offset: request.Offset, checkWrites: c.CheckWrites}
	if err := call.receive(&output.Command); err != nil {
		call.close()
		return nil, err
	}
	output.Command.ID = request.ID
	return output, nil
}

// NewCommandID returns a command's id. The server chooses it, so that it can kill a command whose start is unconfirmed.
func NewCommandID() string { return core.NewID("cmd") }

// Start runs a command in the background.
func (c *Client) Start(ctx context.Context, id string, spec wire.Start, stdin []byte) (wire.Command, error) {
	ctx, cancel := c.clock.withTimeout(ctx, 2*time.Minute)
	defer cancel()
	output, err := c.start(ctx, wire.Request{Op: wire.OpStart, ID: id, Start: &spec}, stdin)
	if err != nil {
		return wire.Command{}, err
	}
	output.Close()
	return output.Command, nil
}

// Stream runs a command, and follows it from its first byte. Closing the output leaves it running.
func (c *Client) Stream(ctx context.Context, id string, spec wire.Start, stdin []byte) (*Output, error) {
	return c.start(ctx, wire.Request{Op: wire.OpStart, ID: id, Start: &spec, Follow: true}, stdin)
}

// Follow returns a command's output from offset: what there is now, or with wait, up to its end.
func (c *Client) Follow(ctx context.Context, id string, offset int64, wait bool) (*Output, error) {
	return c.start(ctx, wire.Request{Op: wire.OpFollow, ID: id, Offset: offset, Follow: wait}, nil)
}

// Close stops following.
func (o *Output) Close() { o.call.close() }

// Each calls use with every chunk, and returns the command's exit. The exit is nil only for a running command that was
// followed without waiting.
func (o *Output) Each(use func(Chunk) error) (*wire.Exit, error) {
	for {
		kind, payload, err := o.call.ReadFrame()
		if err != nil {
			return nil, explain(o.call.ctx, err)
		}
		switch kind {
		case wire.KindStdout, wire.KindStderr:
			o.offset += int64(len(payload))
			if err := use(Chunk{Stderr: kind == wire.KindStderr, Data: payload, End: o.offset}); err != nil {
				return nil, err
			}
		case wire.KindSkip:
			var skip wire.Skip
			if wire.Decode(payload, &skip) != nil || skip.Offset < o.offset {
				return nil, errProtocol
			}
			o.offset, o.skipped = skip.Offset, true
		case wire.KindEnd:
			return nil, nil
		case wire.KindMessage:
			var exit wire.Exit
			if wire.Decode(payload, &exit) != nil {
				return nil, errProtocol
			}
			if err := o.checkWrites(); err != nil {
				return nil, err
			}
			exit.Truncated = exit.Truncated || o.skipped
			return &exit, nil
		default:
			return nil, errProtocol
		}
	}
}

// Wait is Each for an output that is followed to its end.
func (o *Output) Wait(use func(Chunk) error) (wire.Exit, error) {
	exit, err := o.Each(use)
	if err != nil {
		return wire.Exit{}, err
	}
	if exit == nil {
		return wire.Exit{}, errProtocol
	}
	return *exit, nil
}

// Result is a finished command with the start of its output.
type Result struct {
	wire.Exit
	Stdout, Stderr []byte
}

// Run runs a command to its end. The spec must have a timeout.
func (c *Client) Run(ctx context.Context, id string, spec wire.Start, stdin []byte) (Result, error) {
	return c.RunWithin(ctx, id, spec, stdin, func(int) error { return nil })
}

// RunWithin is Run with a memory budget. It calls reserve before it buffers a chunk, and truncates once reserve fails.
func (c *Client) RunWithin(
	ctx context.Context, id string, spec wire.Start, stdin []byte, reserve func(size int) error,
) (Result, error) {
	ctx, cancel := c.clock.withTimeout(ctx, spec.Timeout+timeoutGrace)
	defer cancel()
	spec.KeepFirst = MaxBufferedOutput
	output, err := c.Stream(ctx, id, spec, stdin)
	if err != nil {
		return Result{}, err
	}
	defer output.Close()
	var result Result
	refused := false
	result.Exit, err = output.Wait(func(chunk Chunk) error {
		stream := &result.Stdout
		if chunk.Stderr {
			stream = &result.Stderr
		}
		if len(*stream)+len(chunk.Data) > MaxBufferedOutput {
			return errProtocol
		}
		refused = refused || reserve(len(chunk.Data)) != nil
		if !refused {
			*stream = append(*stream, chunk.Data...)
		}
		return nil
	})
	result.Truncated = result.Truncated || refused
	return result, err
}

// Commands lists the running commands and the latest finished ones, oldest first.
func (c *Client) Commands(ctx context.Context) ([]wire.Command, error) {
	var commands commandList
	if err := c.ask(ctx, time.Minute, wire.Request{Op: wire.OpCommands}, &commands); err != nil {
		return nil, err
	}
	if err := c.CheckWrites(); err != nil {
		return nil, err
	}
	return commands, nil
}

// commandList decodes at most maxCommands items: one frame of empty items would take hundreds of megabytes.
type commandList []wire.Command

func (l *commandList) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('[') {
		return wire.ErrProtocol
	}
	for decoder.More() {
		var command wire.Command
		if len(*l) == maxCommands || decoder.Decode(&command) != nil {
			return wire.ErrProtocol
		}
		*l = append(*l, command)
	}
	return nil
}

// Kill ends a command and all that it started.
func (c *Client) Kill(ctx context.Context, id string) error {
	return c.ask(ctx, time.Minute, wire.Request{Op: wire.OpKill, ID: id}, &wire.Done{})
}

// Terminal is a command on a pseudo-terminal. Closing it ends the command.
type Terminal struct{ *Output }

// OpenTerminal starts a command on a terminal of the spec's size.
func (c *Client) OpenTerminal(ctx context.Context, spec wire.Start) (Terminal, error) {
	output, err := c.start(ctx, wire.Request{Op: wire.OpTerminal, ID: NewCommandID(), Start: &spec}, nil)
	return Terminal{output}, err
}

// Type sends keys.
func (t Terminal) Type(keys []byte) error {
	_, err := t.call.DataWriter().Write(keys)
	return explain(t.call.ctx, err)
}

// Resize changes the terminal's size.
func (t Terminal) Resize(size wire.TerminalSize) error {
	return explain(t.call.ctx, t.call.Send(wire.KindMessage, size))
}
