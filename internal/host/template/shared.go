package template

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/machine/image"
	"cubby/internal/storage/bucket"
	"cubby/internal/storage/chunkstore"
	"cubby/internal/storage/store"
)

const (
	// uploadPatience is how long a fetch waits for the host that has baked a template to upload it.
	uploadPatience = 15 * time.Minute
	// unusedGrace outlasts another host's lease on a generation, of which the records know nothing.
	unusedGrace = 10 * time.Minute
)

// sharesRecords reports whether other hosts use the same database. Each then records its own bake of a template.
func (c *Catalog) sharesRecords() bool { return c.Store.HostName() != "" }

// bakedElsewhere reports whether another host has the template ready.
func (c *Catalog) bakedElsewhere(ctx context.Context, t core.Template) bool {
	bakes, _ := c.bakesOf(ctx, t) // only a status depends on them
	return slices.ContainsFunc(bakes, func(bake store.Bake) bool { return c.Fleet.Elsewhere(bake.Host) })
}

// ownBake returns a template with the generation that this host of a fleet uses, if it has one. Hosts that differ cannot share one.
func (c *Catalog) ownBake(ctx context.Context, t core.Template) (core.Template, error) {
	bakes, err := c.bakesOf(ctx, t)
	for _, bake := range bakes {
		if !c.Fleet.Elsewhere(bake.Host) {
			t.ImageID, t.GenerationID = bake.ImageID, bake.GenerationID
		}
	}
	return t, err
}

func (c *Catalog) bakesOf(ctx context.Context, t core.Template) ([]store.Bake, error) {
	if !c.sharesRecords() {
		return nil, nil
	}
	bakes, err := c.Store.Bakes(ctx, t.Tenant, t.Name)
	return slices.DeleteFunc(bakes, func(b store.Bake) bool { return b.Base != t.Base || (t.Tenant != "" && b.ImageID != t.ImageID) }), err
}

// HostsWith returns the hosts of a fleet that have a template ready, and if one is named, as that generation.
func (c *Catalog) HostsWith(ctx context.Context, tenant, name, generationID string) (hosts []string) {
	k := keyFor(tenant, name)
	bakes, _ := c.Store.Bakes(ctx, k.tenant, k.name) // they only sway a choice
	for _, bake := range bakes {
		if generationID == "" || bake.GenerationID == generationID {
			hosts = append(hosts, bake.Host)
		}
	}
	return hosts
}

// adopt fetches a generation that is just what baking here would give, and reports whether there is one.
func (c *Catalog) adopt(ctx context.Context, job *Job, t core.Template) (bool, error) {
	bakes, err := c.bakesOf(ctx, t)
	if err != nil || c.Vault == nil {
		return false, err
	}
	for _, bake := range append(bakes, store.Bake{ImageID: t.ImageID, GenerationID: t.GenerationID}) {
		generation, err := c.Store.Generation(ctx, bake.GenerationID)
		if err != nil {
			continue
		}
		job.log("Fetching what has been built before")
		t.ImageID, t.GenerationID = bake.ImageID, bake.GenerationID
		fits, err := c.fetchIfFit(ctx, t, generation)
		if core.CodeOf(err) == core.CodeNotReady || ctx.Err() != nil {
			return false, err
		} else if err != nil {
			job.log("It cannot be used: " + err.Error())
		} else if fits && c.sharesRecords() {
			return true, c.keepBake(ctx, t, nil)
		} else if fits {
			return true, nil
		}
	}
	return false, nil
}

func (c *Catalog) fetchIfFit(ctx context.Context, t core.Template, generation core.Generation) (bool, error) {
	if err := c.fetch(ctx, c.imageDir(t.ImageID)); err != nil {
		return false, err
	}
	root, err := image.Open(c.imageDir(t.ImageID))
	if err != nil {
		return false, err
	}
	info, err := c.Launcher.Driver.Probe(ctx, root.Kernel())
	// A snapshot that another processor has made would be booted cold at every create.
	if err != nil || generation.Inputs != c.inputs(t, info) || generation.Platform.CPU != info.CPU {
		return false, err
	}
	return true, c.fetch(ctx, c.generationDir(generation.ID))
}

// keepBake stores the outcome of preparing a template, as against building it.
func (c *Catalog) keepBake(ctx context.Context, t core.Template, generation *core.Generation) error {
	if !c.sharesRecords() {
		return c.Store.PutTemplate(ctx, t, generation)
	}
	// If it has been built again or deleted, whoever waits for this finds that.
	if err := c.Store.PutBake(ctx, t, generation); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

// fetch gets an image or a generation that this host does not have. It goes on if its caller leaves, since it may take minutes.
func (c *Catalog) fetch(ctx context.Context, dir string) error {
	if _, err := os.Stat(dir); err == nil || c.Vault == nil {
		return nil
	}
	id := filepath.Base(dir)
	done := c.fetches.DoChan(id, func() (any, error) {
		for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
			if _, err := os.Stat(dir); err == nil {
				return nil, nil
			}
			switch err := c.Vault.Fetch(c.ctx, id, dir, c.workDir("fetch-"+id), chunkstore.NoSeed); {
			case errors.Is(err, bucket.ErrUnreachable):
				return nil, core.Errorf(core.CodeNotReady, "this host needs a template from the bucket, which does not answer; try again")
			case errors.Is(err, chunkstore.ErrDamaged):
				return nil, core.Errorf(core.CodeSnapshotDamaged, "this host needs a template, and %v", err)
			case !errors.Is(err, store.ErrNotFound):
				return nil, err
			}
			if coming, err := c.Store.IsComing(c.ctx, id); err != nil || !coming || time.Since(began) > uploadPatience {
				return nil, errors.Join(err, core.Errorf(core.CodeConflict, "this host needs a template that was never uploaded; bring back the host that built it, or build it again"))
			}
		}
	})
	select {
	case outcome := <-done:
		return outcome.Err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Upload puts those of this host's images and generations in the bucket that it lacks.
func (c *Catalog) Upload(ctx context.Context) error {
	ids, err := c.Store.FoldersToUpload(ctx)
	for _, id := range ids {
		for _, dir := range []string{c.imageDir(id), c.generationDir(id)} {
			if _, missing := os.Stat(dir); missing == nil && !errors.Is(err, bucket.ErrUnreachable) {
				err = errors.Join(err, c.uploadFolder(ctx, id, dir))
			}
		}
	}
	return err
}

func (c *Catalog) uploadFolder(ctx context.Context, id, dir string) error {
	c.mu.Lock()
	release := c.pin(id)
	c.mu.Unlock()
	defer release()
	// The other is a template that has been deleted meanwhile.
	if err := c.Vault.Put(ctx, id, dir); !errors.Is(err, store.ErrNotFound) && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// IsDurable reports whether the bucket has a generation, and its image.
func (c *Catalog) IsDurable(ctx context.Context, generationID string) (bool, error) {
	generation, err := c.Store.Generation(ctx, generationID)
	if err != nil {
		return false, err
	}
	hasImage, imageErr := c.Store.HasParcel(ctx, generation.ImageID)
	has, err := c.Store.HasParcel(ctx, generation.ID)
	return has && hasImage, errors.Join(imageErr, err)
}

// mayCollect is called with the lock held, for a generation that no record needs.
func (c *Catalog) mayCollect(id string, stillUnused map[string]time.Time) bool {
	since, seen := c.unused[id]
	if !seen {
		since = time.Now()
	}
	stillUnused[id] = since
	return c.pins[id] == 0 && (!c.sharesRecords() || time.Since(since) > unusedGrace)
}
