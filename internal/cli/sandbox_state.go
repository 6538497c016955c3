package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/codeprompt"
)

const resetHelp = `Discard a sandbox's memory and disk, and start it again from an earlier state.

Without a flag, the sandbox goes back to the template or snapshot that it was created
from. It keeps its id, its settings and its volumes. The volumes are not rolled back.`

func newHibernateCommand(app *app) *cobra.Command {
	var req client.HibernateRequest
	cmd := app.commandForEach("hibernate ID...", "Save sandboxes and free their memory, until they are next used",
		func(c *client.Client, ctx context.Context, sandboxID string) error {
			_, err := c.Hibernate(ctx, sandboxID, req)
			return err
		})
	addReasonFlag(cmd, &req.Reason)
	return cmd
}

func newWakeCommand(app *app) *cobra.Command {
	var skipLogin bool
	cmd := app.commandForEach("wake ID...", "Wake hibernated sandboxes now, rather than at next use",
		func(c *client.Client, ctx context.Context, sandboxID string) error {
			if skipLogin {
				_, err := c.WakeWithoutLogin(ctx, sandboxID)
				return err
			}
			stopWatching := newLauncher(app.Streams, c).WatchForCodes(ctx, codeprompt.ProfileOfSandbox(sandboxID))
			defer stopWatching()
			_, err := c.Wake(ctx, sandboxID)
			return err
		})
	cmd.Flags().BoolVar(&skipLogin, "skip-login", false, "do not check the login, to get at files even if it has ended")
	return cmd
}

func newSandboxResetCommand(app *app) *cobra.Command {
	var req client.ResetRequest
	cmd := app.command("reset ID", "Take a sandbox back to an earlier state", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			if req.Template != "" {
				if err := newLauncher(app.Streams, c).EnsureTemplate(ctx, req.Template, ""); err != nil {
					return err
				}
			}
			stopWatching := newLauncher(app.Streams, c).WatchForCodes(ctx, codeprompt.ProfileOfSandbox(args[0]))
			defer stopWatching()
			_, err := c.Reset(ctx, args[0], req)
			return err
		})
	cmd.Long = resetHelp
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if countGiven(req.Snapshot, req.BeforeHost, req.Template) > 1 {
			return errors.New("a sandbox goes back to one state; " +
				"give only one of --snapshot, --before-host and --template")
		}
		return nil
	}
	flags := cmd.Flags()
	flags.Var((*nonEmpty)(&req.Snapshot), "snapshot", "go back to this `SNAPSHOT`")
	flags.Var((*nonEmpty)(&req.BeforeHost), "before-host",
		"go back to the newest snapshot from before any contact with `HOST` or its subdomains")
	flags.Var((*nonEmpty)(&req.Template), "template", "start again from the current version of the template `NAME`")
	return cmd
}
