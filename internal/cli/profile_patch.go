package cli

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/spf13/cobra"

	"cubby/client"
)

// setProfile creates a profile, or changes only the settings that the flags name.
func (f *profileFlags) setProfile(
	ctx context.Context, cmd *cobra.Command, app *app, c *client.Client, name string,
) (client.Profile, error) {
	stored, err := c.GetProfile(ctx, name)
	isNew := client.ErrorCode(err) == client.CodeProfileNotFound
	if err != nil && !isNew {
		return client.Profile{}, err
	}
	if isNew || f.replace {
		request, err := f.request(cmd, app)
		if err != nil {
			return client.Profile{}, err
		}
		request.Writes, err = f.writes.put(orZero(stored.Writes))
		if err != nil {
			return client.Profile{}, err
		}
		return c.PutProfile(ctx, name, request)
	}
	patch, err := f.patch(cmd, app, stored)
	if err != nil {
		return client.Profile{}, err
	}
	return c.UpdateProfile(ctx, name, patch)
}

// patch returns a change that has only the settings for which the user gave a flag.
func (f *profileFlags) patch(
	cmd *cobra.Command, app *app, stored client.Profile,
) (patch client.ProfilePatch, err error) {
	given := cmd.Flags().Changed
	settings := f.settings
	patch = client.ProfilePatch{
		Reason:          ifChanged(cmd, "reason", settings.Reason),
		Template:        ifChanged(cmd, "template", settings.Template),
		Network:         settings.Network,
		StartURL:        ifChanged(cmd, "start-url", settings.StartURL),
		RefreshSeconds:  ifChanged(cmd, "refresh", settings.RefreshSeconds),
		OrderRequests:   settings.OrderRequests,
		Exclusive:       ifChanged(cmd, "exclusive", settings.Exclusive),
		KeepMachine:     ifChanged(cmd, "keep-machine", settings.KeepMachine),
		BrowserSettings: settings.BrowserSettings,
		Proxy:           f.proxy.request(app),
	}
	patch.Network = f.withFlagsTurnedOff(patch.Network, given, orZero(stored.Network))
	if given("sealed") {
		patch.Cookies = "guest"
	}
	if f.sealed {
		patch.Cookies = sealedCookies
	}
	if slices.ContainsFunc([]string{"no-check", "check-url", "login-url", "selector", "max-age"}, given) {
		patch.Check = &client.CheckPatch{
			None:          ifChanged(cmd, "no-check", f.check.None),
			URL:           ifChanged(cmd, "check-url", f.check.URL),
			LoginURL:      ifChanged(cmd, "login-url", f.check.LoginURL),
			Selector:      ifChanged(cmd, "selector", f.check.Selector),
			MaxAgeSeconds: f.check.MaxAgeSeconds,
		}
	}
	patch.Writes, err = f.writes.patch(orZero(stored.Writes))
	if err != nil {
		return patch, err
	}
	patch.Login, patch.Logout, err = f.login.request(cmd, app, stored)
	if err != nil {
		return patch, err
	}
	if reflect.ValueOf(patch).IsZero() {
		return patch, fmt.Errorf("profile %s exists, and no flag names a change; "+
			"for a new password, give --new-password", stored.Name)
	}
	return patch, nil
}

// withFlagsTurnedOff adds the effect of --open=false and --report-only=false to a change of policy.
// They go back to the profile's own allow list, or if it has none, to the hosts learnt from its login.
func (f *profileFlags) withFlagsTurnedOff(
	change *client.Network, given func(string) bool, stored client.Network,
) *client.Network {
	closes := given("open") && !f.network.open && stored.Open
	enforces := given("report-only") && !f.network.reportOnly && stored.ReportOnly
	next := orZero(change)
	if (!closes && !enforces) || next.Open || next.Allow != nil {
		return change
	}
	switch {
	case stored.Open && !closes:
		next.Open = true
	case stored.Open || stored.Learnt:
		next.Learnt = true
	default:
		next.Allow = stored.Allow
	}
	return &next
}
