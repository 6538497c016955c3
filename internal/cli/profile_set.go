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
	"cubby/internal/core"
)

const (
	sealedCookies = "sealed"
	// cookiesMethod is the login method of a profile that cannot log in by itself.
	cookiesMethod = "cookies"
	formMethod    = "form"
)

const profileSetHelp = `Make a profile, or change what the flags name of one that exists. With --replace,
what is not given goes back to its default. Its login is kept. It logs in at first
use, or with "cubby profile login".

Without --allow or --open, its sandboxes reach only the hosts that its first login
and its start page use. Those are learnt once, and --allow-also adds one.

It logs in with a --script, or at a --form. With neither, give it a login with
"cubby profile import" or "cubby profile login --interactive".

The --form may be the site's own, or lead to single sign-on, or ask for HTTP Basic.
With --allow, name the provider of single sign-on too.

A form's password comes from --password-secret, or else ` + passwordVariable + `, or else
the first line of standard input, so a password manager's command can be piped in.
It never comes from an argument, which other users of the machine can see.
A profile keeps its password unless --new-password, --form, --user or --password-host
comes with another.
The seed of its one-time codes comes from --totp-secret, or else ` + totpSeedVariable + `.

Cubby works out by itself how to check the login. If it cannot, the login fails and
names the flag to give.`

const profileSetExample = `  cubby profile set shop --reason "orders" --allow shop.example --form https://shop.example/login --user ann
  pass show shop | cubby profile set shop --reason "orders" --allow shop.example,id.example --form https://shop.example --user ann
  cubby profile set shop --allow-also cdn.example --refresh 1h
  cubby profile set shop --reason "orders" --script login.py --secret SHOP_PASSWORD --start-url https://shop.example/account`

type profileFlags struct {
	settings        client.ProfileSettings
	check           client.Check
	network         networkFlags
	proxy           proxyFlag
	refresh, maxAge seconds
	sealed, replace bool
	login           loginFlags
}

func newProfileSetCommand(app *app) *cobra.Command {
	var (
		f      profileFlags
		cmd    *cobra.Command
		asJSON bool
	)
	cmd = app.command("set NAME", "Make a profile, or change its settings", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			profile, err := f.setProfile(ctx, cmd, app, c, args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return app.printJSON(profile, "  ")
			}
			return printFilledDetails(app, profileSummary, profile)
		})
	addJSONFlag(cmd, &asJSON)
	cmd.Aliases, cmd.Long, cmd.Example = []string{"create"}, profileSetHelp, profileSetExample
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 { // not repeated, since it may be a password
			return errors.New("give only the profile's name; quote a --reason of several words, and put a password in " + passwordVariable)
		}
		return takes(1, 1)(cmd, args)
	}
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := core.ValidateName("profile", args[0]); err != nil {
			return err
		}
		if f.settings, err = f.parseSettings(cmd); err != nil {
			return err
		}
		return f.login.validate()
	}
	f.addTo(cmd)
	return cmd
}

func (f *profileFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false // in groups, there being so many
	addReasonFlag(cmd, &f.settings.Reason)
	flags.BoolVar(&f.replace, "replace", false, "start over: what is not given goes back to its default, the password too")
	f.login.addTo(cmd)
	flags.Var((*nonEmpty)(&f.settings.StartURL), "start-url", "the `URL` that is open in a fork (default: the check's, or where a form login ends)")
	flags.Var((*nonEmpty)(&f.check.URL), "check-url", "check the login by loading `URL` (default: the start URL)")
	flags.Var((*nonEmpty)(&f.check.LoginURL), "login-url", "landing on a URL that starts with `URL` means logged out")
	flags.Var((*nonEmpty)(&f.check.Selector), "selector", "a `CSS` selector that matches only when logged in")
	flags.BoolVar(&f.check.None, "no-check", false, "hand out the login unchecked, so that a task may run logged out and still exit with 0")
	flags.Var(&f.maxAge, "max-age", "a fork may trust a check that is younger than this; 0 is never (default 30s)")
	flags.Var(&f.refresh, "refresh", "log in and rebuild this often (default: only ahead of a cookie's expiry)")
	flags.BoolVar(&f.sealed, "sealed", false, "keep HttpOnly cookies in the gateway, where no fork can read them")
	flags.Var((*nonEmpty)(&f.settings.OrderRequests), "order-requests", "with --sealed, `WHEN` to send the forks' requests one at a time: auto (default), always or never")
	flags.BoolVar(&f.settings.Exclusive, "exclusive", false, "run one sandbox at a time, and write its login state back")
	flags.BoolVar(&f.settings.KeepMachine, "keep-machine", false, "capture the machine that logged in, whose memory may hold the password")
	flags.Var((*nonEmpty)(&f.settings.Template), "template", "the template's `NAME` (default browser)")
	f.network.addTo(cmd, "the hosts that its login and its start page use")
	f.proxy.addTo(cmd)
	addBrowserFlags(cmd, &f.settings.BrowserSettings)
}

func (f *profileFlags) parseSettings(cmd *cobra.Command) (settings client.ProfileSettings, err error) {
	settings = f.settings
	switch order := settings.OrderRequests; {
	case order != "" && !slices.Contains([]string{"auto", "always", "never"}, order):
		return settings, fmt.Errorf("--order-requests takes auto, always or never, and not %q", order)
	case f.check.None && countGiven(f.check.URL, f.check.LoginURL, f.check.Selector) > 0:
		return settings, errors.New("--no-check contradicts --check-url, --login-url and --selector; drop one")
	}
	settings.RefreshSeconds = int(f.refresh)
	if f.sealed {
		settings.Cookies = sealedCookies
	}
	if f.check.MaxAgeSeconds = ifChanged(cmd, "max-age", int(f.maxAge)); f.check != (client.Check{}) {
		settings.Check = &f.check
	}
	settings.Network, err = f.network.change()
	return settings, err
}

// request describes a whole profile.
func (f *profileFlags) request(cmd *cobra.Command, app *app) (req client.ProfileRequest, err error) {
	switch {
	case strings.TrimSpace(f.settings.Reason) == "":
		return req, errors.New("say why the login is kept, with --reason")
	case f.settings.OrderRequests != "" && !f.sealed:
		return req, errors.New("--order-requests needs --sealed")
	}
	req = client.ProfileRequest{ProfileSettings: f.settings, Proxy: f.proxy.request(app)}
	req.Login, req.Logout, err = f.login.request(cmd, app, client.Profile{})
	if f.replace {
		// The server erases a stored password or policy only when it is told to.
		req.Login = cmp.Or(req.Login, &client.Login{})
		req.Network = cmp.Or(req.Network, &client.Network{})
		req.Network.Learnt = !req.Network.Open && req.Network.Allow == nil
	}
	return req, err
}
