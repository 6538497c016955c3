package template

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"cubby/internal/core"
)

const (
	jobTimeout = 2 * time.Hour
	// maxRecentJobs is how many ended jobs are remembered for each tenant. Jobs and their logs are only in memory.
	maxRecentJobs = 32
	// maxTenantBuilds counts a tenant's builds that are uploading, queued or running.
	maxTenantBuilds = 4
)

// jobFunc does a job's work.
type jobFunc func(context.Context, *Job) error

// jobTable runs jobs, one at a time for each template, and remembers the recent ones.
type jobTable struct {
	// lifetime ends when the catalog is closed.
	lifetime context.Context
	folders  *folderStore
	logger   *slog.Logger

	mu     sync.Mutex
	active map[key]*Job
	// recent has the active jobs and those that have ended lately, oldest first.
	recent []*Job
	// uploads counts, by tenant, the builds whose files are arriving.
	uploads map[string]int
}

func newJobTable(lifetime context.Context, folders *folderStore, logger *slog.Logger) *jobTable {
	return &jobTable{
		lifetime: lifetime, folders: folders, logger: logger, active: map[key]*Job{}, uploads: map[string]int{},
	}
}

// startBuild starts a tenant's build, unless the template has a job already or admit returns an error.
// Admit is given the names of the tenant's templates that have jobs. No job starts or ends while it runs.
func (t *jobTable) startBuild(job *Job, admit func(building []string) error, work jobFunc) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if other := t.active[job.key()]; other != nil {
		return core.Errorf(core.CodeConflict,
			"template %s is being built by %s; wait for that, or delete the template", job.plan.Name, other.id)
	}
	if err := admit(t.activeNamesLocked(job.plan.Tenant)); err != nil {
		return err
	}
	return t.startLocked(job, work)
}

// joinOrStart returns a template's active job, and starts one if there is none.
func (t *jobTable) joinOrStart(k key, work jobFunc) (*Job, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if job := t.active[k]; job != nil {
		return job, nil
	}
	job := newJob(core.NewID("build"), core.Template{Tenant: k.tenant, Name: k.name})
	if err := t.startLocked(job, work); err != nil {
		return nil, err
	}
	return job, nil
}

// addFinished records a job that had nothing to do.
func (t *jobTable) addFinished(tenant, name string) *Job {
	job := newJob(core.NewID("build"), core.Template{Tenant: tenant, Name: name})
	job.finish(nil)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rememberLocked(job)
	return job
}

func (t *jobTable) startLocked(job *Job, work jobFunc) error {
	if err := context.Cause(t.lifetime); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(t.lifetime)
	job.cancel = cancel
	t.active[job.key()] = job
	t.rememberLocked(job)
	go func() {
		defer cancel(nil)
		err := t.run(ctx, job, work)
		t.cleanUp(ctx, job)
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.active, job.key())
		job.finish(err)
	}()
	return nil
}

// run gives work a folder and a deadline. If the job is cancelled, the error is the cause of that.
func (t *jobTable) run(ctx context.Context, job *Job, work jobFunc) error {
	ctx, cancel := context.WithTimeoutCause(ctx, jobTimeout, fmt.Errorf("it did not finish within %v", jobTimeout))
	defer cancel()
	if err := os.MkdirAll(t.folders.workDir(job.id), 0o700); err != nil {
		return err
	}
	err := work(ctx, job)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (t *jobTable) cleanUp(ctx context.Context, job *Job) {
	for _, unpin := range job.unpins {
		unpin()
	}
	removeErr := t.folders.removeWork(job.id)
	collectErr := t.folders.collect(ctx)
	if err := errors.Join(removeErr, collectErr); err != nil {
		t.logger.Error("could not clean up after a build", "build", job.id, "error", err)
	}
}

// rememberLocked adds a job, and forgets the oldest ended jobs of its tenant.
func (t *jobTable) rememberLocked(job *Job) {
	ended := 0
	for i, old := range slices.Backward(t.recent) {
		if old.plan.Tenant != job.plan.Tenant || old.State().EndedAt.IsZero() {
			continue
		}
		ended++
		if ended >= maxRecentJobs {
			t.recent = slices.Delete(t.recent, i, i+1)
		}
	}
	t.recent = append(t.recent, job)
}

// cancelThen cancels a template's job, waits for it to end, and calls then. No job starts while then runs.
func (t *jobTable) cancelThen(k key, cause error, then func(hadJob bool) error) error {
	hadJob := false
	t.mu.Lock()
	defer t.mu.Unlock()
	for job := t.active[k]; job != nil; job = t.active[k] {
		hadJob = true
		t.mu.Unlock()
		job.cancel(cause)
		<-job.done
		t.mu.Lock()
	}
	return then(hadJob)
}

// wait returns when all jobs have ended. The lifetime must have ended first.
func (t *jobTable) wait() {
	t.mu.Lock()
	active := slices.Collect(maps.Values(t.active))
	t.mu.Unlock()
	for _, job := range active {
		<-job.done
	}
}

// beginUpload counts an upload as one of a tenant's builds, if the tenant has room for one.
func (t *jobTable) beginUpload(tenant string) (end func(), err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if builds := t.uploads[tenant] + len(t.activeNamesLocked(tenant)); builds >= maxTenantBuilds {
		return nil, core.Errorf(core.CodeQuotaExceeded,
			"%d of your templates are being built, which is the limit; wait for one", builds)
	}
	t.uploads[tenant]++
	return sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.uploads[tenant]--
	}), nil
}

// activeFor returns a template's active job, or nil.
func (t *jobTable) activeFor(k key) *Job {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.active[k]
}

// activeNames returns the names of a tenant's templates that have an active job.
func (t *jobTable) activeNames(tenant string) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.activeNamesLocked(tenant)
}

func (t *jobTable) activeNamesLocked(tenant string) (names []string) {
	for k := range t.active {
		if k.tenant == tenant {
			names = append(names, k.name)
		}
	}
	return names
}

func (t *jobTable) visibleTo(tenant string) []*Job {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.recent), func(job *Job) bool {
		return job.plan.Tenant != tenant && !job.key().isBuiltIn()
	})
}

func (t *jobTable) busy() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.active) > 0
}
