package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/launch"
	"cubby/internal/core"
)

// sandboxFlags describe a new sandbox.
type sandboxFlags struct {
	template, fromSnapshot nonEmpty
	profile                nonEmpty
	browser                client.BrowserSettings
	cookies                cookieFile
	isolation, host        string
	record                 bool
	network                networkFlags
	writes                 writeFlags
	route                  routeFlags
	volumes                volumeList
	env                    []string
}

func (f *sandboxFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(&f.template, "template", "start from the template `NAME` (default: browser)")
	flags.Var(&f.fromSnapshot, "from-snapshot", "start from this `SNAPSHOT` and inherit its network policy, like a fork")
	flags.Var(&f.profile, "profile", "start logged in with the profile `NAME`; network flags can only narrow its policy")
	flags.StringVar(&f.isolation, "require-isolation", "", "refuse isolation weaker than `LEVEL`: kvm or gvisor")
	addRecordFlag(cmd, &f.record)
	addHostFlag(cmd, &f.host)
	f.network.addTo(cmd, "the hosts of the profile or of --cookies, or else the public internet")
	f.writes.addTo(cmd)
	f.route.addTo(cmd)
	f.volumes.addTo(cmd)
	f.cookies.addTo(cmd)
	addBrowserFlags(cmd, &f.browser)
	addEnvFlag(cmd, &f.env)
}

func (f *sandboxFlags) request(app *app) (req client.CreateRequest, err error) {
	req = client.CreateRequest{
		FromSnapshot:     string(f.fromSnapshot),
		Profile:          string(f.profile),
		Volumes:          f.volumes,
		RequireIsolation: f.isolation,
		Record:           f.record,
		Host:             f.host,
		BrowserSettings:  f.browser,
	}
	req.Proxy, req.Secrets = f.route.request(app)
	switch {
	case f.isolation != "" && !core.Isolation(f.isolation).AtLeast(core.GVisor):
		return req, errors.New("--require-isolation takes kvm or gvisor")
	case f.profile != "" && (f.template != "" || f.fromSnapshot != ""):
		return req, errors.New("--profile contradicts --template and --from-snapshot; drop one")
	case f.profile != "" && (f.network.open || (len(f.network.allowAlso) > 0 && len(f.network.allow) == 0)):
		return req, fmt.Errorf("a sandbox cannot widen its profile's policy; "+
			"give --open or --allow-also to: cubby profile set %s", f.profile)
	case f.profile != "":
		req.Network, err = f.network.policy()
	case f.fromSnapshot == "":
		req.Template = cmp.Or(string(f.template), launch.DefaultTemplate)
		req.Network, err = f.network.policy()
	case f.template != "":
		return req, errors.New("--from-snapshot and --template contradict each other; drop one")
	default:
		req.Network, err = f.network.change()
	}
	if err != nil {
		return req, err
	}
	req.Writes, err = f.writes.rules()
	if err != nil {
		return req, err
	}
	req.Env, err = parseEnv(f.env)
	return req, err
}

type lifecycleFlags struct {
	ttl, maxLifetime         seconds
	hibernateAfter, autosave seconds
	persistent               bool
	reason                   string
}

func (f *lifecycleFlags) addTo(cmd *cobra.Command, defaultTTL string) {
	flags := cmd.Flags()
	flags.Var(&f.ttl, "ttl", "destroy the sandbox when it has been unused for this long (default: "+defaultTTL+")")
	flags.Var(&f.maxLifetime, "max-lifetime",
		"destroy the sandbox when it has been awake for this long (default: 1h, or the TTL if that is longer)")
	flags.Var(&f.hibernateAfter, "hibernate-after",
		"hibernate the sandbox when it has been unused for this long (default: never)")
	flags.Var(&f.autosave, "autosave", "take a save point this often, to recover from after a crash (default: never)")
	flags.BoolVar(&f.persistent, "persistent", false, "exempt the sandbox from the TTL")
	addReasonFlag(cmd, &f.reason)
}
