package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"cubby/client"
)

// batch is one `cubby batch` under way.
type batch struct {
	tasks       []batchTask
	out         *batchFolder
	concurrency int
	maxWait     time.Duration

	app      *app
	client   *client.Client
	progress *batchProgress
	// stop lets no more tasks start, and those that run finish. Its first cause is the one reported.
	stop context.CancelCauseFunc
	// unsaved holds a token while the summary file is behind.
	unsaved chan struct{}

	mu      sync.Mutex
	summary *batchSummary
	room    roomWatch
	// profile looks up the tasks' profile. It is nil until a sandbox has named that.
	profile profileLookup
}

// run completes the summary, and returns what kept the batch from its end, if anything did.
func (b *batch) run(ctx context.Context, app *app) error {
	b.progress = newBatchProgress(app)
	b.app = b.progress.app
	stopped := b.app.withServer(ctx, func(c *client.Client) error {
		if b.client = c; b.summary.Counts.NotRun == 0 {
			return nil
		}
		profile, err := b.app.prepareFor(ctx, c, b.tasks[0].request)
		if err != nil {
			return err
		}
		defer b.app.noteLearntHosts(ctx, c, profile)
		stopWatching := b.app.watchForCodes(ctx, c, b.lookUpProfile)
		defer stopWatching()
		return b.app.keepScreenshot(ctx, c, b.dispatch(ctx), b.out.dir)
	})
	b.progress.end()
	b.summary.EndedAt = time.Now().UTC()
	if stopped != nil && ctx.Err() != nil {
		b.summary.Stopped = "interrupted"
	} else if stopped != nil {
		b.summary.Stopped = withFlagNames(stopped.Error())
	}
	if err := b.out.save(b.summary); stopped == nil {
		return err
	}
	return stopped
}

// lookUpProfile is the batch's profileLookup.
func (b *batch) lookUpProfile(ctx context.Context, c *client.Client) (client.Profile, error) {
	b.mu.Lock()
	lookup := b.profile
	b.mu.Unlock()
	if lookup == nil {
		lookup = profileOfRequest(b.tasks[0].request)
	}
	return lookup(ctx, c)
}

// dispatch starts each task when a slot is free, and returns when all have ended.
func (b *batch) dispatch(ctx context.Context) error {
	admitting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	b.stop, b.unsaved, b.room = stop, make(chan struct{}, 1), roomWatch{lastHad: time.Now()}
	b.app.note("tasks to run: %d, at most %d at a time, into %s", b.summary.Counts.NotRun, b.concurrency, b.out.dir)
	var saver, running sync.WaitGroup
	saver.Go(b.keepSaved)
	slots := make(chan struct{}, b.concurrency)
	proven := false
	for i, record := range slices.Clone(b.summary.Tasks) {
		if record.Status == taskSucceeded {
			continue
		}
		select {
		case slots <- struct{}{}:
		case <-admitting.Done():
		}
		if admitting.Err() != nil {
			break
		}
		admitted := make(chan bool, 1)
		running.Go(func() {
			defer func() { <-slots }()
			sandbox, ok := b.admit(admitting, &b.tasks[i], record)
			if admitted <- ok; ok {
				b.carryOut(ctx, b.tasks[i].task, record, sandbox)
			}
		})
		// Until one sandbox has been made they are asked for one by one, so that a wrong password is tried once.
		proven = proven || <-admitted
	}
	running.Wait()
	close(b.unsaved)
	saver.Wait()
	return context.Cause(admitting)
}

// record notes that a task has started or ended.
func (b *batch) record(record taskRecord) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.summary.set(record)
	b.progress.report(record, b.summary.Counts)
	select {
	case b.unsaved <- struct{}{}:
	default:
	}
}

// keepSaved writes the summary after every change, or once for all that came during a write.
func (b *batch) keepSaved() {
	for range b.unsaved {
		b.mu.Lock()
		current := *b.summary
		current.Tasks = slices.Clone(current.Tasks)
		b.mu.Unlock()
		if err := b.out.save(&current); err != nil {
			b.stop(err)
		}
	}
}

// carryOut runs a task in its sandbox, and destroys that.
func (b *batch) carryOut(ctx context.Context, t task, record taskRecord, sandbox client.Sandbox) {
	defer b.vacated()
	defer b.app.destroy(ctx, b.client, sandbox)
	logs, err := b.out.newTaskLogs(record.Task, t.maxCopyMB)
	if err != nil {
		b.stop(fmt.Errorf("make the folder of task %d: %w", record.Task, err))
		return
	}
	began := time.Now()
	record.Status, record.Folder, record.SandboxID, record.StartedAt = taskRunning, taskFolder(record.Task), sandbox.ID, began.UTC()
	b.record(record)

	t.outDir = logs.resultsDir
	end, err := t.perform(ctx, &app{stderr: logs.notes}, b.client, sandbox, logs.stdout, logs.stderr)
	if closing := logs.close(); err == nil {
		err = closing
	}
	record.DurationMS = time.Since(began).Milliseconds()
	record.conclude(end, err)
	if err != nil && ctx.Err() != nil {
		record.Status, record.Error = taskInterrupted, ""
	}
	b.record(record)
}

// conclude judges a task as `cubby run` does: it has succeeded only if err is nil.
func (r *taskRecord) conclude(end *taskEnd, err error) {
	if end != nil {
		r.ExitCode, r.TimedOut, r.LoggedOut = &end.exit.ExitCode, end.exit.TimedOut, end.login.loggedOut
	}
	r.Status = taskFailed
	switch _, byScript := errors.AsType[exitStatus](err); {
	case err == nil:
		r.Status = taskSucceeded
	case !byScript:
		r.Error, r.ErrorCode = explain(err), client.ErrorCode(err)
	case r.TimedOut:
		r.Error = "timed out; raise --timeout to allow longer"
	case r.LoggedOut:
		r.Error = end.login.problem
	case end.exit.ExitCode != 0:
		r.Error = fmt.Sprintf("exit code %d", end.exit.ExitCode)
	default:
		r.Error, r.ErrorCode = end.login.problem, client.ErrorCode(end.login.checkError)
	}
}
