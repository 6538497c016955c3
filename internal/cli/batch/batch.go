// Package batch runs many tasks, a few at a time, each in a sandbox of its own.
//
// A batch keeps a summary file up to date in its output folder, from which a later batch can resume.
package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/codeprompt"
	"cubby/internal/cli/launch"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/task"
	"cubby/internal/sys/syncx"
)

// Config describes a batch.
type Config struct {
	// Tasks must not be empty. All tasks ask for the same kind of sandbox.
	Tasks []Task
	// Dir is the output folder.
	Dir string
	// Resume skips the tasks that have succeeded according to the summary in Dir.
	Resume      bool
	Concurrency int
	// MaxWait is how long to wait for capacity on the server while no task is running.
	MaxWait time.Duration
	Streams *stdio.Streams
	// WithServer connects to the server, and calls use with a client.
	WithServer func(ctx context.Context, use func(*client.Client) error) error
}

// Batch is one run of a list of tasks. It holds the lock on its output folder until it is closed.
type Batch struct {
	config   Config
	folder   *folder
	progress *progress

	// Run sets these before any task starts.
	launcher  launch.Launcher
	admission *admission
	// stop prevents more tasks from starting, and lets the running ones finish. Run returns its first cause.
	stop context.CancelCauseFunc
	// changed is notified when the summary file is out of date.
	changed syncx.Signal

	mu      sync.Mutex
	summary *Summary
	writes  batchWrites
	// profile looks up the tasks' profile, for their one-time codes.
	profile codeprompt.Lookup
}

// Open locks the output folder, and writes the first summary.
func Open(config Config) (*Batch, error) {
	summary := newSummary(config.Tasks)
	folder, err := openFolder(config.Dir, summary, config.Resume)
	if err != nil {
		return nil, err
	}
	return &Batch{
		config:   config,
		folder:   folder,
		progress: newProgress(config.Streams),
		changed:  syncx.NewSignal(),
		summary:  summary,
		profile:  codeprompt.ProfileOfRequest(config.Tasks[0].Request),
	}, nil
}

// Close unlocks the output folder.
func (b *Batch) Close() { b.folder.close() }

// Run runs the tasks, and returns the final summary. The error says why the batch stopped early or could not save
// its summary. A failed task is not an error.
func (b *Batch) Run(ctx context.Context) (*Summary, error) {
	runErr := b.config.WithServer(ctx, func(c *client.Client) error { return b.runOn(ctx, c) })
	b.progress.end()
	b.reportWrites()
	b.summary.EndedAt = time.Now().UTC()
	if runErr != nil {
		b.summary.Stopped = clierr.WithFlagNames(runErr.Error())
		if ctx.Err() != nil {
			b.summary.Stopped = "interrupted"
		}
	}
	saveErr := b.folder.save(b.summary)
	return b.summary, cmp.Or(runErr, saveErr)
}

func (b *Batch) runOn(ctx context.Context, c *client.Client) error {
	if b.summary.Counts.NotRun == 0 {
		return nil
	}
	b.launcher = launch.Launcher{Streams: b.progress.Streams, Client: c}
	profile, err := b.launcher.Prepare(ctx, b.config.Tasks[0].Request)
	if err != nil {
		return err
	}
	defer b.launcher.NoteLearntHosts(ctx, profile)
	stopWatching := b.launcher.WatchForCodes(ctx, b.lookUpProfile)
	defer stopWatching()
	if err := b.dispatch(ctx); err != nil {
		return task.SaveLoginScreenshot(ctx, b.launcher, err, b.config.Dir)
	}
	return nil
}

func (b *Batch) lookUpProfile(ctx context.Context, c *client.Client) (client.Profile, error) {
	b.mu.Lock()
	lookup := b.profile
	b.mu.Unlock()
	return lookup(ctx, c)
}

// dispatch starts each task when a slot is free, and returns when all have ended.
func (b *Batch) dispatch(ctx context.Context) error {
	startCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	b.stop = stop
	b.admission = newAdmission(b.progress.Streams, b.config.MaxWait, stop)
	b.progress.Note("tasks to run: %d, at most %d at a time, into %s",
		b.summary.Counts.NotRun, b.config.Concurrency, b.config.Dir)

	var saver, running sync.WaitGroup
	saver.Go(b.saveLoop)
	slots := syncx.NewSemaphore(b.config.Concurrency)
	anyCreated := false
	for i, record := range slices.Clone(b.summary.Tasks) {
		if record.Status == statusSucceeded {
			continue
		}
		release, err := slots.Acquire(startCtx)
		if err != nil {
			break
		}
		created := make(chan bool, 1)
		running.Go(func() {
			defer release()
			sandbox, ok := b.createSandbox(startCtx, &b.config.Tasks[i], record)
			created <- ok
			if ok {
				b.execute(ctx, b.config.Tasks[i].Task, record, sandbox)
			}
		})
		// Sandboxes are requested one at a time until one exists, so that a wrong password is tried only once.
		if !anyCreated {
			anyCreated = <-created
		}
	}
	running.Wait()
	close(b.changed)
	saver.Wait()
	return context.Cause(startCtx)
}

// createSandbox creates a task's sandbox, and retries while the server has no capacity.
// If it returns false, either the task has been recorded as failed or the batch is stopping.
func (b *Batch) createSandbox(ctx context.Context, t *Task, record Record) (client.Sandbox, bool) {
	// Every task would give the same warnings, such as for an expired cookie.
	quiet := launch.Launcher{
		Streams: &stdio.Streams{Stderr: &b.progress.deduplicated, Quiet: true},
		Client:  b.launcher.Client,
	}
	for {
		sandbox, err := t.CreateSandbox(ctx, quiet)
		refusal, _ := errors.AsType[*client.Error](err)
		switch {
		case err == nil:
			b.sandboxCreated(sandbox)
			return sandbox, true
		case ctx.Err() != nil: // the batch is stopping already
		case refusal != nil && isRetryable(refusal):
			if b.admission.waitToRetry(ctx, refusal) {
				continue
			}
		case refusal == nil || affectsEveryTask(refusal):
			b.stop(err)
		default:
			record.setOutcome(nil, err)
			b.update(record)
			b.admission.createFailed(err)
		}
		return client.Sandbox{}, false
	}
}

func (b *Batch) sandboxCreated(sandbox client.Sandbox) {
	b.admission.sandboxCreated()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.profile = codeprompt.ProfileNamed(sandbox.Profile)
	// Only the first sandbox is described, since the others are like it.
	b.progress.described.Do(func() { b.launcher.Describe(sandbox) })
}

// execute runs a task in its sandbox, destroys the sandbox, and collects the task's writes.
func (b *Batch) execute(ctx context.Context, t task.Task, record Record, sandbox client.Sandbox) {
	defer b.collectWrites(ctx, record.Task, sandbox, t.LearnWrites)
	defer b.admission.sandboxDestroyed()
	defer b.launcher.Destroy(ctx, sandbox)
	logs, err := b.folder.newTaskLogs(record.Task, t.MaxCopyMB)
	if err != nil {
		b.stop(fmt.Errorf("make the folder of task %d: %w", record.Task, err))
		return
	}
	began := time.Now()
	record.Status = statusRunning
	record.Folder = taskFolder(record.Task)
	record.SandboxID = sandbox.ID
	record.StartedAt = began.UTC()
	b.update(record)

	t.OutDir = logs.resultsDir
	logged := launch.Launcher{Streams: &stdio.Streams{Stderr: logs.notes}, Client: b.launcher.Client}
	stopAnnouncing := b.announceApprovals(ctx, record.Task, sandbox)
	result, runErr := t.Execute(ctx, logged, sandbox, logs.stdout, logs.stderr)
	stopAnnouncing()
	closeErr := logs.close()
	err = cmp.Or(runErr, closeErr)
	record.DurationMS = time.Since(began).Milliseconds()
	record.setOutcome(result, err)
	if err != nil && ctx.Err() != nil {
		record.Status = statusInterrupted
		record.Error = ""
	}
	b.update(record)
}

// update records that a task has started or ended.
func (b *Batch) update(record Record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.summary.set(record)
	b.progress.report(record, b.summary.Counts)
	b.changed.Notify()
}

// saveLoop writes the summary after every change. Changes that come during a write share the next write.
func (b *Batch) saveLoop() {
	for range b.changed {
		b.mu.Lock()
		current := *b.summary
		current.Tasks = slices.Clone(current.Tasks)
		b.mu.Unlock()
		if err := b.folder.save(&current); err != nil {
			b.stop(err)
		}
	}
}
