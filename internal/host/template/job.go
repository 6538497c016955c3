package template

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"cubby/internal/core"
)

// maxLogLines is how many lines a job's log keeps. It keeps the newest, since those say why a build failed.
const maxLogLines = 2000

// Job is a build or a bake in progress, or its outcome. It is safe for concurrent use.
type Job struct {
	id string
	// plan is the template as far as it is known at the start.
	plan   core.Template
	cancel context.CancelCauseFunc
	done   chan struct{}
	// unpins are called when the job ends. Only the job's own goroutine uses the field.
	unpins []func()

	mu      sync.Mutex
	build   core.Build
	failure error
	lines   []string
	// dropped counts the lines that have left the front of lines.
	dropped int
	// changed is closed and replaced at every change.
	changed chan struct{}
}

func newJob(id string, plan core.Template) *Job {
	return &Job{
		id: id, plan: plan, done: make(chan struct{}), changed: make(chan struct{}),
		build: core.Build{
			ID: id, Tenant: plan.Tenant, Name: plan.Name, Status: core.BuildQueued, StartedAt: time.Now().UTC(),
		},
	}
}

func (j *Job) key() key { return key{j.plan.Tenant, j.plan.Name} }

// unpinAtEnd keeps a folder pinned for the rest of the job.
func (j *Job) unpinAtEnd(unpin func()) { j.unpins = append(j.unpins, unpin) }

// update makes a change under the lock, and wakes the job's followers.
func (j *Job) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
	close(j.changed)
	j.changed = make(chan struct{})
}

func (j *Job) markRunning() { j.update(func() { j.build.Status = core.BuildRunning }) }

func (j *Job) log(line string) {
	j.update(func() {
		j.lines = append(j.lines, line)
		if len(j.lines) > maxLogLines {
			j.lines = j.lines[1:]
			j.dropped++
		}
	})
}

func (j *Job) finish(err error) {
	j.update(func() {
		j.build.EndedAt = time.Now().UTC()
		if err == nil {
			j.build.Status = core.BuildDone
			return
		}
		j.build.Status = core.BuildFailed
		j.build.Error = err.Error()
		j.failure = core.Errorf(failureCode(err), "template %s could not be prepared: %v", j.plan.Name, err)
	})
	close(j.done)
}

// failureCode returns the code for those who waited for a job that has failed.
func failureCode(err error) core.Code {
	switch code := core.CodeOf(err); {
	case errors.Is(err, syscall.ENOSPC):
		return core.CodeHostDiskFull
	case code == core.CodeInternal, code == core.CodeGuestFailed:
		return core.CodeBuildFailed
	default:
		return code
	}
}

// State returns the build as it stands.
func (j *Job) State() core.Build {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.build
}

// Follow passes each line of the log so far to use. With wait, it goes on until the job ends.
func (j *Job) Follow(ctx context.Context, wait bool, use func(line string) error) (core.Build, error) {
	for seen := 0; ; {
		j.mu.Lock()
		build, changed := j.build, j.changed
		unseen := slices.Clone(j.lines[max(0, seen-j.dropped):])
		seen = j.dropped + len(j.lines)
		j.mu.Unlock()
		for _, line := range unseen {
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
