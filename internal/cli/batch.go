package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/batch"
	"cubby/internal/cli/clierr"
)

const batchHelp = `Run many tasks, a few at a time, each in its own sandbox, as "cubby run" would.

There is one task for each SCRIPT. With a single SCRIPT, there is one task for each
row of --input, or there are --count tasks.

A script finds its task number in CUBBY_TASK, the number of tasks in
CUBBY_TASK_COUNT, its row in CUBBY_INPUT, and a column such as "url" in
CUBBY_INPUT_URL. In an ARG, {} is replaced by the row and {url} by that column.
If a table has no header, give --no-header; its columns are then {1}, {2} and so on.

Each task gets a folder in --out, with its output and its results. The file
` + batch.SummaryFile + ` in --out is kept up to date, and --resume uses it to run only the
tasks that have not succeeded.

The exit code is 0 if every task succeeded, 1 if any failed, and 125 if the batch
could not start or continue.`

const (
	defaultConcurrency = 4
	maxConcurrency     = 256
)

type batchFlags struct {
	task           taskFlags
	source         batchSourceFlags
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
	flags.VarP(&f.concurrency, "concurrency", "j", "run at most `N` tasks at a time")
	flags.Var(&f.maxWait, "max-wait", "stop if the server has no capacity for this long while no task is running")
	flags.BoolVar(&f.resume, "resume", false, "continue the batch in --out: run only the tasks that have not succeeded")
	flags.BoolVarP(&app.Quiet, "quiet", "q", false, "print only the summary and problems")
	return cmd
}

func (f *batchFlags) run(ctx context.Context, app *app, scripts, args []string) error {
	tasks, err := f.plan(ctx, app, scripts, args)
	if err != nil {
		return err
	}
	b, err := batch.Open(batch.Config{
		Tasks:       tasks,
		Dir:         f.task.out,
		Resume:      f.resume,
		Concurrency: f.concurrencyFor(app, tasks[0].Request),
		MaxWait:     time.Duration(f.maxWait) * time.Second,
		Streams:     app.Streams,
		WithServer:  app.withServer,
	})
	if err != nil {
		return err
	}
	defer b.Close()
	summary, runErr := b.Run(ctx)
	if f.asJSON {
		err = app.PrintJSON(summary)
	} else {
		err = summary.Print(app.Streams, f.task.out)
	}
	switch {
	case runErr != nil:
		return runErr
	case !summary.AllSucceeded():
		return clierr.ExitFailure
	}
	return err
}

// plan reads and checks every task, so that a mistake in the last row is found before any sandbox is created.
func (f *batchFlags) plan(ctx context.Context, app *app, scripts, args []string) ([]batch.Task, error) {
	switch {
	case f.concurrency > maxConcurrency:
		return nil, fmt.Errorf("--concurrency is at most %d", maxConcurrency)
	case f.source.input == "-" && f.task.sandbox.cookies.path == "-":
		return nil, errors.New("--input and --cookies cannot both be standard input; put one in a file")
	}
	if err := f.source.validate(scripts); err != nil {
		return nil, err
	}
	model, err := f.task.plan(ctx, app)
	if err != nil {
		return nil, err
	}
	model.Args = args
	return f.source.source(scripts).Tasks(ctx, app.Streams, model)
}

func (f *batchFlags) concurrencyFor(app *app, req client.CreateRequest) int {
	isWritable := func(v client.VolumeMount) bool { return !v.ReadOnly }
	if f.concurrency > 1 && slices.ContainsFunc(req.Volumes, isWritable) {
		app.Note("a volume has one writer, so the tasks run one at a time; to share one, attach it with :ro")
		return 1
	}
	return int(f.concurrency)
}
