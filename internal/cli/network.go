package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
)

const networkHelp = `

Without a network flag, the command shows the policy. --allow, --open or --offline
replaces the whole policy. Any other flag alone changes only what it names. Open
connections that the new policy refuses are closed.`

var networkDetails = []column[client.Network]{
	{"allow", func(n client.Network) any { return formatAllow(n) }},
	{"deny", func(n client.Network) any { return strings.Join(n.Deny, ", ") }},
	{"report only", func(n client.Network) any { return n.ReportOnly }},
	{"max KiB a second", func(n client.Network) any { return formatLimit(n.MaxKBPerSecond) }},
}

// sandboxNetworkColumns returns networkDetails for a sandbox, whose profile may also restrict it.
func sandboxNetworkColumns() []column[client.Sandbox] {
	columns := []column[client.Sandbox]{{"allow", func(s client.Sandbox) any {
		if s.Profile != "" && s.Network.Allow == nil {
			return "what its profile allows"
		}
		return formatAllow(s.Network)
	}}}
	for _, detail := range networkDetails[1:] {
		value := func(s client.Sandbox) any { return detail.value(s.Network) }
		columns = append(columns, column[client.Sandbox]{detail.title, value})
	}
	return columns
}

func formatAllow(network client.Network) string {
	hosts := strings.Join(network.Allow, ", ")
	switch {
	case network.Allow == nil:
		return "the public internet"
	case network.Learnt && hosts == "":
		return "the hosts that its login will use"
	case network.Learnt:
		return hosts + " (the hosts of its login)"
	case hosts == "":
		return "nothing"
	}
	return hosts
}

// newNetworkCommand returns a command that changes a network policy, or shows it if no flag is given.
func newNetworkCommand(app *app, use, short string, get fetcher[client.Network],
	set func(*client.Client, context.Context, string, client.Network) (client.Network, error),
) *cobra.Command {
	var (
		flags  networkFlags
		wanted *client.Network
	)
	cmd := detailsCommand(app, use, short, networkDetails,
		func(ctx context.Context, c *client.Client, args []string) (client.Network, error) {
			if wanted == nil {
				return get(ctx, c, args)
			}
			return set(c, ctx, args[0], *wanted)
		})
	cmd.Long = short + "." + networkHelp
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		wanted, err = flags.change()
		return err
	}
	flags.addTo(cmd, "unchanged")
	return cmd
}

func newSandboxNetworkCommand(app *app) *cobra.Command {
	return newNetworkCommand(app, "network ID", "Show or change a sandbox's network policy",
		func(ctx context.Context, c *client.Client, args []string) (client.Network, error) {
			sandbox, err := c.GetSandbox(ctx, args[0])
			return sandbox.Network, err
		}, (*client.Client).SetNetwork)
}

func newTenantNetworkCommand(app *app) *cobra.Command {
	return newNetworkCommand(app, "network NAME", "Show or change the policy for all of a tenant's sandboxes and builds",
		func(ctx context.Context, c *client.Client, args []string) (client.Network, error) {
			tenants, err := c.ListTenants(ctx)
			if err != nil {
				return client.Network{}, err
			}
			if at := slices.IndexFunc(tenants, func(t client.Tenant) bool { return t.Name == args[0] }); at >= 0 {
				return tenants[at].Network, nil
			}
			return client.Network{}, fmt.Errorf("there is no tenant %q; see them with: cubby tenant list", args[0])
		},
		func(c *client.Client, ctx context.Context, name string, network client.Network) (client.Network, error) {
			tenant, err := c.SetTenantNetwork(ctx, name, network)
			return tenant.Network, err
		})
}

func newProxyCommand(app *app) *cobra.Command {
	cmd := app.command("proxy ID URL", `Replace a sandbox's proxy; the URL "none" removes it`, takes(2, 2),
		func(ctx context.Context, c *client.Client, args []string) error {
			_, err := c.SetProxy(ctx, args[0], proxyAt(app.Streams, args[1]))
			return err
		})
	cmd.Example = "  CUBBY_PROXY_PASSWORD=... cubby sandbox proxy $id http://user@proxy.example:3128"
	return cmd
}
