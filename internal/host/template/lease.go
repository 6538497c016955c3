package template

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/machine/image"
	"cubby/internal/machine/instance"
	"cubby/internal/storage/store"
)

// errStale means that a template has to be baked before it can be restored.
var errStale = errors.New("the template is not baked")

// Lease keeps a generation from collection until a sandbox's record does.
type Lease struct {
	Template   core.Template
	Generation core.Generation
	Image      image.Image
	Snapshot   instance.Snapshot
	// Release can be repeated.
	Release func()
}

// Acquire leases a template's current generation, and waits for it to be baked if need be.
func (c *Catalog) Acquire(ctx context.Context, tenant, name string) (Lease, error) {
	return c.acquire(ctx, keyFor(tenant, name), func(string) {})
}

// Baked leases a template's current generation, if it has one, and bakes nothing.
func (c *Catalog) Baked(ctx context.Context, tenant, name string) (lease Lease, ok bool, err error) {
	lease, err = c.lease(ctx, keyFor(tenant, name))
	if errors.Is(err, errStale) || core.CodeOf(err) == core.CodeTemplateNotFound {
		return lease, false, nil
	}
	return lease, err == nil, err
}

func (c *Catalog) acquire(ctx context.Context, k key, progress func(string)) (Lease, error) {
	for {
		lease, job, err := c.leaseOrPrepare(ctx, k)
		if job == nil {
			return lease, err
		}
		build, err := job.Follow(ctx, true, func(line string) error { progress(line); return nil })
		if err != nil {
			return Lease{}, err
		}
		if build.Status == core.BuildFailed {
			return Lease{}, job.failure
		}
	}
}

// leaseOrPrepare returns a lease, or else the job that is to make one possible.
func (c *Catalog) leaseOrPrepare(ctx context.Context, k key) (Lease, *Job, error) {
	lease, err := c.lease(ctx, k)
	if err == nil {
		return lease, nil, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if job := c.active[k]; job != nil {
		return Lease{}, job, nil
	}
	if !errors.Is(err, errStale) {
		return Lease{}, nil, err
	}
	job, err := c.startJob(core.NewID("build"), core.Template{Tenant: k.tenant, Name: k.name}, c.prepare)
	return Lease{}, job, err
}

func (c *Catalog) lease(ctx context.Context, k key) (Lease, error) {
	c.mu.Lock()
	record, err := c.lookUp(ctx, k)
	if err != nil {
		c.mu.Unlock()
		return Lease{}, err
	}
	release := c.pin(record.GenerationID)
	c.mu.Unlock()
	lease, err := c.current(ctx, record)
	if err != nil {
		release()
		return Lease{}, err
	}
	lease.Release = release
	return lease, nil
}

// current returns the template's generation, or errStale if it is not what baking would give now.
func (c *Catalog) current(ctx context.Context, t core.Template) (Lease, error) {
	generation, err := c.Store.Generation(ctx, t.GenerationID)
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
	if generation.Inputs != c.inputs(t, info) {
		return Lease{}, errStale
	}
	lease.Template = t
	return lease, nil
}

// Held returns a generation that a record keeps, current or not. It has no Template, and needs no Release.
func (c *Catalog) Held(ctx context.Context, generationID string) (Lease, error) {
	generation, err := c.Store.Generation(ctx, generationID)
	if err != nil {
		return Lease{}, err
	}
	for _, dir := range []string{c.imageDir(generation.ImageID), c.generationDir(generation.ID)} {
		if err := c.fetch(ctx, dir); err != nil {
			return Lease{}, err
		}
	}
	return c.open(generation)
}

func (c *Catalog) open(generation core.Generation) (Lease, error) {
	dir := c.generationDir(generation.ID)
	root, imageErr := image.Open(c.imageDir(generation.ImageID))
	_, err := os.Stat(dir)
	return Lease{
		Generation: generation, Image: root,
		Snapshot: instance.Snapshot{Source: machine.Source{Root: root.Root(), Baked: dir}, Token: generation.AgentToken},
	}, errors.Join(err, imageErr)
}

// Prepare starts or joins the bake of a template. If it is ready, the job is done at once.
func (c *Catalog) Prepare(ctx context.Context, tenant, name string) (*Job, error) {
	k := keyFor(tenant, name)
	lease, job, err := c.leaseOrPrepare(ctx, k)
	if job != nil || err != nil {
		return job, err
	}
	lease.Release()
	c.mu.Lock()
	defer c.mu.Unlock()
	// Filed under the caller, so that it pushes out no other tenant's jobs.
	job = c.newJob(core.NewID("build"), core.Template{Tenant: tenant, Name: name})
	job.finish(nil)
	return job, nil
}

// pin is called with the lock held; its release is not.
func (c *Catalog) pin(id string) (release func()) {
	c.pins[id]++
	return sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.pins[id]--; c.pins[id] == 0 {
			delete(c.pins, id)
		}
	})
}

// Collect removes the generations and images that nothing refers to.
func (c *Catalog) Collect(ctx context.Context) error {
	garbage, err := c.findGarbage(context.WithoutCancel(ctx))
	// No id is ever used again, so the slow part needs no lock.
	for _, dir := range garbage {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}

// findGarbage holds the lock for no call to the database or the disk, so that a slow one delays no create.
func (c *Catalog) findGarbage(ctx context.Context) ([]string, error) {
	unused, err := c.Store.UnusedGenerations(ctx)
	for _, id := range c.collectable(unused) {
		if failure := c.Store.DeleteGeneration(ctx, id); !errors.Is(failure, store.ErrConflict) {
			err = errors.Join(err, failure)
		}
	}
	// A folder is pinned before it is made, and recorded before it is released. So the
	// folders are listed first, then the pins and then the records: one in use is then in either.
	var folders []string
	for _, parent := range []string{c.generationDir(""), c.imageDir("")} {
		entries, readErr := os.ReadDir(parent)
		err = errors.Join(err, readErr)
		for _, entry := range entries {
			folders = append(folders, filepath.Join(parent, entry.Name()))
		}
	}
	folders = c.unpinned(folders)
	named, namedErr := c.Store.FolderIDs(ctx)
	if namedErr != nil {
		return nil, namedErr
	}
	folders = slices.DeleteFunc(folders, func(folder string) bool { return slices.Contains(named, filepath.Base(folder)) })
	// A build may have pinned an image just before its template was deleted.
	return c.unpinned(folders), err
}

func (c *Catalog) unpinned(folders []string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(folders, func(folder string) bool { return c.pins[filepath.Base(folder)] > 0 })
}

// collectable returns the ids of those unused generations that nothing has leased. No template names one, so no new lease can.
func (c *Catalog) collectable(unused []core.Generation) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var ids []string
	stillUnused := map[string]time.Time{}
	for _, generation := range unused {
		if c.mayCollect(generation.ID, stillUnused) {
			ids = append(ids, generation.ID)
		}
	}
	c.unused = stillUnused
	return ids
}
