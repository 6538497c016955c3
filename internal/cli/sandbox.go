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
)

var sandboxColumns = []column[client.Sandbox]{
	{"id", func(s client.Sandbox) any { return s.ID }},
	{"template", func(s client.Sandbox) any { return s.Template }},
	{"status", func(s client.Sandbox) any { return s.Status }},
	{"isolation", func(s client.Sandbox) any { return s.Isolation }},
	{"persistent", func(s client.Sandbox) any { return s.Persistent }},
	{"created", func(s client.Sandbox) any { return s.CreatedAt }},
}

var sandboxDetails = slices.Concat(sandboxColumns, []column[client.Sandbox]{
	{"reason", func(s client.Sandbox) any { return s.Reason }},
	{"failure", func(s client.Sandbox) any { return s.Failure }},
	{"host", func(s client.Sandbox) any { return s.Host }},
	{"driver", func(s client.Sandbox) any { return s.Driver }},
	{"boot", func(s client.Sandbox) any { return s.BootMode + ", " + formatMS(s.BootMS) }},
	{"size", func(s client.Sandbox) any { return formatSize(s.CPU, s.MemoryMB, s.DiskMB) }},
	{"ttl", func(s client.Sandbox) any { return formatSeconds(s.TTLSeconds) }},
	{"max lifetime", func(s client.Sandbox) any { return formatSeconds(s.MaxLifetimeSeconds) }},
	{"allow", func(s client.Sandbox) any { return formatAllow(s.Network.Allow) }},
	{"deny", func(s client.Sandbox) any { return strings.Join(s.Network.Deny, ", ") }},
	{"metadata", func(s client.Sandbox) any { return formatPairs(s.Metadata) }},
})

var lifecycleDetails = []column[client.Lifecycle]{
	{"ttl", func(l client.Lifecycle) any { return formatSeconds(l.TTLSeconds) }},
	{"max lifetime", func(l client.Lifecycle) any { return formatSeconds(l.MaxLifetimeSeconds) }},
	{"persistent", func(l client.Lifecycle) any { return l.Persistent }},
}

func newSandboxCommand(app *app) *cobra.Command {
	return group("sandbox", "Make, use and destroy sandboxes",
		newSandboxCreateCommand(app),
		listing(app, "list", "List sandboxes", takes(0, 0), sandboxColumns,
			func(ctx context.Context, c *client.Client, _ []string) ([]client.Sandbox, error) {
				return c.ListSandboxes(ctx)
			}),
		details(app, "get ID", "Describe a sandbox", sandboxDetails,
			func(ctx context.Context, c *client.Client, args []string) (client.Sandbox, error) {
				return c.GetSandbox(ctx, args[0])
			}),
		newSandboxSetCommand(app),
		app.deletion("delete ID...", "Destroy sandboxes", (*client.Client).DeleteSandbox),
		newExecCommand(app),
		newShellCommand(app),
		newCommandsCommand(app),
		newLogsCommand(app),
		newKillCommand(app),
		newCpCommand(app),
		newLsCommand(app),
		newRmCommand(app),
		newEventsCommand(app),
		newEgressCommand(app),
	)
}

type lifecycleFlags struct {
	ttl, maxLifetime seconds
	persistent       bool
	reason           string
}

func (f *lifecycleFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(&f.ttl, "ttl", "destroy it after this long unused (default 5m)")
	flags.Var(&f.maxLifetime, "max-lifetime", "destroy it after this long, in use or not (default: the greater of 1h and the TTL)")
	flags.BoolVar(&f.persistent, "persistent", false, "exempt it from the TTL")
	flags.StringVar(&f.reason, "reason", "", "`TEXT` that says why it is persistent")
}

func newSandboxCreateCommand(app *app) *cobra.Command {
	var (
		sandbox   sandboxFlags
		lifecycle lifecycleFlags
		metadata  []string
		asJSON    bool
		req       client.CreateRequest
	)
	cmd := app.command("create", "Make a sandbox, and print its id", takes(0, 0),
		func(ctx context.Context, c *client.Client, _ []string) error {
			made, err := app.launch(ctx, c, req)
			if err != nil {
				return err
			}
			if asJSON {
				err = app.printJSON(made, "  ")
			} else {
				err = app.printLine(made.ID)
			}
			if err != nil {
				app.destroy(ctx, c, made.ID) // no one has learned its id
			}
			return err
		})
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if req, err = sandbox.request(); err != nil {
			return err
		}
		req.TTLSeconds, req.MaxLifetimeSeconds = int(lifecycle.ttl), int(lifecycle.maxLifetime)
		req.Persistent, req.Reason = lifecycle.persistent, lifecycle.reason
		req.Metadata = map[string]string{}
		for _, pair := range metadata {
			key, value, ok := strings.Cut(pair, "=")
			if !ok || key == "" {
				return fmt.Errorf("--metadata %q is not KEY=VALUE", pair)
			}
			req.Metadata[key] = value
		}
		return nil
	}
	sandbox.addTo(cmd)
	lifecycle.addTo(cmd)
	addJSONFlag(cmd, &asJSON)
	cmd.Flags().StringArrayVar(&metadata, "metadata", nil, "label it with `KEY=VALUE` (repeatable)")
	cmd.Flags().BoolVarP(&app.quiet, "quiet", "q", false, "print no progress")
	return cmd
}

func newSandboxSetCommand(app *app) *cobra.Command {
	var (
		f      lifecycleFlags
		change client.LifecycleChange
	)
	cmd := details(app, "set ID", "Change when a sandbox is destroyed", lifecycleDetails,
		func(ctx context.Context, c *client.Client, args []string) (client.Lifecycle, error) {
			return c.ChangeLifecycle(ctx, args[0], change)
		})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		change = client.LifecycleChange{
			TTLSeconds:         ifChanged(cmd, "ttl", int(f.ttl)),
			MaxLifetimeSeconds: ifChanged(cmd, "max-lifetime", int(f.maxLifetime)),
			Persistent:         ifChanged(cmd, "persistent", f.persistent),
			Reason:             ifChanged(cmd, "reason", f.reason),
		}
		if change == (client.LifecycleChange{}) {
			return errors.New("nothing to change; give --ttl, --max-lifetime, --persistent[=false] or --reason")
		}
		return nil
	}
	f.addTo(cmd)
	return cmd
}

func formatSize(cpu, memoryMB, diskMB int) string {
	return fmt.Sprintf("%d CPU, %d MiB memory, %d MiB disk", cpu, memoryMB, diskMB)
}

func formatAllow(hosts []string) string {
	switch {
	case hosts == nil:
		return "the public internet"
	case len(hosts) == 0:
		return "nothing"
	}
	return strings.Join(hosts, ", ")
}

func formatPairs(pairs map[string]string) string {
	keys := slices.Sorted(maps.Keys(pairs))
	for i, key := range keys {
		keys[i] += "=" + pairs[key]
	}
	return strings.Join(keys, ", ")
}
