package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
)

var networkDetails = []column[client.Network]{
	{"allow", func(n client.Network) any { return formatAllow(n.Allow) }},
	{"deny", func(n client.Network) any { return strings.Join(n.Deny, ", ") }},
	{"report only", func(n client.Network) any { return n.ReportOnly }},
	{"max KiB a second", func(n client.Network) any { return formatBound(n.MaxKBPerSecond) }},
}

// networkColumns are networkDetails for a thing that has a policy.
func networkColumns[T any](of func(T) client.Network) (columns []column[T]) {
	for _, detail := range networkDetails {
		columns = append(columns, column[T]{detail.title, func(item T) any { return detail.value(of(item)) }})
	}
	return columns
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

// newNetworkCommand returns a command that replaces a policy, or given no flag, shows it.
func newNetworkCommand(app *app, use, short string, get fetcher[client.Network],
	set func(*client.Client, context.Context, string, client.Network) (client.Network, error),
) *cobra.Command {
	var (
		flags  networkFlags
		open   bool
		wanted *client.Network
	)
	cmd := details(app, use, short, networkDetails, func(ctx context.Context, c *client.Client, args []string) (client.Network, error) {
		if wanted == nil {
			return get(ctx, c, args)
		}
		return set(c, ctx, args[0], *wanted)
	})
	cmd.Long = short + ".\n\nAny flag replaces the whole policy, at once: open connections that it refuses are cut."
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		switch wanted, err = flags.policy(); {
		case open && wanted != nil && wanted.Allow != nil:
			return errors.New("--open contradicts --allow, --offline and --report-only; drop one")
		case open:
			wanted = cmp.Or(wanted, &client.Network{})
		case wanted != nil && wanted.Allow == nil:
			return errors.New("this would replace the whole policy; give its hosts again with --allow, or --open for the public internet")
		}
		return err
	}
	flags.addTo(cmd, "none")
	cmd.Flags().BoolVar(&open, "open", false, "reach the public internet")
	return cmd
}

func newSandboxNetworkCommand(app *app) *cobra.Command {
	return newNetworkCommand(app, "network ID", "Show or replace what a sandbox may reach",
		func(ctx context.Context, c *client.Client, args []string) (client.Network, error) {
			sandbox, err := c.GetSandbox(ctx, args[0])
			return sandbox.Network, err
		}, (*client.Client).SetNetwork)
}

func newTenantNetworkCommand(app *app) *cobra.Command {
	return newNetworkCommand(app, "network NAME", "Show or replace what any of a tenant's sandboxes and builds may reach",
		func(ctx context.Context, c *client.Client, args []string) (client.Network, error) {
			tenants, err := c.ListTenants(ctx)
			if at := slices.IndexFunc(tenants, func(t client.Tenant) bool { return t.Name == args[0] }); at >= 0 {
				return tenants[at].Network, nil
			}
			return client.Network{}, cmp.Or(err, fmt.Errorf("there is no tenant %q; see them with: cubby tenant list", args[0]))
		},
		func(c *client.Client, ctx context.Context, name string, network client.Network) (client.Network, error) {
			tenant, err := c.SetTenantNetwork(ctx, name, network)
			return tenant.Network, err
		})
}

func newProxyCommand(app *app) *cobra.Command {
	cmd := app.command("proxy ID URL", "Replace a sandbox's proxy, or with none, remove it", takes(2, 2),
		func(ctx context.Context, c *client.Client, args []string) error {
			_, err := c.SetProxy(ctx, args[0], app.proxyAt(args[1]))
			return err
		})
	cmd.Example = "  CUBBY_PROXY_PASSWORD=... cubby sandbox proxy $id http://user@proxy.example:3128"
	return cmd
}
