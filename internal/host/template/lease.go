package template

import (
	"context"
	"errors"
	"os"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/machine/image"
	"cubby/internal/machine/instance"
	"cubby/internal/storage/store"
)

// errStale means that a template has to be baked before it can be restored.
var errStale = errors.New("the template is not baked")

// Lease is a generation that is ready to restore. It pins the generation until a sandbox's record refers to that.
type Lease struct {
	Template   core.Template
	Generation core.Generation
	Image      image.Image
	Snapshot   instance.Snapshot
	// Release ends the pin. Calling it more than once is harmless.
	Release func()
}

// Acquire leases a template's current generation. If the template has none, it waits for a bake.
func (c *Catalog) Acquire(ctx context.Context, tenant, name string) (Lease, error) {
	return c.acquire(ctx, keyFor(tenant, name), func(string) {})
}

// Baked leases a template's current generation, if it has one. It starts no bake.
func (c *Catalog) Baked(ctx context.Context, tenant, name string) (lease Lease, ok bool, err error) {
	lease, err = c.lease(ctx, keyFor(tenant, name))
	if errors.Is(err, errStale) || core.CodeOf(err) == core.CodeTemplateNotFound {
		return Lease{}, false, nil
	}
	return lease, err == nil, err
}

// Prepare starts or joins the bake of a template. If the template is ready, it returns a job that is done.
func (c *Catalog) Prepare(ctx context.Context, tenant, name string) (*Job, error) {
	lease, job, err := c.leaseOrPrepare(ctx, keyFor(tenant, name))
	if job != nil || err != nil {
		return job, err
	}
	lease.Release()
	// The job is the caller's even for a built-in template, so that it pushes out no job that other tenants see.
	return c.jobs.addFinished(tenant, name), nil
}

// OpenGeneration opens a generation that a record refers to, whether it is current or not.
// The record protects the generation, so the lease has no Release. Nor has it a Template.
func (c *Catalog) OpenGeneration(ctx context.Context, generationID string) (Lease, error) {
	generation, err := c.Store.Templates.Generation(ctx, generationID)
	if err != nil {
		return Lease{}, err
	}
	for _, dir := range []string{c.folders.imageDir(generation.ImageID), c.folders.generationDir(generation.ID)} {
		if err := c.folders.fetch(ctx, dir); err != nil {
			return Lease{}, err
		}
	}
	return c.open(generation)
}

// acquire is Acquire, and passes the log of any bake that it waits for to progress.
func (c *Catalog) acquire(ctx context.Context, k key, progress func(line string)) (Lease, error) {
	for {
		lease, job, err := c.leaseOrPrepare(ctx, k)
		if job == nil {
			return lease, err
		}
		build, err := job.Follow(ctx, true, func(line string) error {
			progress(line)
			return nil
		})
		if err != nil {
			return Lease{}, err
		}
		if build.Status == core.BuildFailed {
			return Lease{}, job.failure
		}
	}
}

// leaseOrPrepare returns a lease, or else the job to wait for before trying again.
func (c *Catalog) leaseOrPrepare(ctx context.Context, k key) (Lease, *Job, error) {
	lease, err := c.lease(ctx, k)
	if err == nil {
		return lease, nil, nil
	}
	if errors.Is(err, errStale) {
		job, err := c.jobs.joinOrStart(k, c.prepare)
		return Lease{}, job, err
	}
	// A template has no record until its first build ends.
	if job := c.jobs.activeFor(k); job != nil {
		return Lease{}, job, nil
	}
	return Lease{}, nil, err
}

// lease pins and opens a template's current generation, or returns errStale.
func (c *Catalog) lease(ctx context.Context, k key) (Lease, error) {
	var record core.Template
	unpin, err := c.folders.pinFound(func() (_ string, err error) {
		record, err = c.lookUp(ctx, k)
		return record.GenerationID, err
	})
	if err != nil {
		return Lease{}, err
	}
	lease, err := c.current(ctx, record)
	if err != nil {
		unpin()
		return Lease{}, err
	}
	lease.Release = unpin
	return lease, nil
}

// current opens a template's generation, without pinning it.
// It returns errStale if the generation is missing, or is not what a bake would give now.
func (c *Catalog) current(ctx context.Context, t core.Template) (Lease, error) {
	generation, err := c.Store.Templates.Generation(ctx, t.GenerationID)
	if errors.Is(err, store.ErrNotFound) {
		return Lease{}, errStale
	}
	if err != nil {
		return Lease{}, err
	}
	lease, err := c.open(generation)
	if err != nil {
		return Lease{}, errStale
	}
	info, err := c.Launcher.Driver.Probe(ctx, lease.Image.Kernel())
	if err != nil {
		return Lease{}, err
	}
	if generation.Inputs != c.builder.inputs(t, info) {
		return Lease{}, errStale
	}
	lease.Template = t
	return lease, nil
}

func (c *Catalog) open(generation core.Generation) (Lease, error) {
	root, err := image.Open(c.folders.imageDir(generation.ImageID))
	if err != nil {
		return Lease{}, err
	}
	dir := c.folders.generationDir(generation.ID)
	if _, err := os.Stat(dir); err != nil {
		return Lease{}, err
	}
	snapshot := instance.Snapshot{Source: machine.Source{Root: root.Root(), Baked: dir}, Token: generation.AgentToken}
	return Lease{Generation: generation, Image: root, Snapshot: snapshot}, nil
}
