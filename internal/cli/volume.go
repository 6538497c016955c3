package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/readable"
)

var volumeColumns = []column[client.Volume]{
	{"name", func(v client.Volume) any { return v.Name }},
	{"size", func(v client.Volume) any { return fmt.Sprintf("%d MiB", v.SizeMB) }},
	{"stored", func(v client.Volume) any { return readable.Bytes(v.SizeBytes) }},
	{"attached to", func(v client.Volume) any { return strings.Join(v.AttachedTo, ", ") }},
	{"deleted with", func(v client.Volume) any { return v.DeletedWith }},
	{"reason", func(v client.Volume) any { return v.Reason }},
}

var volumeDetails = slices.Concat(volumeColumns, []column[client.Volume]{
	{"created", func(v client.Volume) any { return v.CreatedAt }},
	{"last use", func(v client.Volume) any { return v.LastUsedAt }},
})

func volumeName(v client.Volume) string { return v.Name }

func newVolumeCommand(app *app) *cobra.Command {
	return group("volume", "Manage volumes: disks that outlive sandboxes",
		newVolumeCreateCommand(app),
		listCommand(app, "list", "List volumes", takes(0, 0), volumeColumns,
			func(ctx context.Context, c *client.Client, _ []string) ([]client.Volume, error) {
				return c.ListVolumes(ctx)
			}),
		detailsCommand(app, "get NAME", "Describe a volume", volumeDetails,
			func(ctx context.Context, c *client.Client, args []string) (client.Volume, error) {
				return c.GetVolume(ctx, args[0])
			}),
		newVolumeGrowCommand(app),
		newVolumeKeepCommand(app),
		newVolumeCloneCommand(app),
		app.command("reset NAME", "Empty a volume that is not attached", takes(1, 1),
			func(ctx context.Context, c *client.Client, args []string) error {
				_, err := c.ResetVolume(ctx, args[0])
				return err
			}),
		newVolumeExportCommand(app),
		app.commandForEach("delete NAME...", "Delete volumes that are not attached", (*client.Client).DeleteVolume),
	)
}

func newVolumeCreateCommand(app *app) *cobra.Command {
	var req client.VolumeRequest
	cmd := createCommand(app, "create NAME", "Create an empty volume, and print its name", takes(1, 1), volumeName,
		func(ctx context.Context, c *client.Client, args []string) (client.Volume, error) {
			req.Name = args[0]
			return c.CreateVolume(ctx, req)
		})
	cmd.Flags().Var((*positive)(&req.SizeMB), "size-mb", "the volume's size, `N` MiB (default: 1024)")
	addReasonFlag(cmd, &req.Reason)
	return cmd
}

func newVolumeGrowCommand(app *app) *cobra.Command {
	var change client.VolumeChange
	cmd := detailsCommand(app, "grow NAME --size-mb N", "Enlarge a volume, even while it is attached", volumeDetails,
		func(ctx context.Context, c *client.Client, args []string) (client.Volume, error) {
			return c.ChangeVolume(ctx, args[0], change)
		})
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if change.SizeMB == 0 {
			return errors.New("give the new size with --size-mb")
		}
		return nil
	}
	cmd.Flags().Var((*positive)(&change.SizeMB), "size-mb", "the volume's new total size, `N` MiB")
	return cmd
}

func newVolumeKeepCommand(app *app) *cobra.Command {
	var (
		cmd    *cobra.Command
		reason string
	)
	cmd = detailsCommand(app, "keep NAME", "Let a fork's volume outlive the fork, or change its reason", volumeDetails,
		func(ctx context.Context, c *client.Client, args []string) (client.Volume, error) {
			change := client.VolumeChange{Keep: true, Reason: ifChanged(cmd, "reason", reason)}
			return c.ChangeVolume(ctx, args[0], change)
		})
	addReasonFlag(cmd, &reason)
	return cmd
}

func newVolumeCloneCommand(app *app) *cobra.Command {
	var req client.VolumeCloneRequest
	cmd := createCommand(app, "clone NAME NEW", "Copy a volume, and print the copy's name", takes(2, 2), volumeName,
		func(ctx context.Context, c *client.Client, args []string) (client.Volume, error) {
			req.Name = args[1]
			return c.CloneVolume(ctx, args[0], req)
		})
	addReasonFlag(cmd, &req.Reason)
	return cmd
}
