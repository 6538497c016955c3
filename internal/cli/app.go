package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/connect"
	"cubby/internal/cli/printable"
	"cubby/internal/sys/version"
)

// app is what all commands share: the standard streams, and the way to the server.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	quiet          bool
	// codesArePiped lets a standard input that is no terminal give one-time codes.
	codesArePiped bool

	api, apiCA, dataDir string
	fallbackURL         string
	// serverSettings are flags that the local server must be running with.
	serverSettings map[string]string
}

func (a *app) connectOptions() connect.Options {
	return connect.Options{
		API:         cmp.Or(a.api, os.Getenv("CUBBY_API")),
		Key:         os.Getenv("CUBBY_API_KEY"),
		CAFile:      cmp.Or(a.apiCA, os.Getenv("CUBBY_API_CA")),
		DataDir:     a.dataDir,
		Settings:    a.serverSettings,
		FallbackURL: a.fallbackURL,
		UserAgent:   "cubby-cli/" + version.String(),
		Slow:        func() { a.note("waiting for the local server to start") },
	}
}

// withServer calls use with a client, starting a server if there is none.
// For one that must not start a server, pass connectOptions to connect.Existing.
func (a *app) withServer(ctx context.Context, use func(*client.Client) error) error {
	conn, err := connect.Open(ctx, a.connectOptions())
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn.Client)
}

// action is the body of a command that needs a server.
type action func(ctx context.Context, c *client.Client, args []string) error

// command returns a command that checks its arguments, connects, and acts.
func (a *app) command(use, short string, args cobra.PositionalArgs, act action) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		return a.withServer(cmd.Context(), func(c *client.Client) error { return act(cmd.Context(), c, args) })
	}}
}

// commandForEach returns a command that acts on each thing named, carrying on past failures.
func (a *app) commandForEach(use, short string, act func(*client.Client, context.Context, string) error) *cobra.Command {
	return a.command(use, short, takes(1, unbounded), func(ctx context.Context, c *client.Client, names []string) error {
		return a.forEach(ctx, names, func(name string) error { return act(c, ctx, name) })
	})
}

func (a *app) forEach(ctx context.Context, names []string, do func(name string) error) error {
	var outcome error
	for _, name := range names {
		if err := do(name); err != nil {
			if ctx.Err() != nil || len(names) == 1 {
				return err
			}
			a.warn("%s: %s", name, explain(err))
			outcome = exitStatus(exitFailure)
		}
	}
	return outcome
}

// warn writes one line to standard error. Any part of it may come from a guest.
func (a *app) warn(format string, args ...any) {
	// There is nowhere left to report a failure to.
	_, _ = fmt.Fprintln(a.stderr, "cubby: "+printable.Line(fmt.Sprintf(format, args...)))
}

// note is warn for what --quiet hides.
func (a *app) note(format string, args ...any) {
	if !a.quiet {
		a.warn(format, args...)
	}
}

// printLine writes one line to standard output.
func (a *app) printLine(text string) error { return a.printLines([]string{text}) }

// printLines makes one write, so that a reader who wants only the first line does not fail the rest.
func (a *app) printLines(lines []string) error {
	var text bytes.Buffer
	for _, line := range lines {
		text.WriteString(printable.Line(line) + "\n")
	}
	_, err := text.WriteTo(a.stdout)
	return err
}
