package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/interrupt"
	"cubby/internal/cli/specfile"
	"cubby/internal/cli/stdio"
	"cubby/internal/machine/image/oci"
)

const templateBuildHelp = `Build a template from a spec file or an image, and show the build's log.

SPEC_FILE is YAML or JSON, with the keys name, base, image, image_tarball, browser, cpu,
memory_mb, disk_mb, env, files, packages, run and network. A flag overrides its key.
Without a spec file, --name is required.`

func newTemplateBuildCommand(app *app) *cobra.Command {
	var given, file specfile.File
	cmd := app.command("build [SPEC_FILE]", "Build a template from a spec file or an image", takes(0, 1),
		func(ctx context.Context, c *client.Client, _ []string) error {
			build, err := submitBuild(ctx, app.Streams, c, &file)
			if err != nil {
				return err
			}
			app.Note("building the template %s as %s", build.Name, build.ID)
			if err := newLauncher(app.Streams, c).FollowBuild(ctx, build); err != nil {
				return err
			}
			app.Note("the template %s is ready", build.Name)
			return nil
		})
	cmd.Long = templateBuildHelp
	cmd.Example = "  cubby template build scraper.yaml\n  cubby template build --name tools --image python:3.13-slim"
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			loaded, err := specfile.Load(args[0])
			if err != nil {
				return err
			}
			file = *loaded
		}
		return applyBuildFlags(cmd, &file, &given)
	}
	flags := cmd.Flags()
	flags.StringVar(&given.Spec.Name, "name", "", "the template's `NAME`")
	flags.StringVar(&given.Spec.Base, "base", "", "start from this `TEMPLATE`")
	flags.StringVar(&given.Spec.Image, "image", "",
		"start from the OCI image `REF`, pulled with your Docker or Podman login")
	flags.StringVar(&given.ImageTarball, "image-tarball", "", "start from the image archive in `FILE`")
	flags.StringVar(&given.Spec.Browser, "browser", "", "the resident browser's `KIND`: headless-shell, full or none")
	flags.IntVar(&given.Spec.CPU, "cpu", 0, "give each sandbox `N` CPUs")
	flags.IntVar(&given.Spec.MemoryMB, "memory-mb", 0, "give each sandbox `N` MiB of memory")
	flags.IntVar(&given.Spec.DiskMB, "disk-mb", 0, "give each sandbox `N` MiB of disk")
	flags.BoolVarP(&app.Quiet, "quiet", "q", false, "print no progress")
	return cmd
}

// applyBuildFlags lets the flags in given override the spec in file.
func applyBuildFlags(cmd *cobra.Command, file, given *specfile.File) error {
	origins := countGiven(given.Spec.Base, given.Spec.Image, given.ImageTarball)
	if origins > 1 {
		return errors.New("a template starts from one thing; give only one of --base, --image and --image-tarball")
	}
	if origins == 1 {
		file.Spec.Base = given.Spec.Base
		file.Spec.Image = given.Spec.Image
		file.ImageTarball = given.ImageTarball
	}
	override(cmd, "name", &file.Spec.Name, given.Spec.Name)
	override(cmd, "browser", &file.Spec.Browser, given.Spec.Browser)
	override(cmd, "cpu", &file.Spec.CPU, given.Spec.CPU)
	override(cmd, "memory-mb", &file.Spec.MemoryMB, given.Spec.MemoryMB)
	override(cmd, "disk-mb", &file.Spec.DiskMB, given.Spec.DiskMB)
	if file.Spec.Name == "" {
		return errors.New("the template needs a name; give a spec file, or --name")
	}
	if file.ImageTarball != "" {
		if _, err := os.Stat(file.ImageTarball); err != nil {
			return fmt.Errorf("--image-tarball: %w", err)
		}
	}
	return nil
}

func submitBuild(
	ctx context.Context, streams *stdio.Streams, c *client.Client, file *specfile.File,
) (client.Build, error) {
	req := client.BuildRequest{Spec: file.Spec}
	if req.Spec.Image != "" {
		req.Spec.RegistryAuth = registryAuth(ctx, streams, req.Spec.Image)
	}
	if file.ImageTarball != "" {
		image, err := os.Open(file.ImageTarball)
		if err != nil {
			return client.Build{}, fmt.Errorf("open the image archive: %w", err)
		}
		defer func() { _ = image.Close() }() // only read
		req.Image = image
	}
	if file.HasFiles() {
		archive, packer := io.Pipe()
		defer func() { _ = archive.Close() }() // stops the packing, and never fails
		go func() { packer.CloseWithError(file.WriteFiles(packer)) }()
		req.Files = archive
	}
	return c.BuildTemplate(ctx, req)
}

// registryAuth returns the user's login for an image's registry. It only warns of a failure: the image may be public.
func registryAuth(ctx context.Context, streams *stdio.Streams, image string) *client.RegistryAuth {
	auth, err := interrupt.Call(ctx, func() (*oci.Auth, error) { return oci.LocalAuth(image) })
	if err != nil && ctx.Err() == nil {
		streams.Warn("going on without a registry login: %v", err)
	}
	if auth == nil {
		return nil
	}
	return &client.RegistryAuth{Username: auth.Username, Password: auth.Password, IdentityToken: auth.IdentityToken}
}
