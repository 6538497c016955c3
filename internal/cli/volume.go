package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
)

var volumeColumns = []column[client.Volume]{
	{"name", func(v client.Volume) any { return v.Name }},
	{"size", func(v client.Volume) any { return fmt.Sprintf("%d MiB", v.SizeMB) }},
	{"stored", func(v client.Volume) any { return formatBytes(v.SizeBytes) }},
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
	return group("volume", "Manage disks that outlive sandboxes",
		newVolumeCreateCommand(app),
		listing(app, "list", "List volumes", takes(0, 0), volumeColumns,
			func(ctx context.Context, c *client.Client, _ []string) ([]client.Volume, error) {
				return c.ListVolumes(ctx)
			}),
		details(app, "get NAME", "Describe a volume", volumeDetails,
			func(ctx context.Context, c *client.Client, args []string) (client.Volume, error) {
				return c.GetVolume(ctx, args[0])
			}),
		newVolumeGrowCommand(app),
		newVolumeKeepCommand(app),
		newVolumeCloneCommand(app),
		app.command("reset NAME", "Empty a volume that no sandbox holds", takes(1, 1),
			func(ctx context.Context, c *client.Client, args []string) error {
				_, err := c.ResetVolume(ctx, args[0])
				return err
			}),
		newVolumeExportCommand(app),
		app.commandForEach("delete NAME...", "Delete volumes that no sandbox holds", (*client.Client).DeleteVolume),
	)
}

func newVolumeCreateCommand(app *app) *cobra.Command {
	var req client.VolumeRequest
	cmd := creation(app, "create NAME", "Make an empty volume, and print its name", takes(1, 1), volumeName,
		func(ctx context.Context, c *client.Client, args []string) (client.Volume, error) {
			req.Name = args[0]
			return c.CreateVolume(ctx, req)
		})
	cmd.Flags().Var((*positive)(&req.SizeMB), "size-mb", "make it hold `N` MiB (default 1024)")
	addReasonFlag(cmd, &req.Reason)
	return cmd
}

func newVolumeGrowCommand(app *app) *cobra.Command {
	var change client.VolumeChange
	cmd := details(app, "grow NAME --size-mb N", "Make a volume larger, even while it is attached", volumeDetails,
		func(ctx context.Context, c *client.Client, args []string) (client.Volume, error) {
			return c.ChangeVolume(ctx, args[0], change)
		})
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if change.SizeMB == 0 {
			return errors.New("give the new size with --size-mb")
		}
		return nil
	}
	cmd.Flags().Var((*positive)(&change.SizeMB), "size-mb", "make it hold `N` MiB in all")
	return cmd
}

func newVolumeKeepCommand(app *app) *cobra.Command {
	var (
		cmd    *cobra.Command
		reason string
	)
	cmd = details(app, "keep NAME", "Let a fork's volume outlive the fork, or change why one is kept", volumeDetails,
		func(ctx context.Context, c *client.Client, args []string) (client.Volume, error) {
			return c.ChangeVolume(ctx, args[0], client.VolumeChange{Keep: true, Reason: ifChanged(cmd, "reason", reason)})
		})
	addReasonFlag(cmd, &reason)
	return cmd
}

func newVolumeCloneCommand(app *app) *cobra.Command {
	var req client.VolumeCloneRequest
	cmd := creation(app, "clone NAME NEW", "Copy a volume as it is now, and print the copy's name", takes(2, 2), volumeName,
		func(ctx context.Context, c *client.Client, args []string) (client.Volume, error) {
			req.Name = args[1]
			return c.CloneVolume(ctx, args[0], req)
		})
	addReasonFlag(cmd, &req.Reason)
	return cmd
}
