package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/browser/cookies"
	"cubby/internal/cli/interrupt"
	"cubby/internal/cli/launch"
	"cubby/internal/cli/readable"
	"cubby/internal/cli/stdio"
)

const cookieFileHelp = `FILE may have any format that "cubby cookies convert" reads; - is standard input.
An invalid or expired cookie is skipped, and named on standard error.`

// cookieFile is a cookie file named by flags or arguments.
// Commands read it first, so that a wrong path is found before any sandbox or build starts.
type cookieFile struct {
	path, url nonEmpty
	content   []byte
}

func (f *cookieFile) addURLFlag(cmd *cobra.Command, name string) {
	cmd.Flags().Var(&f.url, name, "the site's `URL`, for cookies that name no domain, as in a Cookie header")
}

// addTo adds --cookies and --cookies-url, for a command that creates a sandbox.
func (f *cookieFile) addTo(cmd *cobra.Command) {
	cmd.Flags().Var(&f.path, "cookies", "load the cookies in `FILE` into the browser; - is standard input")
	f.addURLFlag(cmd, "cookies-url")
}

// readIfGiven reads the file that --cookies names, if any.
func (f *cookieFile) readIfGiven(ctx context.Context, app *app) error {
	switch {
	case f.path != "":
		return f.read(ctx, app, string(f.path))
	case f.url != "":
		return errors.New("--cookies-url needs --cookies")
	}
	return nil
}

func (f *cookieFile) read(ctx context.Context, app *app, path string) (err error) {
	f.content, err = interrupt.Call(ctx, func() ([]byte, error) { return cookieFileContent(app.Streams, path) })
	switch {
	case err != nil:
		return fmt.Errorf("read the cookie file: %w", err)
	case len(f.content) == 0:
		return errors.New("the cookie file is empty")
	case len(f.content) > cookies.MaxBytes:
		return fmt.Errorf("the cookie file is over %s; export only the site's own cookies", readable.Bytes(cookies.MaxBytes))
	}
	return nil
}

func (f *cookieFile) loaded() launch.Cookies {
	return launch.Cookies{Content: f.content, URL: string(f.url)}
}

// printState prints an exported storageState.
func printState(streams *stdio.Streams, state []byte) error {
	var parts struct{ Omitted []string }
	if err := json.Unmarshal(state, &parts); err != nil {
		return fmt.Errorf("read the server's export: %w", err)
	}
	for _, what := range parts.Omitted {
		streams.Warn("left out of the export: %s", what)
	}
	return streams.PrintJSON(json.RawMessage(state))
}

func newSandboxCookiesCommand(app *app) *cobra.Command {
	var file cookieFile
	cmd := app.command("cookies ID [FILE]",
		"Load a cookie file into a sandbox, or without FILE, print its cookies as a storageState", takes(1, 2),
		func(ctx context.Context, c *client.Client, args []string) error {
			if len(args) == 1 {
				state, err := c.ExportCookies(ctx, args[0])
				if err != nil {
					return err
				}
				return printState(app.Streams, state)
			}
			if err := newLauncher(app.Streams, c).ImportCookies(ctx, args[0], file.loaded()); err != nil {
				return err
			}
			newLauncher(app.Streams, c).NoteCookieHosts(ctx, args[0])
			return nil
		})
	cmd.Long = cmd.Short + ".\n\n" + cookieFileHelp
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 2:
			return file.read(cmd.Context(), app, args[1])
		case file.url != "":
			return errors.New("--url is for an import; name the FILE too")
		}
		return nil
	}
	file.addURLFlag(cmd, "url")
	return cmd
}
