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
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/task"
	"cubby/internal/sys/syncx"
)

func newShellCommand(app *app) *cobra.Command {
	return passesOnExitCode(app.command("shell ID [-- COMMAND [ARG...]]",
		"Open a terminal in a sandbox, and exit with the shell's code", takes(1, unbounded),
		func(ctx context.Context, c *client.Client, args []string) error {
			exit, err := attachTerminal(ctx, app.Streams, c, args[0], shellString(args[1:]))
			if err != nil {
				return err
			}
			return task.ExitError(app.Streams, exit)
		}))
}

// attachTerminal connects the local terminal to a terminal in a sandbox.
// It restores the local terminal's mode before it returns, so that messages print properly.
func attachTerminal(
	ctx context.Context, streams *stdio.Streams, c *client.Client, sandboxID, command string,
) (_ client.Exit, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opts := client.TerminalOptions{Cmd: command, Term: "dumb"}
	keyboard := stdio.Terminal(streams.Stdin)
	interactive := keyboard != nil
	resized := make(chan os.Signal, 1)
	if interactive {
		signal.Notify(resized, syscall.SIGWINCH)
		defer signal.Stop(resized)
		opts.Term = cmp.Or(os.Getenv("TERM"), "xterm")
		opts.Size = sizeOf(keyboard)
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
	go forwardKeys(ctx, streams.Stdin, terminal)
	if _, err := io.Copy(streams.Stdout, terminal); err != nil {
		return client.Exit{}, err
	}
	return *terminal.Exit(), nil
}

// sizeOf returns a terminal's size. If that is unknown it returns zeros, which mean the default.
func sizeOf(tty *os.File) client.TerminalSize {
	cols, rows, err := term.GetSize(int(tty.Fd()))
	if err != nil {
		return client.TerminalSize{}
	}
	return client.TerminalSize{Rows: uint16(rows), Cols: uint16(cols)}
}

// forwardResizes sends each new size of the local terminal.
// Like forwardKeys, it drops its error: the goroutine that reads the screen reports a broken connection.
func forwardResizes(ctx context.Context, resized <-chan os.Signal, tty *os.File, terminal *client.Terminal) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-resized:
			size := sizeOf(tty)
			if size.Rows == 0 {
				continue
			}
			if err := terminal.Resize(size); err != nil {
				return
			}
		}
	}
}

// forwardKeys sends all input, and then Ctrl-D, since a terminal has no other way to signal the end of input.
// It repeats the Ctrl-D, because each program consumes one and a busy shell loses it.
func forwardKeys(ctx context.Context, keys io.Reader, terminal *client.Terminal) {
	const ctrlD = 0x04
	typed := &lineTracker{Writer: terminal}
	_, _ = io.Copy(typed, keys) // a read error also ends the input
	if typed.midLine {
		// A line editor ignores Ctrl-D while its line is not empty.
		if _, err := terminal.Write([]byte("\n")); err != nil {
			return
		}
	}
	for syncx.Sleep(ctx, 250*time.Millisecond) == nil {
		if _, err := terminal.Write([]byte{ctrlD}); err != nil {
			return
		}
	}
}

// lineTracker is a writer that records whether its output stops in the middle of a line.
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
