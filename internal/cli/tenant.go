package cli

import (
	"context"

	"github.com/spf13/cobra"

	"cubby/client"
)

var tenantColumns = []column[client.Tenant]{
	{"name", func(t client.Tenant) any { return t.Name }},
	{"max-sandboxes", func(t client.Tenant) any { return formatLimit(t.MaxSandboxes) }},
	{"max-memory-mb", func(t client.Tenant) any { return formatLimit(t.MaxMemoryMB) }},
	{"max-disk-mb", func(t client.Tenant) any { return formatLimit(t.MaxDiskMB) }},
	{"max-storage-mb", func(t client.Tenant) any { return formatLimit(t.MaxStorageMB) }},
	{"max-templates", func(t client.Tenant) any { return formatLimit(t.MaxTemplates) }},
}

func formatLimit(n int) any {
	if n == 0 {
		return "unlimited"
	}
	return n
}

func newTenantCommand(app *app) *cobra.Command {
	return group("tenant", "Manage tenants' quotas and network policies (needs an admin key)",
		listCommand(app, "list", "List tenants", takes(0, 0), tenantColumns,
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
	cmd = detailsCommand(app, "set NAME", "Change the quotas that you give; 0 means unlimited", tenantColumns,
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
	flags.IntVar(&given.MaxSandboxes, "max-sandboxes", 0, "allow `N` sandboxes at a time")
	flags.IntVar(&given.MaxMemoryMB, "max-memory-mb", 0, "allow `N` MiB of memory across the tenant's sandboxes")
	flags.IntVar(&given.MaxDiskMB, "max-disk-mb", 0, "allow `N` MiB of disk across the tenant's sandboxes")
	flags.IntVar(&given.MaxStorageMB, "max-storage-mb", 0, "allow `N` MiB of snapshots, save points and volumes")
	flags.IntVar(&given.MaxTemplates, "max-templates", 0, "allow `N` templates of the tenant's own")
	return cmd
}
