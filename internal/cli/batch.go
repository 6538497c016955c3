package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"cubby/client"
)

const batchHelp = `Run many tasks, a few at a time, each in a sandbox of its own, as "cubby run" would.

There is a task for each SCRIPT; or with one SCRIPT, for each row of --input, or
--count times. A script finds its number in CUBBY_TASK, its row in CUBBY_INPUT, and
the column "url" in CUBBY_INPUT_URL. With --input, {} in an ARG is the row and
{url} that column. If a table has no header, give --no-header: its columns are
then {1}, {2} and so on.

Each task has a folder in --out, with its output and its results. ` + summaryFile + `
there is kept current, and --resume runs those that have not succeeded.

The exit code is 0 if every task succeeded, 1 if any failed, and 125 if the batch
could not start or go on.`

const (
	defaultConcurrency = 4
	maxConcurrency     = 256
)

type batchFlags struct {
	task           taskFlags
	source         batchSource
	concurrency    positive
	maxWait        seconds
	resume, asJSON bool
}

func newBatchCommand(app *app) *cobra.Command {
	f := batchFlags{concurrency: defaultConcurrency, maxWait: 600}
	cmd := passesOnExitCode(&cobra.Command{
		Use:   "batch SCRIPT... [-- ARG...]",
		Short: "Run many tasks, a few at a time, each in a disposable sandbox",
		Long:  batchHelp,
		Example: `  cubby batch a.py b.py c.js
  cubby batch invoice.py --input orders.csv --profile shop --concurrency 8 -- --order {id}`,
		Args: takes(1, unbounded),
		RunE: func(cmd *cobra.Command, args []string) error {
			scripts := len(args)
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				scripts = dash
			}
			return f.run(cmd.Context(), app, args[:scripts], args[scripts:])
		},
	})
	f.task.addTo(cmd)
	f.source.addTo(cmd)
	addJSONFlag(cmd, &f.asJSON)
	flags := cmd.Flags()
	flags.VarP(&f.concurrency, "concurrency", "j", "have at most `N` sandboxes at a time")
	flags.Var(&f.maxWait, "max-wait", "give up if the server has no room for this long, while no task is running")
	flags.BoolVar(&f.resume, "resume", false, "go on with the batch in --out: run only the tasks that have not succeeded")
	flags.BoolVarP(&app.quiet, "quiet", "q", false, "print only the summary, and problems")
	return cmd
}

func (f *batchFlags) run(ctx context.Context, app *app, scripts, args []string) error {
	tasks, err := f.plan(ctx, app, scripts, args)
	if err != nil {
		return err
	}
	summary := newBatchSummary(tasks)
	out, err := openBatchFolder(f.task.out, summary, f.resume)
	if err != nil {
		return err
	}
	defer out.close()
	b := &batch{
		tasks: tasks, out: out, summary: summary,
		concurrency: f.concurrencyFor(app, tasks[0].request), maxWait: time.Duration(f.maxWait) * time.Second,
	}
	stopped := b.run(ctx, app)
	if f.asJSON {
		err = app.printJSON(summary, "  ")
	} else {
		err = summary.print(app, out.dir)
	}
	switch {
	case stopped != nil:
		return stopped
	case summary.Counts.Succeeded < len(tasks):
		return exitStatus(exitFailure)
	}
	return err
}

// plan reads and checks everything, so that a mistake in the last row costs no sandbox.
func (f *batchFlags) plan(ctx context.Context, app *app, scripts, args []string) ([]batchTask, error) {
	switch {
	case f.concurrency > maxConcurrency:
		return nil, fmt.Errorf("--concurrency is at most %d", maxConcurrency)
	case f.source.input == "-" && f.task.sandbox.cookies.path == "-":
		return nil, errors.New("--input and --cookies cannot both be standard input; put one in a file")
	}
	if err := f.source.check(scripts); err != nil {
		return nil, err
	}
	model, err := f.task.plan(ctx, app)
	if err != nil {
		return nil, err
	}
	model.args = args
	return f.source.tasks(ctx, app, model, scripts)
}

func (f *batchFlags) concurrencyFor(app *app, req client.CreateRequest) int {
	if f.concurrency > 1 && slices.ContainsFunc(req.Volumes, func(v client.VolumeMount) bool { return !v.ReadOnly }) {
		app.note("a volume has one writer, so the tasks run one at a time; to share one, attach it with :ro")
		return 1
	}
	return int(f.concurrency)
}
