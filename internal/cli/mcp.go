package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/mcp"
	"cubby/internal/cli/transfer"
	"cubby/internal/core"
	"cubby/internal/network/gateway"
)

const mcpHelp = `Let a model drive a sandboxed browser, over the Model Context Protocol.

It speaks on standard input and output, or with --listen, over HTTP to clients
that have the token in ` + mcpTokenVariable + `.

Each session gets one sandbox at its first call, which is destroyed when the
session ends. The flags fix its login and its policy, and no tool changes them.

The run tool is a root shell, which can read all that is in the sandbox. So it is
left out, unless you say --run-tool on, where that may include a login: with a
profile whose cookies are not sealed, a snapshot, --cookies or --browser-volume.`

type mcpFlags struct {
	// run lends the flags that both commands have.
	run              taskFlags
	ttl, maxLifetime seconds
	runTool          string
	http             mcpHTTPFlags

	request client.CreateRequest
	inputs  []input
}

func newMCPCommand(app *app) *cobra.Command {
	f := mcpFlags{ttl: 300, maxLifetime: 24 * 3600}
	cmd := &cobra.Command{
		Use:     "mcp",
		Short:   "Let a model drive a sandboxed browser, over MCP",
		Long:    mcpHelp,
		Example: "  cubby mcp --profile shop --out invoices",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.plan(cmd, app); err != nil {
				return err
			}
			serve := func(ctx context.Context, config mcp.Config) error {
				return mcp.ServeStdio(ctx, config, app.stdin, app.stdout)
			}
			if f.http.listen != "" {
				if err := f.http.open(app); err != nil {
					return err
				}
				defer f.http.listener.Close()
				serve = func(ctx context.Context, config mcp.Config) error { return f.http.serve(ctx, app, config) }
			}
			return app.withServer(cmd.Context(), func(c *client.Client) error {
				config, err := f.configure(cmd.Context(), app, c)
				if err != nil {
					return err
				}
				return serve(cmd.Context(), config)
			})
		},
	}
	f.run.sandbox.addTo(cmd)
	f.http.addTo(cmd)
	addMaxCopyFlag(cmd, &f.run.maxCopyMB)
	flags := cmd.Flags()
	flags.StringVar(&f.runTool, "run-tool", "auto", "`WHEN` the model has a shell: on, off, or auto, if that can read no login")
	flags.StringArrayVar(&f.run.files, "file", nil, "copy in a file or folder for the model to upload, `LOCAL[:GUEST]` (repeatable)")
	flags.VarP((*nonEmpty)(&f.run.out), "out", "o", "save the downloads that the model fetches in `DIR`")
	flags.Var(&f.ttl, "ttl", "if this process is killed, destroy its sandboxes after this long")
	flags.Var(&f.maxLifetime, "max-lifetime", "destroy a sandbox after this long, in use or not")
	flags.BoolVarP(&app.quiet, "quiet", "q", false, "print only problems")
	flags.StringVar(&f.run.driver, "driver", "", "local server: the driver's `NAME`")
	flags.StringVar(&f.run.dns, "dns", "", "local server: the resolver, `IP:PORT`")
	flags.StringArrayVar(&f.run.allowPrivate, "allow-private", nil, "local server: a private `CIDR` that sandboxes may reach (repeatable)")
	flags.StringArrayVar(&f.run.trustCA, "trust-ca", nil, "local server: a `FILE` with an extra root to trust")
	return cmd
}

// plan checks all that can be checked without a server.
func (f *mcpFlags) plan(cmd *cobra.Command, app *app) (err error) {
	switch {
	case !slices.Contains([]string{"auto", "on", "off"}, f.runTool):
		return errors.New("--run-tool takes auto, on or off")
	case f.ttl == 0 || f.maxLifetime == 0 || f.http.idleTimeout == 0:
		return errors.New("--ttl, --max-lifetime and --idle-timeout must be more than zero")
	case f.http.listen == "" && (cmd.Flags().Changed("idle-timeout") || cmd.Flags().Changed("max-sessions")):
		return errors.New("--idle-timeout and --max-sessions are for HTTP; add --listen, or drop them")
	case f.http.listen == "" && f.run.sandbox.cookies.path == "-":
		return errors.New("standard input carries the protocol; give --cookies a file")
	}
	if f.request, err = f.run.sandbox.request(app); err != nil {
		return err
	}
	if _, err := gateway.ParsePolicy(core.Network(orZero(f.request.Network))); err != nil {
		return err
	}
	f.request.TTLSeconds, f.request.MaxLifetimeSeconds = int(f.ttl), int(f.maxLifetime)
	for _, flag := range f.run.files {
		file, err := parseInput(flag)
		if err != nil {
			return err
		}
		f.inputs = append(f.inputs, file)
	}
	if f.run.out != "" {
		if info, err := os.Stat(f.run.out); !errors.Is(err, fs.ErrNotExist) && (err != nil || !info.IsDir()) {
			return fmt.Errorf("--out %q is not a folder; choose another", f.run.out)
		}
		// The model tells its user where a file is, and a host may have started this anywhere.
		if f.run.out, err = filepath.Abs(f.run.out); err != nil {
			return err
		}
	}
	if app.serverSettings, err = f.run.serverSettings(); err != nil {
		return err
	}
	return f.run.sandbox.cookies.readIfGiven(cmd.Context(), app)
}

// configure fails now for a name that would otherwise fail the first call, where only the model would see it.
func (f *mcpFlags) configure(ctx context.Context, app *app, c *client.Client) (mcp.Config, error) {
	profile, err := lookUpNames(ctx, c, f.request)
	if err != nil {
		return mcp.Config{}, err
	}
	config := mcp.Config{
		Client:        c,
		Launch:        func(ctx context.Context) (client.Sandbox, error) { return f.launch(ctx, app, c) },
		Destroy:       func(ctx context.Context, sandbox client.Sandbox) { app.destroy(ctx, c, sandbox) },
		Warn:          app.warn,
		CheckShell:    f.shellCheck(app, c, profile),
		OutDir:        f.run.out,
		MaxSavedBytes: int64(f.run.maxCopyMB) << 20,
	}
	for _, file := range f.inputs {
		config.Inputs = append(config.Inputs, file.guest)
	}
	config.Briefing = briefing(f.request, profile, config)
	return config, nil
}

// lookUpNames checks that what req names exists, and returns its profile, if it has one.
func lookUpNames(ctx context.Context, c *client.Client, req client.CreateRequest) (profile client.Profile, err error) {
	switch {
	case req.Profile != "":
		profile, err = c.GetProfile(ctx, req.Profile)
	case req.FromSnapshot != "":
		_, err = c.GetSnapshot(ctx, req.FromSnapshot)
	default:
		_, err = c.GetTemplate(ctx, req.Template)
	}
	for _, name := range req.Secrets {
		if err == nil {
			_, err = c.GetSecret(ctx, name)
		}
	}
	for _, mount := range req.Volumes {
		if err == nil {
			_, err = c.GetVolume(ctx, mount.Name)
		}
	}
	if err == nil {
		err = checkIsolation(ctx, c, req.RequireIsolation)
	}
	return profile, err
}

func (f *mcpFlags) launch(ctx context.Context, app *app, c *client.Client) (client.Sandbox, error) {
	req := f.request
	req.Metadata = map[string]string{runTag: rand.Text()}
	sandbox, err := app.launch(ctx, c, req)
	if err != nil {
		if _, refused := errors.AsType[*client.Error](err); !refused {
			app.destroyTagged(ctx, c, req.Metadata[runTag])
		}
		return sandbox, err
	}
	if _, err := f.run.sandbox.cookies.inject(ctx, app, c, sandbox); err != nil {
		return sandbox, err
	}
	copier := app.newCopier(c, sandbox.ID, f.run.maxCopyMB)
	copier.ForBrowser = true
	for _, file := range f.inputs {
		if err := copier.Upload(ctx, file.local, file.guest, transfer.Digests{}); err != nil {
			app.destroy(ctx, c, sandbox)
			return sandbox, err
		}
	}
	return sandbox, nil
}
