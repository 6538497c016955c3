package template

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/machine/image"
	"cubby/internal/network/gateway"
)

// bakeRevision is raised when the steps of a bake change in a way that its other inputs do not show.
const bakeRevision = 3

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// inputs digests all that a bake depends on.
func (c *Catalog) inputs(t core.Template, info machine.Info) string {
	return digest(fmt.Appendf(nil, "%d %q %v %q %q %q %q %q %q", bakeRevision,
		t.ImageID, t.Size, t.Env, BrowserCommand(t.Browser), warmUpScript, info.Fingerprint, c.agentDigest, c.bakedRoots()))
}

func (c *Catalog) bakedRoots() []string { return append([]string{c.Authority}, c.Roots...) }

// prepare is the job that bakes a template whose generation is missing or stale.
func (c *Catalog) prepare(ctx context.Context, job *Job) error {
	job.begin()
	// One host bakes it, and the others then fetch that.
	release, err := c.Fleet.Lock(ctx, fmt.Sprintf("template %s %s", job.plan.Tenant, job.plan.Name))
	if err != nil {
		return err
	}
	defer release()
	t, err := c.lookUp(ctx, key{job.plan.Tenant, job.plan.Name})
	if err != nil {
		return err
	}
	// Another job may have ended between our caller's look and the start of this one.
	if _, err := c.current(ctx, t); !errors.Is(err, errStale) {
		return err
	}
	if adopted, err := c.adopt(ctx, job, t); adopted || err != nil {
		return err
	}
	if _, err := image.Open(c.imageDir(t.ImageID)); err != nil {
		if t.Tenant != "" {
			return fmt.Errorf("its image is lost (%w); build the template again", err)
		}
		if t.ImageID, err = c.importImage(ctx, job, t.Name); err != nil {
			return err
		}
	}
	return c.bake(ctx, job, t, c.keepBake)
}

// bake boots t with no egress, warms it, and makes the snapshot its generation.
func (c *Catalog) bake(ctx context.Context, job *Job, t core.Template, keep func(context.Context, core.Template, *core.Generation) error) error {
	root, err := image.Open(c.imageDir(t.ImageID))
	if err != nil {
		return err
	}
	info, err := c.Launcher.Driver.Probe(ctx, root.Kernel())
	if err != nil {
		return err
	}
	generation := core.Generation{
		ID: job.newFolderID("generation"), ImageID: t.ImageID, Inputs: c.inputs(t, info),
		Size: t.Size, Driver: info.Driver, Isolation: info.Isolation, Platform: info.Platform,
	}
	job.log(fmt.Sprintf("Booting %s (%d vCPU, %d MiB, isolation %s)", t.Name, t.Size.CPU, t.Size.MemoryMB, info.Isolation))
	err = c.inWorkshop(ctx, job, root, t.Size, gateway.Policy{}, func(ctx context.Context, w workshop) error {
		config, err := w.configure(ctx, root, t, c.bakedRoots(), w.trustEverywhere)
		if err != nil {
			return err
		}
		generation.Config = core.GuestConfig(config)
		if err := w.warmUp(ctx, t); err != nil {
			return err
		}
		job.log("Saving the snapshot")
		snapshot, err := w.Bake(ctx, c.generationDir(generation.ID))
		generation.AgentToken = snapshot.Token
		return err
	})
	if err != nil {
		return err
	}
	t.GenerationID = generation.ID
	return keep(ctx, t, &generation)
}

// configure gives a booted guest its roots, its variables and its browser.
func (w workshop) configure(ctx context.Context, root image.Image, t core.Template, roots []string,
	trust func(context.Context, []string) error,
) (wire.Config, error) {
	config := wire.Config{Env: map[string]string{}}
	if len(roots) > 0 {
		if err := trust(ctx, roots); err != nil {
			return config, fmt.Errorf("install the roots for it to trust: %w", err)
		}
		maps.Copy(config.Env, trustEnv)
	}
	if t.Browser != core.NoBrowser {
		// The warm-up fills it, which spares each script compiling Playwright's driver.
		config.Env["NODE_COMPILE_CACHE"] = "/var/cache/node"
	}
	maps.Copy(config.Env, root.Env)
	maps.Copy(config.Env, t.Env)
	if t.Browser != core.NoBrowser {
		w.job.log("Starting Chromium")
		var err error
		if config.Browser, err = w.browserArguments(ctx, t.Browser); err != nil {
			return config, err
		}
	}
	return config, w.Agent.Configure(ctx, config)
}
