package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/core"
)

const defaultTemplate = "browser"

// sandboxFlags describe a sandbox, for create and run.
type sandboxFlags struct {
	template, fromSnapshot nonEmpty
	profile                nonEmpty
	browser                client.BrowserSettings
	cookies                cookieFile
	isolation, host        string
	record                 bool
	network                networkFlags
	route                  routeFlags
	volumes                volumeList
	env                    []string
}

func (f *sandboxFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(&f.template, "template", "the template's `NAME` (default browser)")
	flags.Var(&f.fromSnapshot, "from-snapshot", "start from this `SNAPSHOT`, with its network policy, as a fork would")
	flags.Var(&f.profile, "profile", "fork the login of the profile `NAME`, whose network policy the network flags can only narrow")
	flags.StringVar(&f.isolation, "require-isolation", "", "refuse anything weaker than `LEVEL`: kvm or gvisor")
	addRecordFlag(cmd, &f.record)
	addHostFlag(cmd, &f.host)
	f.network.addTo(cmd, "the hosts of its profile or its --cookies, or else the public internet")
	f.route.addTo(cmd)
	f.volumes.addTo(cmd)
	f.cookies.addTo(cmd)
	addBrowserFlags(cmd, &f.browser)
	addEnvFlag(cmd, &f.env)
}

func (f *sandboxFlags) request(app *app) (req client.CreateRequest, err error) {
	req = client.CreateRequest{FromSnapshot: string(f.fromSnapshot), Volumes: f.volumes, RequireIsolation: f.isolation, Record: f.record, Host: f.host}
	req.Profile, req.BrowserSettings = string(f.profile), f.browser
	req.Proxy, req.Secrets = f.route.request(app)
	switch {
	case f.isolation != "" && !core.Isolation(f.isolation).AtLeast(core.GVisor):
		return req, errors.New("--require-isolation takes kvm or gvisor")
	case f.profile != "" && (f.template != "" || f.fromSnapshot != ""):
		return req, errors.New("--profile contradicts --template and --from-snapshot; drop one")
	case f.profile != "" && (f.network.open || (len(f.network.allowAlso) > 0 && len(f.network.allow) == 0)):
		return req, errors.New("a sandbox cannot widen its profile's policy; give --open or --allow-also to: cubby profile set " + string(f.profile))
	case f.profile != "":
		req.Network, err = f.network.policy()
	case f.fromSnapshot == "":
		req.Template = cmp.Or(string(f.template), defaultTemplate)
		req.Network, err = f.network.policy()
	case f.template != "":
		return req, errors.New("--from-snapshot and --template contradict each other; drop one")
	default:
		req.Network, err = f.network.change()
	}
	if err == nil {
		req.Env, err = parseEnv(f.env)
	}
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
	flags.Var(&f.ttl, "ttl", "destroy it after this long unused (default: "+defaultTTL+")")
	flags.Var(&f.maxLifetime, "max-lifetime", "destroy it after this long awake, in use or not (default: the greater of 1h and the TTL)")
	flags.Var(&f.hibernateAfter, "hibernate-after", "hibernate it after this long unused (default: never)")
	flags.Var(&f.autosave, "autosave", "make a save point this often, to come back from after a crash (default: never)")
	flags.BoolVar(&f.persistent, "persistent", false, "exempt it from the TTL")
	addReasonFlag(cmd, &f.reason)
}
