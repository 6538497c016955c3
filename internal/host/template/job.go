package template

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"cubby/internal/core"
)

const (
	buildLimit = 2 * time.Hour
	// keptJobs is for each tenant. Jobs and their logs are kept in memory only.
	keptJobs = 32
	// A log keeps its newest lines, since those say why a build failed.
	keptLines = 2000
)

// Job is a build in progress, or its outcome.
type Job struct {
	catalog *Catalog
	// plan is the template as far as it is known at the start.
	plan   core.Template
	cancel context.CancelCauseFunc
	done   chan struct{}
	// unpins belongs to the job's own goroutine.
	unpins []func()

	mu      sync.Mutex
	build   core.Build
	failure error
	lines   []string
	dropped int
	changed chan struct{}
}

// newJob is called with the catalog's lock held.
func (c *Catalog) newJob(id string, plan core.Template) *Job {
	job := &Job{
		catalog: c, plan: plan, done: make(chan struct{}), changed: make(chan struct{}),
		build: core.Build{ID: id, Tenant: plan.Tenant, Name: plan.Name, Status: core.BuildQueued, StartedAt: time.Now().UTC()},
	}
	newer := 0
	for i, old := range slices.Backward(c.jobs) {
		if old.plan.Tenant == plan.Tenant && !old.State().EndedAt.IsZero() {
			if newer++; newer >= keptJobs {
				c.jobs = slices.Delete(c.jobs, i, i+1)
			}
		}
	}
	c.jobs = append(c.jobs, job)
	return job
}

// startJob is called with the catalog's lock held. A template has one job at a time.
func (c *Catalog) startJob(id string, plan core.Template, work func(context.Context, *Job) error) (*Job, error) {
	if c.ctx.Err() != nil {
		return nil, context.Cause(c.ctx)
	}
	k, job := key{plan.Tenant, plan.Name}, c.newJob(id, plan)
	c.active[k] = job
	ctx, cancel := context.WithCancelCause(c.ctx)
	job.cancel = cancel
	c.workers.Go(func() {
		defer cancel(nil)
		ctx, stop := context.WithTimeoutCause(ctx, buildLimit, fmt.Errorf("it did not finish within %v", buildLimit))
		defer stop()
		err := os.MkdirAll(c.workDir(id), 0o700)
		if err == nil {
			err = work(ctx, job)
		}
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		for _, unpin := range job.unpins {
			unpin()
		}
		if err := errors.Join(c.removeWork(id), c.Collect(ctx)); err != nil {
			c.Logger.Error("could not clean up after a build", "build", id, "error", err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.active, k)
		job.finish(err)
	})
	return job, nil
}

// newFolderID names an image or a generation, and pins it for the job's life.
func (j *Job) newFolderID(kind string) string {
	id := core.NewID(kind)
	j.catalog.mu.Lock()
	defer j.catalog.mu.Unlock()
	j.unpins = append(j.unpins, j.catalog.pin(id))
	return id
}

func (j *Job) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
	close(j.changed)
	j.changed = make(chan struct{})
}

func (j *Job) begin() { j.update(func() { j.build.Status = core.BuildRunning }) }

func (j *Job) log(line string) {
	j.update(func() {
		if j.lines = append(j.lines, line); len(j.lines) > keptLines {
			j.lines, j.dropped = j.lines[1:], j.dropped+1
		}
	})
}

func (j *Job) finish(err error) {
	j.update(func() {
		j.build.Status, j.build.EndedAt = core.BuildDone, time.Now().UTC()
		if err == nil {
			return
		}
		code := core.CodeOf(err)
		switch {
		case errors.Is(err, syscall.ENOSPC):
			code = core.CodeHostDiskFull
		case code == core.CodeInternal, code == core.CodeGuestFailed:
			code = core.CodeBuildFailed
		}
		j.build.Status, j.build.Error = core.BuildFailed, err.Error()
		j.failure = core.Errorf(code, "template %s could not be prepared: %v", j.plan.Name, err)
	})
	close(j.done)
}

// State returns the build as it stands.
func (j *Job) State() core.Build {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.build
}

// Follow hands over the log so far, and with wait, the rest of it as it comes.
func (j *Job) Follow(ctx context.Context, wait bool, use func(line string) error) (core.Build, error) {
	for seen := 0; ; {
		j.mu.Lock()
		build, changed, fresh := j.build, j.changed, slices.Clone(j.lines[max(0, seen-j.dropped):])
		seen = j.dropped + len(j.lines)
		j.mu.Unlock()
		for _, line := range fresh {
			if err := use(line); err != nil {
				return build, err
			}
		}
		if !wait || !build.EndedAt.IsZero() {
			return build, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return build, context.Cause(ctx)
		}
	}
}

// Jobs returns the tenant's recent builds and those of built-in templates, oldest first.
func (c *Catalog) Jobs(tenant string) []*Job {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.jobs), func(job *Job) bool { return job.plan.Tenant != tenant && job.plan.Tenant != "" })
}

// Job returns one of Jobs.
func (c *Catalog) Job(tenant, id string) (*Job, error) {
	for _, job := range c.Jobs(tenant) {
		if job.State().ID == id {
			return job, nil
		}
	}
	return nil, core.Errorf(core.CodeNotFound, "there is no build %.80q; only recent ones are kept, until the server restarts", id)
}

// Busy reports whether any build is in progress.
func (c *Catalog) Busy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.active) > 0
}
