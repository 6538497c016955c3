package template

// This file gets a generation for a template that exists: by fetching one from the bucket, or else by baking.
// Hosts that differ cannot share a generation, so each host of a fleet records its own as a store.Bake.

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cubby/internal/core"
	"cubby/internal/machine/image"
	"cubby/internal/storage/store"
)

// prepare is the job for a template whose generation is missing or stale.
func (c *Catalog) prepare(ctx context.Context, job *Job) error {
	job.markRunning()
	// One host bakes the template, and the others then fetch the result.
	unlock, err := c.Fleet.Lock(ctx, fmt.Sprintf("template %s %s", job.plan.Tenant, job.plan.Name))
	if err != nil {
		return err
	}
	defer unlock()
	t, err := c.lookUp(ctx, job.key())
	if err != nil {
		return err
	}
	// Another job may have baked the template just before this one started.
	if _, err := c.current(ctx, t); !errors.Is(err, errStale) {
		return err
	}
	reused, err := c.reuseBake(ctx, job, t)
	if reused || err != nil {
		return err
	}
	if _, err := image.Open(c.folders.imageDir(t.ImageID)); err != nil {
		if !job.key().isBuiltIn() {
			return fmt.Errorf("its image is lost (%w); build the template again", err)
		}
		t.ImageID, err = c.builder.importImage(ctx, job, t.Name)
		if err != nil {
			return err
		}
	}
	generation, err := c.builder.bake(ctx, job, t)
	if err != nil {
		return err
	}
	t.GenerationID = generation.ID
	return c.saveBake(ctx, t, &generation)
}

// reuseBake looks in the bucket for a generation that is just what a bake here would give.
// It fetches and records the first that it finds, and reports whether it found one.
func (c *Catalog) reuseBake(ctx context.Context, job *Job, t core.Template) (bool, error) {
	if c.Bucket == nil {
		return false, nil
	}
	bakes, err := c.bakesOf(ctx, t)
	if err != nil {
		return false, err
	}
	for _, bake := range append(bakes, store.Bake{ImageID: t.ImageID, GenerationID: t.GenerationID}) {
		generation, err := c.Store.Templates.Generation(ctx, bake.GenerationID)
		if err != nil {
			continue
		}
		job.log("Fetching what has been built before")
		t.ImageID, t.GenerationID = bake.ImageID, bake.GenerationID
		fetched, err := c.fetchIfCompatible(ctx, t, generation)
		switch {
		case core.CodeOf(err) == core.CodeNotReady || ctx.Err() != nil:
			return false, err
		case err != nil:
			job.log("It cannot be used: " + err.Error())
		case fetched && c.sharesRecords():
			return true, c.saveBake(ctx, t, nil)
		case fetched:
			return true, nil
		}
	}
	return false, nil
}

// fetchIfCompatible fetches a template's image, and then the generation if that is what a bake here would give.
func (c *Catalog) fetchIfCompatible(ctx context.Context, t core.Template, generation core.Generation) (bool, error) {
	root, err := c.folders.fetchImage(ctx, t.ImageID)
	if err != nil {
		return false, err
	}
	info, err := c.Launcher.Driver.Probe(ctx, root.Kernel())
	if err != nil {
		return false, err
	}
	// A snapshot from another kind of processor would be booted cold at every create.
	if generation.Inputs != c.builder.inputs(t, info) || generation.Platform.CPU != info.CPU {
		return false, nil
	}
	if err := c.folders.fetch(ctx, c.folders.generationDir(generation.ID)); err != nil {
		return false, err
	}
	return true, nil
}

// saveBake records that this host uses t's generation. A new generation is passed too, to be added.
func (c *Catalog) saveBake(ctx context.Context, t core.Template, generation *core.Generation) error {
	if !c.sharesRecords() {
		return c.Store.Templates.Put(ctx, t, generation)
	}
	err := c.Store.Templates.PutBake(ctx, t, generation)
	if errors.Is(err, store.ErrConflict) {
		// The template has been rebuilt or deleted. Those who wait for this job look it up again.
		return nil
	}
	return err
}

// bakesOf returns the hosts' bakes of a template, without those of an earlier build or recipe.
func (c *Catalog) bakesOf(ctx context.Context, t core.Template) ([]store.Bake, error) {
	if !c.sharesRecords() {
		return nil, nil
	}
	bakes, err := c.Store.Templates.Bakes(ctx, t.Tenant, t.Name)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(bakes, func(bake store.Bake) bool {
		// Hosts may each have built an image of their own from a built-in template's recipe.
		return bake.Base != t.Base || (t.Tenant != "" && bake.ImageID != t.ImageID)
	}), nil
}

// withOwnBake returns a template with the image and the generation of this host's bake, if there is one.
func (c *Catalog) withOwnBake(ctx context.Context, t core.Template) (core.Template, error) {
	bakes, err := c.bakesOf(ctx, t)
	if err != nil {
		return core.Template{}, err
	}
	for _, bake := range bakes {
		if !c.Fleet.Elsewhere(bake.Host) {
			t.ImageID, t.GenerationID = bake.ImageID, bake.GenerationID
		}
	}
	return t, nil
}

// isBakedElsewhere reports whether another host has a template ready.
func (c *Catalog) isBakedElsewhere(ctx context.Context, t core.Template) bool {
	bakes, _ := c.bakesOf(ctx, t) // only a listed status depends on them
	return slices.ContainsFunc(bakes, func(bake store.Bake) bool { return c.Fleet.Elsewhere(bake.Host) })
}

// HostsWith returns the hosts of a fleet that have a template ready. With a generationID, they must have that one.
func (c *Catalog) HostsWith(ctx context.Context, tenant, name, generationID string) (hosts []string) {
	k := keyFor(tenant, name)
	bakes, _ := c.Store.Templates.Bakes(ctx, k.tenant, k.name) // they are only a hint for placement
	for _, bake := range bakes {
		if generationID == "" || bake.GenerationID == generationID {
			hosts = append(hosts, bake.Host)
		}
	}
	return hosts
}
