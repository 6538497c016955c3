package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
)

func newProfileCommand(app *app) *cobra.Command {
	return group("profile", "Manage logins to sites, which sandboxes are forked from",
		newProfileSetCommand(app),
		listing(app, "list", "List profiles", takes(0, 0), profileColumns,
			func(ctx context.Context, c *client.Client, _ []string) ([]client.Profile, error) {
				return c.ListProfiles(ctx)
			}),
		newProfileGetCommand(app),
		newProfileLoginCommand(app),
		newProfileCheckCommand(app),
		newProfileCodeCommand(app),
		app.commandForEach("forget-passkeys NAME...", "Delete profiles' passkeys; the sites go on listing them",
			func(c *client.Client, ctx context.Context, name string) error {
				_, err := c.ForgetPasskeys(ctx, name)
				return err
			}),
		app.commandForEach("reset NAME...", "Forget profiles' logins, so that their next use logs in",
			func(c *client.Client, ctx context.Context, name string) error {
				_, err := c.ResetProfile(ctx, name)
				return err
			}),
		newProfileRollbackCommand(app),
		newRevokingCommand(app, "revoke NAME...", "Log profiles out, destroy their forks, and purge their snapshots",
			"revoked", (*client.Client).RevokeProfile),
		newRevokingCommand(app, "delete NAME...", "Revoke profiles, and remove them", "deleted", (*client.Client).DeleteProfile),
		newProfileImportCommand(app),
		app.command("export NAME", "Print a profile's login as Playwright's storageState, without sealed cookies", takes(1, 1),
			func(ctx context.Context, c *client.Client, args []string) error {
				return app.printState(c.ExportProfileCookies(ctx, args[0]))
			}),
		newProfileScreenshotCommand(app),
	)
}

// profileAction is a method of the client that does something to a profile.
type profileAction func(c *client.Client, ctx context.Context, name string) (client.ProfileOutcome, error)

// prepareProfile bakes a profile's template in plain view, where the server would keep a request waiting for minutes.
// It returns the profile.
func (a *app) prepareProfile(ctx context.Context, c *client.Client, name, requiredIsolation string) (client.Profile, error) {
	profile, err := c.GetProfile(ctx, name)
	if err != nil {
		return profile, err
	}
	return profile, a.prepareUnlessReady(ctx, c, cmp.Or(profile.Template, defaultTemplate), requiredIsolation)
}

// noteLearntHosts shows what a profile may reach, if a login has just decided that. It is given the profile as it was before.
// It only informs, so it drops its error.
func (a *app) noteLearntHosts(ctx context.Context, c *client.Client, before client.Profile) {
	if !orZero(before.Network).Learnt {
		return
	}
	profile, err := c.GetProfile(ctx, before.Name)
	if err == nil && (before.Generation == 0 || !slices.Equal(orZero(profile.Network).Allow, before.Network.Allow)) {
		a.note("profile %s reaches only the hosts that its login used: %s", profile.Name, strings.Join(orZero(profile.Network).Allow, ", "))
	}
}

func newProfileRollbackCommand(app *app) *cobra.Command {
	var req client.RollbackRequest
	cmd := creation(app, "rollback NAME", "Put an earlier generation back into service, and print its number", takes(1, 1),
		func(outcome client.ProfileOutcome) string { return strconv.Itoa(outcome.Generation) },
		func(ctx context.Context, c *client.Client, args []string) (client.ProfileOutcome, error) {
			return c.RollbackProfile(ctx, args[0], req)
		})
	cmd.Flags().Var((*positive)(&req.Generation), "generation", "go back to generation `N` (default: the one before the current)")
	return cmd
}

// newRevokingCommand returns a command that fails if a site may not have ended its session.
func newRevokingCommand(app *app, use, short, done string, act profileAction) *cobra.Command {
	return app.commandForEach(use, short, func(c *client.Client, ctx context.Context, name string) error {
		outcome, err := act(c, ctx, name)
		if err == nil && outcome.LogoutError != "" {
			return fmt.Errorf("warning: the profile was %s, but the site may still honour its session; end that at the site: %s", done, outcome.LogoutError)
		}
		return err
	})
}
