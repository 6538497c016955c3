package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/codeprompt"
	"cubby/internal/cli/launch"
	"cubby/internal/cli/readable"
	"cubby/internal/cli/writerules"
)

var profileColumns = []column[client.Profile]{
	{"name", func(p client.Profile) any { return p.Name }},
	{"status", func(p client.Profile) any { return p.Status }},
	{"method", func(p client.Profile) any { return p.LoginMethod }},
	{"generation", func(p client.Profile) any { return p.Generation }},
	{"checked", func(p client.Profile) any { return p.CheckedAt }},
	{"last use", func(p client.Profile) any { return p.LastUsedAt }},
	{"reason", func(p client.Profile) any { return p.Reason }},
}

// profileSummary is what `cubby profile set` prints.
var profileSummary = []column[client.Profile]{
	{"name", func(p client.Profile) any { return p.Name }},
	{"status", func(p client.Profile) any { return p.Status }},
	{"method", func(p client.Profile) any { return p.LoginMethod }},
	{"user", func(p client.Profile) any { return p.User }},
	{"allow", func(p client.Profile) any { return formatProfileAllow(p) }},
	{"writes", func(p client.Profile) any { return writerules.Lines(p.Writes) }},
	{"check", func(p client.Profile) any { return formatNoCheck(p) }},
	{"warning", func(p client.Profile) any { return clierr.WithFlagNames(p.Warning) }},
	{"next", func(p client.Profile) any { return nextCommands(p) }},
}

// profileDetails is what `cubby profile get` prints. A row whose value is zero is left out.
var profileDetails = slices.Concat(profileColumns, profileStateDetails, profileSiteDetails, profileSettingDetails,
	browserColumns(func(p client.Profile) client.BrowserSettings { return p.BrowserSettings }))

var profileStateDetails = []column[client.Profile]{
	{"user", func(p client.Profile) any { return p.User }},
	{"passkeys", func(p client.Profile) any { return formatPasskeys(p.Passkeys) }},
	{"waiting for", func(p client.Profile) any { return formatCodeRequest(p) }},
	{"failure", func(p client.Profile) any { return clierr.WithFlagNames(p.Failure) }},
	{"cause", func(p client.Profile) any { return p.Cause }},
	{"warning", func(p client.Profile) any { return clierr.WithFlagNames(p.Warning) }},
	{"screenshot", func(p client.Profile) any { return p.Screenshot != "" }},
	{"failed logins", func(p client.Profile) any { return p.FailedLogins }},
	{"next retry", func(p client.Profile) any { return p.RetryAt }},
	{"next refresh", func(p client.Profile) any { return p.RefreshAt }},
	{"created", func(p client.Profile) any { return p.CreatedAt }},
}

// profileSiteDetails show the site's pages as the user set them, or otherwise as Cubby learnt them from logins.
var profileSiteDetails = []column[client.Profile]{
	{"start page", func(p client.Profile) any { return cmp.Or(p.StartURL, orZero(p.Learnt).StartURL) }},
	{"check", func(p client.Profile) any { return formatNoCheck(p) }},
	{"check page", func(p client.Profile) any { return cmp.Or(orZero(p.Check).URL, orZero(p.Learnt).CheckURL) }},
	{"selector", func(p client.Profile) any { return orZero(p.Check).Selector }},
	{"evidence", func(p client.Profile) any { return orZero(p.Learnt).Evidence }},
	{"login page", func(p client.Profile) any { return cmp.Or(orZero(p.Check).LoginURL, orZero(p.Learnt).LoginURL) }},
	{"login hosts", func(p client.Profile) any { return strings.Join(orZero(p.Learnt).LoginHosts, ", ") }},
	{"password host", func(p client.Profile) any { return orZero(p.Learnt).PasswordHost }},
	{"HTTP Basic", func(p client.Profile) any { return orZero(p.Learnt).HTTPBasic }},
	{"sites", func(p client.Profile) any { return strings.Join(p.Sites, ", ") }},
}

var profileSettingDetails = []column[client.Profile]{
	{"template", func(p client.Profile) any { return cmp.Or(p.Template, launch.DefaultTemplate) }},
	{"max age", func(p client.Profile) any { return formatMaxAge(orZero(p.Check).MaxAgeSeconds) }},
	{"refresh every", func(p client.Profile) any { return formatRefresh(p.RefreshSeconds) }},
	{"sealed", func(p client.Profile) any { return p.Cookies == sealedCookies }},
	{"order requests", func(p client.Profile) any { return p.OrderRequests }},
	{"exclusive", func(p client.Profile) any { return p.Exclusive }},
	{"keep machine", func(p client.Profile) any { return p.KeepMachine }},
	{"allow", func(p client.Profile) any { return formatProfileAllow(p) }},
	{"deny", func(p client.Profile) any { return strings.Join(orZero(p.Network).Deny, ", ") }},
	{"report only", func(p client.Profile) any { return orZero(p.Network).ReportOnly }},
	{"max KiB a second", func(p client.Profile) any { return orZero(p.Network).MaxKBPerSecond }},
	{"writes", func(p client.Profile) any { return writerules.Lines(p.Writes) }},
	{"proxy", func(p client.Profile) any { return p.Proxy }},
}

func generationColumns(inService int) []column[client.Generation] {
	return []column[client.Generation]{
		{"generation", func(g client.Generation) any { return g.Number }},
		{"in service", func(g client.Generation) any { return g.Number == inService }},
		{"source", func(g client.Generation) any { return g.Source }},
		{"dead", func(g client.Generation) any { return g.Dead }},
		{"size", func(g client.Generation) any { return readable.Bytes(g.SizeBytes) }},
		{"created", func(g client.Generation) any { return g.CreatedAt }},
	}
}

func newProfileGetCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := app.command("get NAME", "Describe a profile and its generations", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			profile, err := c.GetProfile(ctx, args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return app.PrintJSON(profile)
			}
			err = printFilledDetails(app, profileDetails, profile)
			if err != nil || len(profile.Generations) == 0 {
				return err
			}
			if err := app.PrintLine(""); err != nil {
				return err
			}
			return printList(app, false, generationColumns(profile.Generation), profile.Generations)
		})
	addJSONFlag(cmd, &asJSON)
	return cmd
}

// nextCommands are the commands that a user who has just set a profile is likely to want.
func nextCommands(p client.Profile) []string {
	usable := p.Status == "ready" || launch.WillLogIn(p)
	switch {
	case usable:
		return []string{"cubby run --profile " + p.Name + " SCRIPT"}
	case p.LoginMethod == cookiesMethod:
		return []string{
			"cubby profile login " + p.Name + " --interactive",
			"or cubby profile import " + p.Name + " FILE",
		}
	}
	return []string{"cubby profile login " + p.Name}
}

func formatProfileAllow(p client.Profile) string {
	network := orZero(p.Network)
	if network.Learnt && p.Generation == 0 && len(network.Allow) > 0 {
		return strings.Join(network.Allow, ", ") + ", and the hosts that its first login and its start page use"
	}
	return formatAllow(network)
}

func formatNoCheck(p client.Profile) string {
	if !orZero(p.Check).None {
		return ""
	}
	return "none, so a task may run logged out"
}

func formatPasskeys(passkeys []client.Passkey) string {
	var sites []string
	for _, passkey := range passkeys {
		sites = append(sites, passkey.Site)
	}
	return strings.Join(sites, ", ")
}

func formatCodeRequest(p client.Profile) string {
	if p.CodeRequest == nil {
		return ""
	}
	return fmt.Sprintf("%s; to give it: cubby profile code %s", codeprompt.Describe(*p.CodeRequest), p.Name)
}

func formatRefresh(seconds int) string {
	if seconds == 0 {
		return ""
	}
	return readable.Seconds(seconds)
}

func formatMaxAge(n *int) string {
	switch {
	case n == nil:
		return ""
	case *n == 0:
		return "0, so every fork is checked"
	}
	return readable.Seconds(*n)
}
