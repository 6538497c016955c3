package template

import (
	"context"
	"slices"

	"cubby/internal/core"
	"cubby/internal/machine/image"
	"cubby/internal/network/egress"
)

// Build starts to build one of a tenant's own templates.
// A template of the same name stays in use until the new one is complete.
func (c *Catalog) Build(ctx context.Context, tenant core.Tenant, spec Spec, upload *Upload) (*Job, error) {
	plan, err := c.plan(ctx, tenant.Name, spec)
	if err != nil {
		return nil, err
	}
	job := newJob(upload.id, plan)
	admit := func(building []string) error { return c.checkQuota(ctx, tenant, plan, building) }
	work := func(ctx context.Context, job *Job) error { return c.build(ctx, job, spec) }
	if err := c.jobs.startBuild(job, admit, work); err != nil {
		return nil, err
	}
	upload.ownedByJob = true
	return job, nil
}

// checkQuota refuses a template that is too large for the tenant, or is one too many.
func (c *Catalog) checkQuota(ctx context.Context, tenant core.Tenant, t core.Template, building []string) error {
	quota := tenant.Quota
	overMemory := quota.MaxMemoryMB > 0 && t.Size.MemoryMB > quota.MaxMemoryMB
	overDisk := quota.MaxDiskMB > 0 && t.Size.DiskMB > quota.MaxDiskMB
	if overMemory || overDisk {
		return core.Errorf(core.CodeQuotaExceeded, "one sandbox of this size would be over tenant %s's "+
			"max_memory_mb or max_disk_mb; make the template smaller", tenant.Name)
	}
	names, err := c.ownNames(ctx, tenant.Name, building)
	if err != nil {
		return err
	}
	if limit := quota.MaxTemplates; limit > 0 && len(names) >= limit && !slices.Contains(names, t.Name) {
		return core.Errorf(core.CodeQuotaExceeded,
			"tenant %s has its max_templates of %d; delete one, or ask an admin to raise the quota", tenant.Name, limit)
	}
	return nil
}

// build is the job that makes a template of a spec.
func (c *Catalog) build(ctx context.Context, job *Job, spec Spec) error {
	t := job.plan
	base, err := c.baseImage(ctx, job, keyFor(t.Tenant, spec.base()))
	if err != nil {
		return err
	}
	if err := c.checkEnv(ctx, base, spec.Env); err != nil {
		return err
	}
	release, err := c.builder.acquireSlot(ctx, t.Tenant)
	if err != nil {
		return err
	}
	defer release()
	job.markRunning()
	t.ImageID, err = c.builder.buildImage(ctx, job, spec, base)
	if err != nil {
		return err
	}
	generation, err := c.builder.bake(ctx, job, t)
	if err != nil {
		return err
	}
	t.GenerationID = generation.ID
	return c.Store.Templates.Put(ctx, t, &generation)
}

// checkEnv refuses a variable that holds a credential, if the host's isolation is too weak to protect it.
func (c *Catalog) checkEnv(ctx context.Context, root image.Image, env map[string]string) error {
	info, err := c.Launcher.Driver.Probe(ctx, root.Kernel())
	if err != nil {
		return err
	}
	return c.Egress.MayHold(egress.CredentialInEnv(env), info.Isolation)
}

// baseImage opens a template's image, and pins it for the rest of the job.
// It waits for a bake only of a built-in template, since a tenant's templates could wait for each other.
func (c *Catalog) baseImage(ctx context.Context, job *Job, k key) (image.Image, error) {
	if k.isBuiltIn() {
		lease, err := c.acquire(ctx, k, job.log)
		if err != nil {
			return image.Image{}, err
		}
		job.unpinAtEnd(lease.Release)
		return lease.Image, nil
	}
	var base core.Template
	unpin, err := c.folders.pinFound(func() (_ string, err error) {
		base, err = c.lookUp(ctx, k)
		return base.ImageID, err
	})
	if err != nil {
		return image.Image{}, err
	}
	job.unpinAtEnd(unpin)
	return c.folders.fetchImage(ctx, base.ImageID)
}
