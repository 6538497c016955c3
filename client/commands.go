package client

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// inBase64 returns req in its wire form, with its input and output in base64.
func inBase64(req ExecRequest) (ExecRequest, error) {
	if req.Encoding != "" {
		return req, errors.New("leave ExecRequest.Encoding empty: this client takes and returns raw bytes")
	}
	req.Encoding = "base64"
	req.Stdin = base64.StdEncoding.EncodeToString([]byte(req.Stdin))
	return req, nil
}

// Exec runs a command and returns its output, which the server may truncate.
// Stdin, Stdout and Stderr are raw bytes; leave Encoding empty. A non-zero exit
// code or a timeout is not an error. Cancelling ctx kills the command.
func (c *Client) Exec(ctx context.Context, sandboxID string, req ExecRequest) (ExecResult, error) {
	req, err := inBase64(req)
	if err != nil {
		return ExecResult{}, err
	}
	result, err := call[ExecResult](ctx, c, inSandbox(http.MethodPost, sandboxID, "exec"), req)
	if err != nil {
		return ExecResult{}, err
	}
	for _, output := range []*string{&result.Stdout, &result.Stderr} {
		raw, err := base64.StdEncoding.DecodeString(*output)
		if err != nil {
			return ExecResult{}, fmt.Errorf("decode the command's output: %w", err)
		}
		*output = string(raw)
	}
	return result, nil
}

// ExecStream is like [Client.Exec], but writes the output as it arrives; a nil writer
// discards it. If the connection drops, as when the server restarts, the stream resumes
// where it left off (see [WithResumeWindow]). A failed write kills the command.
func (c *Client) ExecStream(
	ctx context.Context, sandboxID string, req ExecRequest, stdout, stderr io.Writer,
) (Exit, error) {
	req, err := inBase64(req)
	if err != nil {
		return Exit{}, err
	}
	body, err := c.open(ctx, inSandbox(http.MethodPost, sandboxID, "exec", "stream"), req)
	if err != nil {
		return Exit{}, err
	}
	stream := &outputStream{client: c, sandboxID: sandboxID, stdout: stdout, stderr: stderr}
	err = stream.read(ctx, body)
	if wasCut(err) && stream.commandID != "" {
		if err = stream.resume(ctx, err); err != nil {
			// Closing a resumed stream does not kill the command, so kill it explicitly.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
			defer cancel()
			_ = c.KillCommand(ctx, sandboxID, stream.commandID) // its timeout ends it otherwise
		}
	}
	return stream.outcome(err)
}

// StartCommand starts a command that outlives the call. The request is as for [Client.Exec].
func (c *Client) StartCommand(ctx context.Context, sandboxID string, req ExecRequest) (Command, error) {
	req, err := inBase64(req)
	if err != nil {
		return Command{}, err
	}
	return call[Command](ctx, c, inSandbox(http.MethodPost, sandboxID, "commands"), req)
}

// ListCommands returns a sandbox's running and recently finished commands.
func (c *Client) ListCommands(ctx context.Context, sandboxID string) ([]Command, error) {
	return call[[]Command](ctx, c, inSandbox(http.MethodGet, sandboxID, "commands"), nil)
}

// GetCommand returns one command.
func (c *Client) GetCommand(ctx context.Context, sandboxID, commandID string) (Command, error) {
	return call[Command](ctx, c, inSandbox(http.MethodGet, sandboxID, "commands", commandID), nil)
}

// KillCommand kills a command and every process that it started.
func (c *Client) KillCommand(ctx context.Context, sandboxID, commandID string) error {
	return c.send(ctx, inSandbox(http.MethodDelete, sandboxID, "commands", commandID))
}
