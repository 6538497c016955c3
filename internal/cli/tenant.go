package cli

import (
	"context"

	"github.com/spf13/cobra"

	"cubby/client"
)

var tenantColumns = []column[client.Tenant]{
	{"name", func(t client.Tenant) any { return t.Name }},
	{"max-sandboxes", func(t client.Tenant) any { return formatBound(t.MaxSandboxes) }},
	{"max-memory-mb", func(t client.Tenant) any { return formatBound(t.MaxMemoryMB) }},
	{"max-disk-mb", func(t client.Tenant) any { return formatBound(t.MaxDiskMB) }},
	{"max-storage-mb", func(t client.Tenant) any { return formatBound(t.MaxStorageMB) }},
	{"max-templates", func(t client.Tenant) any { return formatBound(t.MaxTemplates) }},
}

func formatBound(n int) any {
	if n == 0 {
		return "unlimited"
	}
	return n
}

func newTenantCommand(app *app) *cobra.Command {
	return group("tenant", "Manage tenants' quotas and network policies (needs an admin key)",
		listing(app, "list", "List tenants", takes(0, 0), tenantColumns,
			func(ctx context.Context, c *client.Client, _ []string) ([]client.Tenant, error) {
				return c.ListTenants(ctx)
			}),
		newTenantSetCommand(app),
		newTenantNetworkCommand(app),
	)
}

func newTenantSetCommand(app *app) *cobra.Command {
	var (
		cmd   *cobra.Command
		given client.Quota
	)
	cmd = details(app, "set NAME", "Change the quotas that are given; 0 is unlimited", tenantColumns,
		func(ctx context.Context, c *client.Client, args []string) (client.Tenant, error) {
			// The API replaces the whole quota, so start from the present one.
			tenants, err := c.ListTenants(ctx)
			if err != nil {
				return client.Tenant{}, err
			}
			var quota client.Quota
			for _, tenant := range tenants {
				if tenant.Name == args[0] {
					quota = tenant.Quota
				}
			}
			override(cmd, "max-sandboxes", &quota.MaxSandboxes, given.MaxSandboxes)
			override(cmd, "max-memory-mb", &quota.MaxMemoryMB, given.MaxMemoryMB)
			override(cmd, "max-disk-mb", &quota.MaxDiskMB, given.MaxDiskMB)
			override(cmd, "max-storage-mb", &quota.MaxStorageMB, given.MaxStorageMB)
			override(cmd, "max-templates", &quota.MaxTemplates, given.MaxTemplates)
			return c.SetQuota(ctx, args[0], quota)
		})
	flags := cmd.Flags()
	flags.IntVar(&given.MaxSandboxes, "max-sandboxes", 0, "at most `N` sandboxes at once")
	flags.IntVar(&given.MaxMemoryMB, "max-memory-mb", 0, "at most `N` MiB of memory over all its sandboxes")
	flags.IntVar(&given.MaxDiskMB, "max-disk-mb", 0, "at most `N` MiB of disk over all its sandboxes")
	flags.IntVar(&given.MaxStorageMB, "max-storage-mb", 0, "at most `N` MiB of snapshots, save points and volumes")
	flags.IntVar(&given.MaxTemplates, "max-templates", 0, "at most `N` templates of its own")
	return cmd
}
