package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/task"
	"cubby/internal/cli/transfer"
)

const runHelp = `Run a script in a new sandbox, copy its results out, and destroy the sandbox.

SCRIPT is a .py, .js, .mjs, .cjs or .sh file, or starts with #!. It runs in /workspace,
with no standard input. Its results are everything under /workspace/out, and any other
file that it creates or changes under /workspace.

With --profile, the login is checked when the script ends. If the task was logged out,
or the check fails, the results are still copied out but cannot be trusted. If the
profile cannot log in at all, a screenshot of the failure is saved in --out as
` + task.LoginScreenshot + `.

With write rules, the run ends by listing what the task changed and what it was refused.
A request that the rules hold is shown at the terminal, for you to approve or deny.
The time for which it waits counts towards --timeout.

The exit code is the script's own, with three exceptions: 75 if the script exited with 0
but was logged out or its login could not be checked, 124 after a timeout, and 125 if
Cubby itself failed.`

// taskFlags describe a task, for run and batch.
type taskFlags struct {
	sandbox     sandboxFlags
	files       []string
	out         string
	timeout     seconds
	maxCopyMB   uint32
	logsOut     bool
	localServer localServerFlags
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
			if err := f.sandbox.writes.refuseStrayWords(cmd, args); err != nil {
				return err
			}
			program, err := task.LoadScript(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			job, err := f.plan(cmd.Context(), app)
			if err != nil {
				return err
			}
			job.Script = program
			job.Args = args[1:]
			job.Keep = keep
			// A fresh check is cheap beside a task, and saves a run with a session that has just ended.
			// A batch does not ask for one, so its tasks share their checks.
			job.Request.CheckLogin = job.Request.Profile != ""
			return app.withServer(cmd.Context(), func(c *client.Client) error {
				return job.Run(cmd.Context(), newLauncher(app.Streams, c))
			})
		},
	})
	f.addTo(cmd)
	cmd.Flags().BoolVar(&keep, "keep", false, "keep the sandbox afterwards, until it has been unused for an hour")
	cmd.Flags().BoolVarP(&app.Quiet, "quiet", "q", false, "print only the script's output and problems")
	return cmd
}

func (f *taskFlags) addTo(cmd *cobra.Command) {
	f.timeout = 300
	f.sandbox.addTo(cmd)
	addMaxCopyFlag(cmd, &f.maxCopyMB)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.files, "file", nil, "copy in a file or folder, as `LOCAL[:GUEST]` (repeatable)")
	flags.StringVarP(&f.out, "out", "o", "out", "put the results in `DIR`")
	flags.Var(&f.timeout, "timeout", "kill the script after this long")
	flags.BoolVar(&f.logsOut, "logs-out", false, "the script logs out on purpose, so a lost login is not a failure")
	f.localServer.addTo(cmd)
}

// plan checks everything that can be checked without a server, and gives app the local server's settings.
// The task that it returns has no script yet.
func (f *taskFlags) plan(ctx context.Context, app *app) (job task.Task, err error) {
	job = task.Task{OutDir: f.out, TimeoutSeconds: int(f.timeout), MaxCopyMB: f.maxCopyMB, LogsOut: f.logsOut}
	job.LearnWrites = f.sandbox.writes.learn
	job.Request, err = f.sandbox.request(app)
	if err != nil {
		return job, err
	}
	if f.timeout == 0 {
		return job, errors.New("--timeout must be more than zero")
	}
	info, err := os.Stat(f.out)
	if f.out == "" || (err == nil && !info.IsDir()) {
		return job, fmt.Errorf("--out %q is not a folder; choose another", f.out)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return job, fmt.Errorf("--out: %w", err)
	}
	job.Inputs, err = parseInputs(f.files)
	if err != nil {
		return job, err
	}
	if err := f.sandbox.cookies.readIfGiven(ctx, app); err != nil {
		return job, err
	}
	job.Cookies = f.sandbox.cookies.loaded()
	app.server.settings, err = f.localServer.settings()
	return job, err
}

func parseInputs(flags []string) ([]task.Input, error) {
	var inputs []task.Input
	for _, flag := range flags {
		input, err := parseInput(flag)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

// parseInput parses LOCAL[:GUEST]. An existing file's name wins, even if it contains a colon.
func parseInput(flag string) (task.Input, error) {
	local, guest := flag, ""
	_, err := os.Stat(flag)
	if colon := strings.LastIndex(flag, ":"); err != nil && colon >= 0 {
		local, guest = flag[:colon], flag[colon+1:]
		_, err = os.Stat(local)
	}
	if err != nil {
		return task.Input{}, fmt.Errorf("--file: %w", err)
	}
	if guest == "" || strings.HasSuffix(guest, "/") {
		guest += baseName(local)
	}
	if !path.IsAbs(guest) {
		guest = path.Join(transfer.Workspace, guest)
	}
	return task.Input{Local: local, Guest: path.Clean(guest)}, nil
}
