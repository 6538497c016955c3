package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/script"
	"cubby/internal/cli/transfer"
)

const runHelp = `Run a script in a new sandbox, copy its results out, and destroy the sandbox.

The script is a .py, .js, .mjs, .cjs or .sh file, or starts with #!. It runs in
/workspace. Its results are all that is under /workspace/out, and any other file
that it makes or changes under /workspace.

With a profile, the login is checked when the script ends. If the task lost its
login, or the check fails, the results cannot be trusted. They are still copied
out. If the profile cannot log in at all, the page at which it failed is saved in
--out as ` + failureScreenshot + `.

The exit code is the script's; 75 if that was 0 but the task was logged out or its
login could not be checked, 124 after a timeout, 125 if Cubby itself failed.`

// taskFlags describe a task, for run and batch.
type taskFlags struct {
	sandbox   sandboxFlags
	files     []string
	out       string
	timeout   seconds
	maxCopyMB uint32
	logsOut   bool

	driver, dns           string
	allowPrivate, trustCA []string
}

func newRunCommand(app *app) *cobra.Command {
	var f taskFlags
	var keep bool
	cmd := passesOnExitCode(&cobra.Command{
		Use:     "run SCRIPT [-- ARG...]",
		Short:   "Run a script in a disposable sandbox",
		Long:    runHelp,
		Example: "  cubby run shop.py --allow shop.example --secret SHOP_TOKEN -- --page 2",
		Args:    takes(1, unbounded),
		RunE: func(cmd *cobra.Command, args []string) error {
			program, err := loadScript(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			job, err := f.plan(cmd.Context(), app)
			if err != nil {
				return err
			}
			job.script, job.args, job.keep = program, args[1:], keep
			// A check costs one task a second, and spares it a run with a session that has just ended. A batch shares its checks.
			job.request.CheckLogin = job.request.Profile != ""
			return app.withServer(cmd.Context(), func(c *client.Client) error { return job.run(cmd.Context(), app, c) })
		},
	})
	f.addTo(cmd)
	cmd.Flags().BoolVar(&keep, "keep", false, "keep the sandbox afterwards, until it has been unused for an hour")
	cmd.Flags().BoolVarP(&app.quiet, "quiet", "q", false, "print only the script's output, and problems")
	return cmd
}

func (f *taskFlags) addTo(cmd *cobra.Command) {
	f.timeout = 300
	f.sandbox.addTo(cmd)
	addMaxCopyFlag(cmd, &f.maxCopyMB)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.files, "file", nil, "copy in a file or folder, `LOCAL[:GUEST]` (repeatable)")
	flags.StringVarP(&f.out, "out", "o", "out", "put the results in `DIR`")
	flags.Var(&f.timeout, "timeout", "kill the script after this long")
	flags.BoolVar(&f.logsOut, "logs-out", false, "the script logs out on purpose, so a lost login does not fail it")
	flags.StringVar(&f.driver, "driver", "", "local server: the driver's `NAME`")
	flags.StringVar(&f.dns, "dns", "", "local server: the resolver, `IP:PORT`")
	flags.StringArrayVar(&f.allowPrivate, "allow-private", nil, "local server: a private `CIDR` that sandboxes may reach (repeatable)")
	flags.StringArrayVar(&f.trustCA, "trust-ca", nil, "local server: a `FILE` with an extra root to trust")
}

func loadScript(ctx context.Context, file string) (*script.Script, error) {
	// Interruptible, because the script may be a pipe that never ends.
	program, err := interruptibly(ctx, func() (*script.Script, error) { return script.Load(file) })
	if err == nil && path.Join(transfer.Workspace, program.Name) == transfer.OutDir {
		return nil, fmt.Errorf("the script would take the place of %s; rename it", transfer.OutDir)
	}
	return program, err
}

// plan checks all that can be checked without a server, and tells app what a local one needs. The task has no script yet.
func (f *taskFlags) plan(ctx context.Context, app *app) (job task, err error) {
	job = task{cookies: f.sandbox.cookies, outDir: f.out, timeout: int(f.timeout), maxCopyMB: f.maxCopyMB, logsOut: f.logsOut}
	if job.request, err = f.sandbox.request(app); err != nil {
		return job, err
	}
	if f.timeout == 0 {
		return job, errors.New("--timeout must be more than zero")
	}
	if info, err := os.Stat(f.out); f.out == "" || (err == nil && !info.IsDir()) {
		return job, fmt.Errorf("--out %q is not a folder; choose another", f.out)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return job, fmt.Errorf("--out: %w", err)
	}
	for _, flag := range f.files {
		file, err := parseInput(flag)
		if err != nil {
			return job, err
		}
		job.inputs = append(job.inputs, file)
	}
	if err := job.cookies.readIfGiven(ctx, app); err != nil {
		return job, err
	}
	app.serverSettings, err = f.serverSettings()
	return job, err
}

// input is a local file or folder, and its absolute path in the guest.
type input struct{ local, guest string }

func parseInput(flag string) (input, error) {
	file := input{local: flag}
	_, err := os.Stat(flag)
	if colon := strings.LastIndex(flag, ":"); err != nil && colon >= 0 {
		file = input{flag[:colon], flag[colon+1:]}
		_, err = os.Stat(file.local)
	}
	if err != nil {
		return file, fmt.Errorf("--file: %w", err)
	}
	if file.guest == "" || strings.HasSuffix(file.guest, "/") {
		file.guest += baseName(file.local)
	}
	if !path.IsAbs(file.guest) {
		file.guest = path.Join(transfer.Workspace, file.guest)
	}
	file.guest = path.Clean(file.guest)
	return file, nil
}

func (f *taskFlags) serverSettings() (map[string]string, error) {
	roots := make([]string, len(f.trustCA))
	for i, file := range f.trustCA {
		_, err := os.Stat(file)
		if err == nil {
			roots[i], err = filepath.Abs(file)
		}
		if err != nil {
			return nil, fmt.Errorf("--trust-ca: %w", err)
		}
	}
	settings := map[string]string{}
	for name, value := range map[string]string{
		"driver":        f.driver,
		"dns":           f.dns,
		"allow-private": strings.Join(f.allowPrivate, ","),
		"trust-ca":      strings.Join(roots, ","),
	} {
		if value != "" {
			settings[name] = value
		}
	}
	return settings, nil
}
