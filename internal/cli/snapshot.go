package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/readable"
)

var snapshotColumns = []column[client.Snapshot]{
	{"id", func(s client.Snapshot) any { return s.ID }},
	{"name", func(s client.Snapshot) any { return s.Name }},
	{"kind", func(s client.Snapshot) any { return s.Kind }},
	{"sandbox", func(s client.Snapshot) any { return s.SandboxID }},
	{"size", func(s client.Snapshot) any { return readable.Bytes(s.SizeBytes) }},
	{"created", func(s client.Snapshot) any { return s.CreatedAt }},
	{"reason", func(s client.Snapshot) any { return s.Reason }},
}

var snapshotDetails = slices.Concat(snapshotColumns, []column[client.Snapshot]{
	{"last use", func(s client.Snapshot) any { return s.LastUsedAt }},
	{"expires", func(s client.Snapshot) any { return s.ExpiresAt }},
	{"parent", func(s client.Snapshot) any { return s.ParentID }},
	{"template", func(s client.Snapshot) any { return s.Template }},
	{"layers", func(s client.Snapshot) any { return s.Layers }},
	{"total size", func(s client.Snapshot) any { return readable.Bytes(s.TotalBytes) }},
	{"checksum", func(s client.Snapshot) any { return s.Checksum }},
	{"pause", func(s client.Snapshot) any { return readable.Millis(s.PauseMS) }},
	{"driver", func(s client.Snapshot) any { return s.Driver + " " + s.VMMVersion }},
	{"cpu model", func(s client.Snapshot) any { return s.CPUModel }},
	{"volumes", func(s client.Snapshot) any { return formatMounts(s.Volumes) }},
	{"contacted", func(s client.Snapshot) any { return strings.Join(s.Hosts, ", ") }},
})

func newSnapshotCommand(app *app) *cobra.Command {
	return group("snapshot", "Save sandboxes as snapshots, and start new sandboxes from them",
		newSnapshotCreateCommand(app, "create SANDBOX"),
		newSnapshotListCommand(app),
		detailsCommand(app, "get SNAPSHOT", "Describe a snapshot", snapshotDetails,
			func(ctx context.Context, c *client.Client, args []string) (client.Snapshot, error) {
				return c.GetSnapshot(ctx, args[0])
			}),
		newSnapshotKeepCommand(app),
		app.commandForEach("verify SNAPSHOT...", "Read snapshots in full, and fail if any is damaged",
			func(c *client.Client, ctx context.Context, snapshot string) error {
				if err := c.VerifySnapshot(ctx, snapshot); err != nil {
					return err
				}
				app.Note("the snapshot %s is whole", snapshot)
				return nil
			}),
		newSnapshotForkCommand(app),
		app.commandForEach("delete SNAPSHOT...", "Delete snapshots; their forks are not affected",
			(*client.Client).DeleteSnapshot),
	)
}

func addSnapshotFlags(cmd *cobra.Command, into *client.SnapshotRequest) {
	cmd.Flags().StringVar(&into.Name, "name", "", "a `NAME` to use in place of the snapshot's id")
	cmd.Flags().Var((*seconds)(&into.TTLSeconds), "ttl", "delete the snapshot this long from now; 0 means never")
	addReasonFlag(cmd, &into.Reason)
}

func newSnapshotCreateCommand(app *app, use string) *cobra.Command {
	var req client.SnapshotRequest
	cmd := createCommand(app, use, "Snapshot a sandbox without stopping it, and print the snapshot's id", takes(1, 1),
		func(s client.Snapshot) string { return s.ID },
		func(ctx context.Context, c *client.Client, args []string) (client.Snapshot, error) {
			return c.CreateSnapshot(ctx, args[0], req)
		})
	addSnapshotFlags(cmd, &req)
	return cmd
}

func newSnapshotListCommand(app *app) *cobra.Command {
	var filter client.SnapshotFilter
	cmd := listCommand(app, "list", "List snapshots and save points, oldest first", takes(0, 0), snapshotColumns,
		func(ctx context.Context, c *client.Client, _ []string) ([]client.Snapshot, error) {
			return c.ListSnapshots(ctx, filter)
		})
	flags := cmd.Flags()
	flags.Var((*nonEmpty)(&filter.SandboxID), "sandbox", "list only the snapshots of the sandbox `ID`")
	flags.Var((*nonEmpty)(&filter.BeforeHost), "before-host",
		"list only the snapshots from before any contact with `HOST` or its subdomains")
	return cmd
}

func newSnapshotKeepCommand(app *app) *cobra.Command {
	var (
		cmd   *cobra.Command
		given client.SnapshotRequest
	)
	cmd = detailsCommand(app, "keep SNAPSHOT", "Keep a save point or a fork's snapshot, or change a kept snapshot",
		snapshotDetails,
		func(ctx context.Context, c *client.Client, args []string) (client.Snapshot, error) {
			return c.ChangeSnapshot(ctx, args[0], client.SnapshotChange{
				Name:       ifChanged(cmd, "name", given.Name),
				Reason:     ifChanged(cmd, "reason", given.Reason),
				TTLSeconds: ifChanged(cmd, "ttl", given.TTLSeconds),
			})
		})
	addSnapshotFlags(cmd, &given)
	return cmd
}
