package template

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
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

// inputs returns a digest of all that a bake depends on. It is stored, so its format may not change.
func (b *builder) inputs(t core.Template, info machine.Info) string {
	return digest(fmt.Appendf(nil, "%d %q %v %q %q %q %q %q %q", bakeRevision,
		t.ImageID, t.Size, t.Env, BrowserCommand(t.Browser), warmUpScript,
		info.Fingerprint, b.agentDigest, b.bakedRoots()))
}

// bakedRoots returns the certificates that a baked guest trusts beside the public roots.
func (b *builder) bakedRoots() []string {
	return append([]string{b.config.Authority}, b.config.Roots...)
}

// bake boots a template's image with no egress, warms it up, and saves the snapshot as a new generation.
func (b *builder) bake(ctx context.Context, job *Job, t core.Template) (core.Generation, error) {
	root, err := image.Open(b.folders.imageDir(t.ImageID))
	if err != nil {
		return core.Generation{}, err
	}
	info, err := b.config.Launcher.Driver.Probe(ctx, root.Kernel())
	if err != nil {
		return core.Generation{}, err
	}
	generation := core.Generation{
		ID: b.newFolderID(job, "generation"), ImageID: t.ImageID, Inputs: b.inputs(t, info),
		Size: t.Size, Driver: info.Driver, Isolation: info.Isolation, Platform: info.Platform,
	}
	job.log(fmt.Sprintf("Booting %s (%d vCPU, %d MiB, isolation %s)", t.Name, t.Size.CPU, t.Size.MemoryMB, info.Isolation))
	err = b.withBuildVM(ctx, job, root, t.Size, gateway.Policy{}, func(ctx context.Context, vm buildVM) error {
		config, err := vm.configure(ctx, root, t, b.bakedRoots(), vm.trustEverywhere)
		if err != nil {
			return err
		}
		generation.Config = core.GuestConfig(config)
		if err := vm.warmUp(ctx, t); err != nil {
			return err
		}
		job.log("Saving the snapshot")
		snapshot, err := vm.Bake(ctx, b.folders.generationDir(generation.ID))
		if err != nil {
			return err
		}
		generation.AgentToken = snapshot.Token
		return nil
	})
	return generation, err
}

// configure gives a booted guest its root certificates, its variables and its browser.
func (vm buildVM) configure(ctx context.Context, root image.Image, t core.Template, roots []string,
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
		// The warm-up fills this cache, which spares each script compiling Playwright's driver.
		config.Env["NODE_COMPILE_CACHE"] = "/var/cache/node"
	}
	maps.Copy(config.Env, root.Env)
	maps.Copy(config.Env, t.Env)
	if t.Browser != core.NoBrowser {
		vm.job.log("Starting Chromium")
		argv, err := vm.browserArguments(ctx, t.Browser)
		if err != nil {
			return config, err
		}
		config.Browser = argv
	}
	return config, vm.Agent.Configure(ctx, config)
}
