package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/readable"
	"cubby/internal/cli/stdio"
)

var sandboxColumns = []column[client.Sandbox]{
	{"id", func(s client.Sandbox) any { return s.ID }},
	{"template", func(s client.Sandbox) any { return s.Template }},
	{"status", func(s client.Sandbox) any { return s.Status }},
	{"isolation", func(s client.Sandbox) any { return s.Isolation }},
	{"persistent", func(s client.Sandbox) any { return s.Persistent }},
	{"volumes", func(s client.Sandbox) any { return formatMounts(s.Volumes) }},
	{"created", func(s client.Sandbox) any { return s.CreatedAt }},
}

var sandboxDetails = slices.Concat(sandboxColumns, []column[client.Sandbox]{
	{"reason", func(s client.Sandbox) any { return s.Reason }},
	{"failure", func(s client.Sandbox) any { return s.Failure }},
	{"from snapshot", func(s client.Sandbox) any { return s.FromSnapshot }},
	{"profile", func(s client.Sandbox) any { return formatProfile(s.Profile) }},
	{"login", func(s client.Sandbox) any { return s.Login }},
	{"tree", func(s client.Sandbox) any { return s.TreeID }},
	{"host", func(s client.Sandbox) any { return s.Host }},
	{"driver", func(s client.Sandbox) any { return s.Driver }},
	{"boot", func(s client.Sandbox) any { return s.BootMode + ", " + readable.Millis(s.BootMS) }},
	{"size", func(s client.Sandbox) any { return formatSize(s.CPU, s.MemoryMB, s.DiskMB) }},
	{"ttl", func(s client.Sandbox) any { return readable.Seconds(s.TTLSeconds) }},
	{"max lifetime", func(s client.Sandbox) any { return readable.Seconds(s.MaxLifetimeSeconds) }},
	{"hibernate after", func(s client.Sandbox) any { return formatInterval(s.HibernateAfterSeconds) }},
	{"autosave", func(s client.Sandbox) any { return formatInterval(s.AutosaveSeconds) }},
	{"saved", func(s client.Sandbox) any { return s.SavedAt }},
}, sandboxNetworkColumns(), sandboxWriteDetails, []column[client.Sandbox]{
	{"proxy", func(s client.Sandbox) any { return s.Proxy }},
	{"secrets", func(s client.Sandbox) any { return strings.Join(s.Secrets, ", ") }},
	{"recording", func(s client.Sandbox) any { return s.RecordingID }},
	{"metadata", func(s client.Sandbox) any { return formatPairs(s.Metadata) }},
}, browserColumns(func(s client.Sandbox) client.BrowserSettings { return s.BrowserSettings }))

var lifecycleDetails = []column[client.Lifecycle]{
	{"ttl", func(l client.Lifecycle) any { return readable.Seconds(l.TTLSeconds) }},
	{"max lifetime", func(l client.Lifecycle) any { return readable.Seconds(l.MaxLifetimeSeconds) }},
	{"persistent", func(l client.Lifecycle) any { return l.Persistent }},
	{"hibernate after", func(l client.Lifecycle) any { return formatInterval(l.HibernateAfterSeconds) }},
	{"autosave", func(l client.Lifecycle) any { return formatInterval(l.AutosaveSeconds) }},
}

func newSandboxCommand(app *app) *cobra.Command {
	return group("sandbox", "Create, use and destroy sandboxes",
		newSandboxCreateCommand(app),
		listCommand(app, "list", "List sandboxes", takes(0, 0), sandboxColumns,
			func(ctx context.Context, c *client.Client, _ []string) ([]client.Sandbox, error) {
				return c.ListSandboxes(ctx)
			}),
		detailsCommand(app, "get ID", "Describe a sandbox", sandboxDetails,
			func(ctx context.Context, c *client.Client, args []string) (client.Sandbox, error) {
				return c.GetSandbox(ctx, args[0])
			}),
		newSandboxSetCommand(app),
		app.commandForEach("delete ID...", "Destroy sandboxes", (*client.Client).DeleteSandbox),
		app.commandForEach("pause ID...", "Pause sandboxes; they keep their memory", (*client.Client).Pause),
		app.commandForEach("resume ID...", "Let paused sandboxes run again", (*client.Client).Resume),
		newHibernateCommand(app),
		newWakeCommand(app),
		newCheckLoginCommand(app),
		newSandboxResetCommand(app),
		newSnapshotCreateCommand(app, "snapshot ID"),
		newSandboxForkCommand(app),
		newPromoteCommand(app),
		newExecCommand(app),
		newShellCommand(app),
		newCommandsCommand(app),
		newLogsCommand(app),
		newKillCommand(app),
		newCpCommand(app),
		newLsCommand(app),
		newRmCommand(app),
		newSandboxCookiesCommand(app),
		newEventsCommand(app),
		newSandboxNetworkCommand(app),
		newProxyCommand(app),
		newEgressCommand(app),
		newSandboxWritesCommand(app),
		newLiveCommand(app),
		newCDPURLCommand(app),
		newRevokeTokensCommand(app),
		newPortsCommand(app),
		newForwardCommand(app),
	)
}

func newSandboxCreateCommand(app *app) *cobra.Command {
	var (
		sandbox   sandboxFlags
		lifecycle lifecycleFlags
		metadata  []string
		asJSON    bool
		req       client.CreateRequest
	)
	cmd := app.command("create", "Create a sandbox, and print its id", takes(0, 0),
		func(ctx context.Context, c *client.Client, _ []string) error {
			created, err := newLauncher(app.Streams, c).Launch(ctx, req)
			if err != nil {
				return err
			}
			created, err = newLauncher(app.Streams, c).SeedCookies(ctx, created, sandbox.cookies.loaded())
			if err != nil {
				return err
			}
			return printCreated(ctx, app.Streams, c, asJSON, created, created)
		})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		if req, err = sandbox.request(app); err != nil {
			return err
		}
		req.TTLSeconds, req.MaxLifetimeSeconds = int(lifecycle.ttl), int(lifecycle.maxLifetime)
		req.Persistent, req.Reason = lifecycle.persistent, lifecycle.reason
		req.HibernateAfterSeconds, req.AutosaveSeconds = int(lifecycle.hibernateAfter), int(lifecycle.autosave)
		req.Metadata, err = parseMetadata(metadata)
		if err != nil {
			return err
		}
		return sandbox.cookies.readIfGiven(cmd.Context(), app)
	}
	sandbox.addTo(cmd)
	lifecycle.addTo(cmd, "5m")
	addJSONFlag(cmd, &asJSON)
	addMetadataFlag(cmd, &metadata)
	cmd.Flags().BoolVarP(&app.Quiet, "quiet", "q", false, "print no progress")
	return cmd
}

// printCreated prints the ids of new sandboxes, or the whole reply as JSON.
// If that fails it destroys the sandboxes, since nobody has learnt their ids.
func printCreated(
	ctx context.Context, streams *stdio.Streams, c *client.Client, asJSON bool, reply any, created ...client.Sandbox,
) (err error) {
	if asJSON {
		err = streams.PrintJSON(reply)
	} else {
		var ids []string
		for _, sandbox := range created {
			ids = append(ids, sandbox.ID)
		}
		err = streams.PrintLines(ids)
	}
	if err != nil {
		newLauncher(streams, c).Destroy(ctx, created...)
	}
	return err
}

func newSandboxSetCommand(app *app) *cobra.Command {
	var (
		f      lifecycleFlags
		change client.LifecycleChange
	)
	cmd := detailsCommand(app, "set ID", "Change when a sandbox is saved, hibernated or destroyed", lifecycleDetails,
		func(ctx context.Context, c *client.Client, args []string) (client.Lifecycle, error) {
			return c.ChangeLifecycle(ctx, args[0], change)
		})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		change = client.LifecycleChange{
			TTLSeconds:            ifChanged(cmd, "ttl", int(f.ttl)),
			MaxLifetimeSeconds:    ifChanged(cmd, "max-lifetime", int(f.maxLifetime)),
			Persistent:            ifChanged(cmd, "persistent", f.persistent),
			Reason:                ifChanged(cmd, "reason", f.reason),
			HibernateAfterSeconds: ifChanged(cmd, "hibernate-after", int(f.hibernateAfter)),
			AutosaveSeconds:       ifChanged(cmd, "autosave", int(f.autosave)),
		}
		if change == (client.LifecycleChange{}) {
			return errors.New("nothing to change; " +
				"give --ttl, --max-lifetime, --persistent[=false], --reason, --hibernate-after or --autosave")
		}
		return nil
	}
	f.addTo(cmd, "5m")
	cmd.Long = cmd.Short + ".\n\nOnly the settings that you give are changed. A duration of 0 restores the default."
	return cmd
}

// formatProfile adds a reminder that the sandbox's own policy, which is shown nearby, is not its only restriction.
func formatProfile(name string) string {
	if name == "" {
		return ""
	}
	return name + " (its network policy and write rules bind too)"
}

func formatSize(cpu, memoryMB, diskMB int) string {
	return fmt.Sprintf("%d CPU, %d MiB memory, %d MiB disk", cpu, memoryMB, diskMB)
}

func formatPairs(pairs map[string]string) string {
	keys := slices.Sorted(maps.Keys(pairs))
	for i, key := range keys {
		keys[i] += "=" + pairs[key]
	}
	return strings.Join(keys, ", ")
}
