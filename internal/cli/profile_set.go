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

const profileSetHelp = `Create a profile, or change the settings that the flags name. A new profile needs --reason.

With --replace, every setting that is not given goes back to its default. The command
keeps the current login and does not log in. That happens at first use, or with
"cubby profile login".

A profile logs in with a --script or at a --form. With neither, give it a login with
"cubby profile import" or "cubby profile login --interactive". The --form may be the
site's own form, lead to single sign-on, or ask for HTTP Basic.

Without --allow or --open, the profile's sandboxes reach only the hosts that its first
login and its start page used. That list is learnt once, and --allow-also adds to it.
With --allow, include the host of any single sign-on provider.

--allow-write, --ask-write and --deny-write add to the profile's write rules. --writes
replaces them all, and --no-write-rules removes them. --replace alone keeps them.

A form's password comes from --password-secret, or else ` + passwordVariable + `, or else
the first line of standard input, so you can pipe in a password manager's output. It
never comes from an argument, which other users of the machine could see. A profile
keeps its stored password unless you supply another together with --new-password,
--form, --user or --password-host.

The TOTP seed comes from --totp-secret, or else ` + totpSeedVariable + `.

Cubby works out how to check the login. If it cannot, the login fails and the error
names the flag to give.`

const profileSetExample = `  cubby profile set shop --reason orders --form https://shop.example/login --user ann
  pass show shop | cubby profile set shop --reason orders --form https://shop.example --user ann
  cubby profile set shop --allow-also cdn.example --refresh 1h
  cubby profile set shop --sealed --read-only --allow-write 'POST https://shop.example/search'
  cubby profile set shop --reason orders --script login.py --secret SHOP_PASSWORD \
    --start-url https://shop.example/account`

type profileFlags struct {
	settings        client.ProfileSettings
	check           client.Check
	network         networkFlags
	writes          profileWriteFlags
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
	cmd = app.command("set NAME", "Create a profile, or change its settings", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			profile, err := f.setProfile(ctx, cmd, app, c, args[0])
			if err != nil {
				return err
			}
			f.writes.warnOfGaps(app.Streams, profile)
			if asJSON {
				return app.PrintJSON(profile)
			}
			return printFilledDetails(app, profileSummary, profile)
		})
	addJSONFlag(cmd, &asJSON)
	cmd.Aliases = []string{"create"}
	cmd.Long = profileSetHelp
	cmd.Example = profileSetExample
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 { // the error does not repeat the extra argument, since it may be a password
			return errors.New("give only the profile's name; quote a --reason of several words, " +
				"and put a password in " + passwordVariable)
		}
		return takes(1, 1)(cmd, args)
	}
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := core.ValidateName("profile", args[0]); err != nil {
			return err
		}
		f.settings, err = f.parseSettings(cmd)
		if err != nil {
			return err
		}
		if err := f.writes.parse(cmd); err != nil {
			return err
		}
		return f.login.validate()
	}
	f.addTo(cmd)
	return cmd
}

func (f *profileFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false // the many flags are easier to read in groups
	addReasonFlag(cmd, &f.settings.Reason)
	flags.BoolVar(&f.replace, "replace", false, "reset every setting that is not given, including the password")
	f.login.addTo(cmd)
	flags.Var((*nonEmpty)(&f.settings.StartURL), "start-url",
		"the `URL` that is open in a fork (default: the check's URL, or where a form login ends)")
	flags.Var((*nonEmpty)(&f.check.URL), "check-url", "check the login by loading `URL` (default: the start URL)")
	flags.Var((*nonEmpty)(&f.check.LoginURL), "login-url", "a page whose address starts with `URL` means logged out")
	flags.Var((*nonEmpty)(&f.check.Selector), "selector", "a `CSS` selector that matches only when logged in")
	flags.BoolVar(&f.check.None, "no-check", false,
		"never check the login, so a task may run logged out and still exit with 0")
	flags.Var(&f.maxAge, "max-age", "a fork reuses a check that is newer than this; 0 checks every fork (default: 30s)")
	flags.Var(&f.refresh, "refresh", "log in again this often (default: only before a cookie expires)")
	flags.BoolVar(&f.sealed, "sealed", false, "keep HttpOnly cookies in the gateway, where no fork can read them")
	flags.Var((*nonEmpty)(&f.settings.OrderRequests), "order-requests",
		"with --sealed: `WHEN` to send the forks' requests one at a time: auto, always or never (default: auto)")
	flags.BoolVar(&f.settings.Exclusive, "exclusive", false,
		"run one sandbox at a time, and save its login state back to the profile")
	flags.BoolVar(&f.settings.KeepMachine, "keep-machine", false,
		"snapshot the very machine that logged in; its memory may hold the password")
	flags.Var((*nonEmpty)(&f.settings.Template), "template", "use the template `NAME` (default: browser)")
	f.network.addTo(cmd, "the hosts that its login and its start page use")
	f.writes.addTo(cmd)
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
	f.check.MaxAgeSeconds = ifChanged(cmd, "max-age", int(f.maxAge))
	if f.check != (client.Check{}) {
		settings.Check = &f.check
	}
	settings.Network, err = f.network.change()
	return settings, err
}

// request returns the whole profile that the flags describe.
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
