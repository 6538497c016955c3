package cli

import (
	"errors"
	"os"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/stdio"
)

type networkFlags struct {
	allow, allowAlso, deny    hostList
	open, offline, reportOnly bool
	rate                      positive
}

func (f *networkFlags) addTo(cmd *cobra.Command, byDefault string) {
	flags := cmd.Flags()
	flags.Var(&f.allow, "allow", "allow only these hosts (repeatable; default: "+byDefault+")")
	flags.Var(&f.allowAlso, "allow-also", "add a host to the existing or learnt allow list (repeatable)")
	flags.Var(&f.deny, "deny", "block this host, even if it is allowed (repeatable)")
	flags.BoolVar(&f.open, "open", false, "allow the whole public internet, even with a login")
	flags.BoolVar(&f.offline, "offline", false, "allow no host")
	flags.BoolVar(&f.reportOnly, "report-only", false, "only log what --allow would block, and let it through")
	flags.Var(&f.rate, "max-kb-per-second", "limit traffic to `N` KiB a second in each direction")
}

// change returns the flags as a change to an existing policy, or nil if no flag was given.
func (f *networkFlags) change() (*client.Network, error) {
	network := client.Network{
		Open:           f.open,
		Allow:          f.allow,
		AllowAlso:      f.allowAlso,
		Deny:           f.deny,
		ReportOnly:     f.reportOnly,
		MaxKBPerSecond: int(f.rate),
	}
	switch {
	case f.open && (len(f.allow) > 0 || f.offline || f.reportOnly):
		return nil, errors.New("--open contradicts --allow, --offline and --report-only; drop one")
	case f.offline && (len(f.allow)+len(f.allowAlso) > 0 || f.reportOnly):
		return nil, errors.New("--offline contradicts --allow and --report-only; drop one")
	case f.offline:
		network.Allow = []string{}
	case reflect.ValueOf(network).IsZero():
		return nil, nil
	}
	return &network, nil
}

// policy is like change, for a sandbox that inherits no allow list.
// With --report-only the allow list defaults to empty, so that every host is reported.
func (f *networkFlags) policy() (*client.Network, error) {
	network, err := f.change()
	if network != nil && network.ReportOnly && network.Allow == nil {
		network.Allow = []string{}
	}
	return network, err
}

type proxyFlag struct{ server nonEmpty }

func (f *proxyFlag) addTo(cmd *cobra.Command) {
	cmd.Flags().Var(&f.server, "proxy",
		"connect through the HTTP or SOCKS5 proxy at `URL`, or none; put its password in CUBBY_PROXY_PASSWORD")
}

// request returns nil if the flag was not given.
func (f *proxyFlag) request(app *app) *client.Proxy {
	if f.server == "" {
		return nil
	}
	return new(proxyAt(app.Streams, string(f.server)))
}

// routeFlags name the proxy that a sandbox's connections go through, and the secrets that the gateway adds to them.
type routeFlags struct {
	proxy     proxyFlag
	secrets   nameList
	noSecrets bool
}

func (f *routeFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.proxy.addTo(cmd)
	flags.Var(&f.secrets, "secret", "let the sandbox use the secret `NAME`; its variable holds a stand-in (repeatable)")
	flags.BoolVar(&f.noSecrets, "no-secrets", false, "drop the secrets that the sandbox would inherit")
	cmd.MarkFlagsMutuallyExclusive("secret", "no-secrets")
}

// request returns nil for each flag that was not given.
func (f *routeFlags) request(app *app) (proxy *client.Proxy, secrets []string) {
	proxy = f.proxy.request(app)
	if f.noSecrets {
		return proxy, []string{}
	}
	return proxy, f.secrets
}

func proxyAt(streams *stdio.Streams, server string) client.Proxy {
	address := server
	if _, rest, ok := strings.Cut(server, "://"); ok {
		address = rest
	}
	login, _, hasLogin := strings.Cut(address, "@")
	switch {
	case !hasLogin:
		return client.Proxy{Server: server}
	case strings.Contains(login, ":"):
		streams.Warn("other users of this machine can see a password in an argument; " +
			"leave it out, and set CUBBY_PROXY_PASSWORD")
		return client.Proxy{Server: server}
	}
	return client.Proxy{Server: server, Password: os.Getenv("CUBBY_PROXY_PASSWORD")}
}
