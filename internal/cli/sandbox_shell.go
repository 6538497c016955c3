package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cubby/client"
)

func newShellCommand(app *app) *cobra.Command {
	return passesOnExitCode(app.command("shell ID [-- COMMAND [ARG...]]", "Open a terminal in a sandbox", takes(1, unbounded),
		func(ctx context.Context, c *client.Client, args []string) error {
			exit, err := app.attachTerminal(ctx, c, args[0], shellString(args[1:]))
			if err != nil {
				return err
			}
			return app.passOn(exit)
		}))
}

// attachTerminal returns with the local terminal as it was, so that messages print properly.
func (a *app) attachTerminal(ctx context.Context, c *client.Client, sandboxID, command string) (_ client.Exit, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opts := client.TerminalOptions{Cmd: command, Term: "dumb"}
	keyboard, isFile := a.stdin.(*os.File)
	interactive := isFile && term.IsTerminal(int(keyboard.Fd()))
	resized := make(chan os.Signal, 1)
	if interactive {
		signal.Notify(resized, syscall.SIGWINCH)
		defer signal.Stop(resized)
		opts.Term, opts.Size = cmp.Or(os.Getenv("TERM"), "xterm"), sizeOf(keyboard)
	}
	terminal, err := c.OpenTerminal(ctx, sandboxID, opts)
	if err != nil {
		return client.Exit{}, err
	}
	defer func() { err = errors.Join(err, terminal.Close()) }()
	if interactive {
		cooked, rawErr := term.MakeRaw(int(keyboard.Fd()))
		if rawErr != nil {
			return client.Exit{}, fmt.Errorf("put the terminal in raw mode: %w", rawErr)
		}
		defer func() { err = errors.Join(err, term.Restore(int(keyboard.Fd()), cooked)) }()
		go forwardResizes(ctx, resized, keyboard, terminal)
	}
	go forwardKeys(ctx, a.stdin, terminal)
	if _, err := io.Copy(a.stdout, terminal); err != nil {
		return client.Exit{}, err
	}
	return *terminal.Exit(), nil
}

// sizeOf returns zeros, which mean the default, if the size is unknown.
func sizeOf(tty *os.File) client.TerminalSize {
	cols, rows, err := term.GetSize(int(tty.Fd()))
	if err != nil {
		return client.TerminalSize{}
	}
	return client.TerminalSize{Rows: uint16(rows), Cols: uint16(cols)}
}

// forwardResizes, like forwardKeys, leaves a broken connection for the screen's reader to report.
func forwardResizes(ctx context.Context, resized <-chan os.Signal, tty *os.File, terminal *client.Terminal) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-resized:
			if size := sizeOf(tty); size.Rows > 0 && terminal.Resize(size) != nil {
				return
			}
		}
	}
}

// forwardKeys types all of keys, then Ctrl-D, since a terminal has no other end of
// input. It repeats that: each program takes one, and a shell that is busy loses it.
func forwardKeys(ctx context.Context, keys io.Reader, terminal *client.Terminal) {
	const ctrlD = 0x04
	typed := &lineTracker{Writer: terminal}
	_, _ = io.Copy(typed, keys) // input that fails has ended too
	if typed.midLine {
		// A line editor ignores Ctrl-D while its line is not empty.
		if _, err := terminal.Write([]byte("\n")); err != nil {
			return
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(250 * time.Millisecond):
			if _, err := terminal.Write([]byte{ctrlD}); err != nil {
				return
			}
		}
	}
}

// lineTracker notes whether what was written stops in the middle of a line.
type lineTracker struct {
	io.Writer
	midLine bool
}

func (t *lineTracker) Write(p []byte) (int, error) {
	if len(p) > 0 {
		t.midLine = p[len(p)-1] != '\n'
	}
	return t.Writer.Write(p)
}
