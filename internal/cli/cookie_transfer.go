package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/browser/cookies"
)

const cookieFileHelp = `FILE is in any format that "cubby cookies convert" takes; - is standard input.
A cookie that is bad or has expired is named on standard error, and left out.`

// cookieFile is a file to import. It is read first, so that a wrong path costs no sandbox or build.
type cookieFile struct {
	path, url nonEmpty
	content   []byte
}

// cookieImporter is the client's method for a sandbox or for a profile.
type cookieImporter func(ctx context.Context, target string, file io.Reader, url string) (client.CookieImport, error)

func (f *cookieFile) addURLFlag(cmd *cobra.Command, name string) {
	cmd.Flags().Var(&f.url, name, "the site's `URL`, for cookies that name no domain, as in a Cookie header")
}

// addTo is for a command that makes a sandbox.
func (f *cookieFile) addTo(cmd *cobra.Command) {
	cmd.Flags().Var(&f.path, "cookies", "load the cookies in `FILE` into its browser; - is standard input")
	f.addURLFlag(cmd, "cookies-url")
}

// readIfGiven goes with addTo.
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
	f.content, err = interruptibly(ctx, func() ([]byte, error) { return app.cookieFileContent(path) })
	switch {
	case err != nil:
		return fmt.Errorf("read the cookie file: %w", err)
	case len(f.content) == 0:
		return errors.New("the cookie file is empty")
	case len(f.content) > cookies.MaxBytes:
		return fmt.Errorf("the cookie file is over %s; export only the site's own cookies", formatBytes(cookies.MaxBytes))
	}
	return nil
}

// send imports the file, and says what became of it.
func (f *cookieFile) send(ctx context.Context, app *app, load cookieImporter, target string) error {
	outcome, err := load(ctx, target, bytes.NewReader(f.content), string(f.url))
	if err != nil {
		return fmt.Errorf("import the cookies: %w", err)
	}
	var otherSites []string
	for _, skipped := range outcome.Skipped {
		if skipped.Reason == cookies.OtherSite {
			otherSites = append(otherSites, strings.TrimPrefix(skipped.Domain, "."))
			continue
		}
		domain := ""
		if skipped.Domain != "" {
			domain = " of " + skipped.Domain
		}
		app.warn("skipped the cookie %q%s: %s", skipped.Name, domain, skipped.Reason)
	}
	if len(otherSites) > 0 {
		slices.Sort(otherSites)
		app.warn("left out what belongs to other sites: %s", strings.Join(slices.Compact(otherSites), ", "))
	}
	app.note("imported as %s: cookies %d, origins with storage %d", outcome.Format, outcome.Loaded, outcome.Origins)
	return nil
}

// inject gives a new sandbox the file, if there is one, and returns the sandbox with the policy that it then has.
// It destroys one that would be left logged out.
func (f *cookieFile) inject(ctx context.Context, app *app, c *client.Client, sandbox client.Sandbox) (client.Sandbox, error) {
	if f.content == nil {
		return sandbox, nil
	}
	if err := f.send(ctx, app, c.ImportCookies, sandbox.ID); err != nil {
		app.destroy(ctx, c, sandbox)
		return sandbox, err
	}
	if fence, isFenced := app.noteFence(ctx, c, sandbox.ID); isFenced {
		sandbox.Network = fence
	}
	return sandbox, nil
}

// noteFence says so if a sandbox's cookies have decided what it may reach. It only informs, so it drops its error.
func (a *app) noteFence(ctx context.Context, c *client.Client, id string) (client.Network, bool) {
	sandbox, err := c.GetSandbox(ctx, id)
	if err != nil || !sandbox.Network.Learnt {
		return client.Network{}, false
	}
	hosts := shortList(sandbox.Network.Allow, ", ")
	a.note("it reaches only its cookies' hosts: %s; --allow-also adds one, and --open is the public internet", hosts)
	return sandbox.Network, true
}

// printState prints an export, in which a page chose the text.
func (a *app) printState(state []byte, err error) error {
	if err != nil {
		return err
	}
	var parts struct{ Omitted []string }
	if err := json.Unmarshal(state, &parts); err != nil {
		return fmt.Errorf("read the server's export: %w", err)
	}
	for _, what := range parts.Omitted {
		a.warn("left out of the export: %s", what)
	}
	return a.printJSON(json.RawMessage(state), "  ")
}

func newSandboxCookiesCommand(app *app) *cobra.Command {
	var file cookieFile
	cmd := app.command("cookies ID [FILE]", "Load a cookie file into a sandbox, or with none, print its storageState", takes(1, 2),
		func(ctx context.Context, c *client.Client, args []string) error {
			if len(args) == 1 {
				return app.printState(c.ExportCookies(ctx, args[0]))
			}
			if err := file.send(ctx, app, c.ImportCookies, args[0]); err != nil {
				return err
			}
			app.noteFence(ctx, c, args[0])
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
