package agentclient

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
)

// against returns a client whose guest reads each request, and then follows the script.
func against(script func(net.Conn)) *Client {
	return New(func(context.Context, uint16) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go func() {
			defer func() { _ = theirs.Close() }() // a pipe's Close cannot fail
			if wire.NewConn(theirs).Receive(&wire.Request{}) == nil {
				script(theirs)
			}
		}()
		return &lingering{ours}, nil
	}, "token")
}

// lingering ignores a deadline's error once the peer has closed, as a socket does.
type lingering struct{ net.Conn }

func (c *lingering) SetReadDeadline(deadline time.Time) error {
	_ = c.Conn.SetReadDeadline(deadline) // the read then fails
	return nil
}

// swallow takes input until the client hangs up, which is the only way that it ends.
func swallow(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// say reports whether the client was still there.
func say(conn net.Conn, frames ...string) bool {
	_, err := io.WriteString(conn, strings.Join(frames, ""))
	return err == nil
}

// saying is a guest that takes any input, sends the frames and waits for the client to hang up.
func saying(frames ...string) *Client {
	return against(func(conn net.Conn) {
		go say(conn, frames...)
		swallow(conn)
	})
}

// cutting is a guest that hangs up after the frames.
func cutting(frames ...string) *Client {
	return against(func(conn net.Conn) {
		go swallow(conn)
		say(conn, frames...)
	})
}

func frame(kind wire.Kind, payload string) string {
	var stream bytes.Buffer
	if err := wire.NewConn(&stream).WriteFrame(kind, []byte(payload)); err != nil {
		panic(err)
	}
	return stream.String()
}

func jsonFrame(kind wire.Kind, value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return frame(kind, string(text))
}

var (
	done = frame(wire.KindMessage, "{}")
	end  = frame(wire.KindEnd, "")
	beat = frame(wire.KindHeartbeat, "")
)

func run(ctx context.Context, c *Client) (Result, error) {
	return c.Run(ctx, "cmd-1", wire.Start{Cmd: "true", Timeout: time.Minute}, nil)
}

func errOf[T any](_ T, err error) error { return err }

// calls has one call for each shape of reply.
var calls = map[string]func(context.Context, *Client) error{
	"refresh":  func(ctx context.Context, c *Client) error { return errOf(c.Refresh(ctx, Renewal{})) },
	"run":      func(ctx context.Context, c *Client) error { return errOf(run(ctx, c)) },
	"commands": func(ctx context.Context, c *Client) error { return errOf(c.Commands(ctx)) },
	"stat":     func(ctx context.Context, c *Client) error { return errOf(c.Stat(ctx, "a")) },
	"list":     func(ctx context.Context, c *Client) error { return errOf(c.List(ctx, "a")) },
	"read":     func(ctx context.Context, c *Client) error { return c.ReadFile(ctx, "a", io.Discard) },
	"export":   func(ctx context.Context, c *Client) error { return c.ExportRoot(ctx, io.Discard, 1<<20) },
	"write": func(ctx context.Context, c *Client) error {
		return errOf(c.WriteFile(ctx, "a", strings.NewReader("data"), 4, 0))
	},
}

// checkPresentable requires an error that blames the guest or the request, in one harmless line.
func checkPresentable(t *testing.T, call string, err error) {
	t.Helper()
	text := err.Error()
	if core.CodeOf(err) == core.CodeInternal || len(text) > 8<<10 || strings.ContainsAny(text, "\n\r\x1b") {
		t.Errorf("%s: %s: %.200q", call, core.CodeOf(err), text)
	}
	for _, words := range []string{"i/o timeout", "connection refused", "no route to host"} {
		if strings.Contains(text, words) {
			t.Errorf("%s: %q would make some clients send the call again", call, text)
		}
	}
}
