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
	"cubby/internal/cli/launch"
	"cubby/internal/cli/mcp"
	"cubby/internal/cli/task"
	"cubby/internal/cli/transfer"
	"cubby/internal/cli/writereport"
	"cubby/internal/cli/writerules"
	"cubby/internal/core"
	"cubby/internal/network/gateway"
)

const mcpHelp = `Let a model drive a sandboxed browser, over the Model Context Protocol.

The command serves one session on standard input and output. With --listen, it serves
HTTP instead, to clients that send the token in ` + mcpTokenVariable + `.

Each session gets one sandbox at its first call, and the sandbox is destroyed when the
session ends. The flags fix its login, its network policy and its write rules. No tool
can change them, or approve a request that the rules hold.

The run tool is a root shell, which can read everything in the sandbox. So by default
it is left out if the sandbox may hold a readable login: with a profile whose cookies
are not sealed, a snapshot, --cookies or --browser-volume. --run-tool on overrides that.`

type mcpFlags struct {
	// run holds the flags that mcp shares with `cubby run`.
	run              taskFlags
	ttl, maxLifetime seconds
	runTool          string
	http             mcpHTTPFlags

	request client.CreateRequest
	inputs  []task.Input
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
				return mcp.ServeStdio(ctx, config, app.Stdin, app.Stdout)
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
	flags.StringVar(&f.runTool, "run-tool", "auto",
		"`WHEN` the model gets a shell: on, off, or auto for only if the shell can read no login")
	flags.StringArrayVar(&f.run.files, "file", nil,
		"copy in a file or folder that the model may upload, as `LOCAL[:GUEST]` (repeatable)")
	flags.VarP((*nonEmpty)(&f.run.out), "out", "o", "save the downloads that the model fetches in `DIR`")
	flags.Var(&f.ttl, "ttl", "if this process is killed, destroy its sandboxes after this long")
	flags.Var(&f.maxLifetime, "max-lifetime", "destroy a sandbox after this long, even if it is in use")
	flags.BoolVarP(&app.Quiet, "quiet", "q", false, "print only problems")
	f.run.localServer.addTo(cmd)
	return cmd
}

// plan checks everything that can be checked without a server.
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
	f.request, err = f.run.sandbox.request(app)
	if err != nil {
		return err
	}
	if _, err := gateway.ParsePolicy(core.Network(orZero(f.request.Network))); err != nil {
		return err
	}
	f.request.TTLSeconds, f.request.MaxLifetimeSeconds = int(f.ttl), int(f.maxLifetime)
	f.inputs, err = parseInputs(f.run.files)
	if err != nil {
		return err
	}
	if f.run.out != "" {
		if info, err := os.Stat(f.run.out); !errors.Is(err, fs.ErrNotExist) && (err != nil || !info.IsDir()) {
			return fmt.Errorf("--out %q is not a folder; choose another", f.run.out)
		}
		// The path must be absolute: the model repeats it to its user, who does not know this process's folder.
		f.run.out, err = filepath.Abs(f.run.out)
		if err != nil {
			return err
		}
	}
	app.server.settings, err = f.run.localServer.settings()
	if err != nil {
		return err
	}
	return f.run.sandbox.cookies.readIfGiven(cmd.Context(), app)
}

// configure returns the MCP server's configuration. It fails for a wrong name now, because at the first tool call only
// the model would see the error.
func (f *mcpFlags) configure(ctx context.Context, app *app, c *client.Client) (mcp.Config, error) {
	profile, err := lookUpNames(ctx, c, f.request)
	if err != nil {
		return mcp.Config{}, err
	}
	launcher := newLauncher(app.Streams, c)
	destroy := func(ctx context.Context, sandbox client.Sandbox) {
		launcher.Destroy(ctx, sandbox)
		writereport.Print(ctx, app.Streams, c, sandbox, f.run.sandbox.writes.learn)
	}
	config := mcp.Config{
		Client:        c,
		Launch:        func(ctx context.Context) (client.Sandbox, error) { return f.launch(ctx, app, c) },
		Destroy:       destroy,
		Warn:          app.Warn,
		CheckShell:    f.shellCheck(app, c, profile),
		OutDir:        f.run.out,
		MaxSavedBytes: int64(f.run.maxCopyMB) << 20,
		// The API does not show a snapshot's rules, so they may ask.
		CanAsk: writerules.BindingOf(f.request.Writes, profile.Writes).CanAsk || f.request.FromSnapshot != "",
	}
	for _, file := range f.inputs {
		config.Inputs = append(config.Inputs, file.Guest)
	}
	config.Briefing = briefing(f.request, profile, config)
	return config, nil
}

// lookUpNames checks that everything that req names exists. It returns the request's profile, if it has one.
func lookUpNames(ctx context.Context, c *client.Client, req client.CreateRequest) (client.Profile, error) {
	var profile client.Profile
	var err error
	switch {
	case req.Profile != "":
		profile, err = c.GetProfile(ctx, req.Profile)
	case req.FromSnapshot != "":
		_, err = c.GetSnapshot(ctx, req.FromSnapshot)
	default:
		_, err = c.GetTemplate(ctx, req.Template)
	}
	if err != nil {
		return profile, err
	}
	for _, name := range req.Secrets {
		if _, err := c.GetSecret(ctx, name); err != nil {
			return profile, err
		}
	}
	for _, mount := range req.Volumes {
		if _, err := c.GetVolume(ctx, mount.Name); err != nil {
			return profile, err
		}
	}
	return profile, launch.CheckIsolation(ctx, c, req.RequireIsolation)
}

func (f *mcpFlags) launch(ctx context.Context, app *app, c *client.Client) (client.Sandbox, error) {
	launcher := newLauncher(app.Streams, c)
	req := f.request
	req.Metadata = map[string]string{launch.RunTag: rand.Text()}
	sandbox, err := launcher.Launch(ctx, req)
	if err != nil {
		if _, refused := errors.AsType[*client.Error](err); !refused {
			launcher.DestroyTagged(ctx, req.Metadata[launch.RunTag])
		}
		return sandbox, err
	}
	if _, err := launcher.SeedCookies(ctx, sandbox, f.run.sandbox.cookies.loaded()); err != nil {
		return sandbox, err
	}
	copier := task.NewCopier(app.Streams, c, sandbox.ID, f.run.maxCopyMB)
	copier.ForBrowser = true
	for _, file := range f.inputs {
		if err := copier.Upload(ctx, file.Local, file.Guest, transfer.Digests{}); err != nil {
			launcher.Destroy(ctx, sandbox)
			return sandbox, err
		}
	}
	return sandbox, nil
}
