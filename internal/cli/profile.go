package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"cubby/client"
)

func newProfileCommand(app *app) *cobra.Command {
	return group("profile", "Manage profiles: saved logins from which sandboxes are forked",
		newProfileSetCommand(app),
		listCommand(app, "list", "List profiles", takes(0, 0), profileColumns,
			func(ctx context.Context, c *client.Client, _ []string) ([]client.Profile, error) {
				return c.ListProfiles(ctx)
			}),
		newProfileGetCommand(app),
		newProfileLoginCommand(app),
		newProfileCheckCommand(app),
		newProfileCodeCommand(app),
		app.commandForEach("forget-passkeys NAME...", "Delete profiles' passkeys; the sites will still list them",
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
		newRevokingCommand(app, "delete NAME...", "Revoke profiles, and delete them",
			"deleted", (*client.Client).DeleteProfile),
		newProfileImportCommand(app),
		app.command("export NAME", "Print a profile's login as Playwright's storageState, without sealed cookies",
			takes(1, 1),
			func(ctx context.Context, c *client.Client, args []string) error {
				state, err := c.ExportProfileCookies(ctx, args[0])
				if err != nil {
					return err
				}
				return printState(app.Streams, state)
			}),
		newProfileScreenshotCommand(app),
	)
}

// profileAction is a method of the client that does something to a profile.
type profileAction func(c *client.Client, ctx context.Context, name string) (client.ProfileOutcome, error)

func newProfileRollbackCommand(app *app) *cobra.Command {
	var req client.RollbackRequest
	cmd := createCommand(app, "rollback NAME", "Go back to an earlier generation, and print its number", takes(1, 1),
		func(outcome client.ProfileOutcome) string { return strconv.Itoa(outcome.Generation) },
		func(ctx context.Context, c *client.Client, args []string) (client.ProfileOutcome, error) {
			return c.RollbackProfile(ctx, args[0], req)
		})
	cmd.Flags().Var((*positive)(&req.Generation), "generation",
		"go back to generation `N` (default: the previous generation)")
	return cmd
}

// newRevokingCommand returns a command that fails if a site may not have ended its session.
func newRevokingCommand(app *app, use, short, done string, act profileAction) *cobra.Command {
	return app.commandForEach(use, short, func(c *client.Client, ctx context.Context, name string) error {
		outcome, err := act(c, ctx, name)
		if err != nil {
			return err
		}
		if outcome.LogoutError != "" {
			return fmt.Errorf("warning: the profile was %s, but the site may still honour its session; "+
				"end that at the site: %s", done, outcome.LogoutError)
		}
		return nil
	})
}
