package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cubby/client"
	"cubby/internal/cli/readable"
	"cubby/internal/cli/stdio"
	"cubby/internal/server"
	"cubby/internal/sys/syncx"
)

const migrateHelp = `Move a single host's records into an empty PostgreSQL database, as the first host of a fleet.

Run this on the host, with its server stopped. The sandboxes, snapshots and volumes stay on
its disk. They are uploaded once the server is started with --database, --bucket and --advertise.`

func ofBucket(show func(client.BucketUse) any) func(client.HostLoad) any {
	return func(h client.HostLoad) any {
		if h.Bucket == nil {
			return ""
		}
		return show(*h.Bucket)
	}
}

var hostColumns = []column[client.HostLoad]{
	{"name", func(h client.HostLoad) any { return h.Name }},
	{"status", func(h client.HostLoad) any { return h.Status }},
	{"version", func(h client.HostLoad) any { return h.Version }},
	{"isolation", func(h client.HostLoad) any { return h.Isolation }},
	{"awake", func(h client.HostLoad) any { return h.Awake }},
	{"hibernated", func(h client.HostLoad) any { return h.Hibernated }},
	{"memory left", func(h client.HostLoad) any {
		if h.Capacity == nil {
			return ""
		}
		return readable.Bytes(h.Capacity.MemoryLeftMB << 20)
	}},
	{"uploads", ofBucket(func(b client.BucketUse) any { return b.Uploads })},
	{"trouble", ofBucket(func(b client.BucketUse) any { return b.Trouble })},
}

func addHostFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "on-host", "", "in a fleet, run on the host with this `NAME`")
}

func newHostCommand(app *app) *cobra.Command {
	return group("host", "List and manage a fleet's hosts",
		listCommand(app, "list", "List hosts, with your sandboxes on each", takes(0, 0), hostColumns,
			func(ctx context.Context, c *client.Client, _ []string) ([]client.HostLoad, error) {
				return c.ListHosts(ctx)
			}),
		app.command("drain NAME", "Move everything off a host, and wait until it can be stopped", takes(1, 1),
			func(ctx context.Context, c *client.Client, args []string) error {
				return drainHost(ctx, app.Streams, c, args[0])
			}),
		app.commandForEach("undrain NAME...", "Let drained hosts accept sandboxes again; a restart does this too",
			(*client.Client).UndrainHost),
		app.commandForEach("forget NAME...", "Remove lost hosts, with all the data that they had not uploaded",
			(*client.Client).ForgetHost),
		newMigrateCommand(app),
	)
}

// drainHost starts to drain a host, and reports the progress until the host is empty.
func drainHost(ctx context.Context, streams *stdio.Streams, c *client.Client, name string) error {
	if err := c.DrainHost(ctx, name); err != nil {
		return err
	}
	var lastProgress string
	for {
		hosts, err := c.ListHosts(ctx)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(hosts, func(h client.HostLoad) bool { return h.Name == name })
		progress := "it does not answer"
		switch {
		case at < 0 || hosts[at].Status == "lost" || hosts[at].Status == "up":
			return fmt.Errorf("host %s is no longer being drained; see: cubby host list", name)
		case hosts[at].Bucket != nil:
			left := hosts[at].Bucket
			if left.Sandboxes+left.Volumes+left.Uploads+hosts[at].Capacity.Machines == 0 {
				streams.Note("host %s is empty, and can be stopped", name)
				return nil
			}
			progress = fmt.Sprintf("left to move: %d sandboxes, %d volumes and %d uploads. %s",
				left.Sandboxes, left.Volumes, left.Uploads, left.Trouble)
		}
		if progress != lastProgress {
			streams.Note("%s", progress)
			lastProgress = progress
		}
		if err := syncx.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

func newMigrateCommand(app *app) *cobra.Command {
	var settings server.Settings
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Make this machine's server the first host of a fleet",
		Long:  migrateHelp,
		Args:  takes(0, 0),
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := settings.Resolve(); err != nil {
			return err
		}
		name, err := server.Migrate(cmd.Context(), &settings)
		if err != nil {
			return err
		}
		app.Note("this is now host %s; start it with: cubby serve --database URL --bucket URL --advertise URL", name)
		return nil
	}
	// The command reads the server's variables and config file, but only these settings matter to it.
	flags := pflag.NewFlagSet("migrate", pflag.ContinueOnError)
	settings.AddFlags(flags)
	for _, name := range []string{"database", "host-name", "data-dir", "key-file", "config"} {
		cmd.Flags().AddFlag(flags.Lookup(name))
	}
	return cmd
}
