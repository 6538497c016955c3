package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/codeprompt"
	"cubby/internal/cli/stdio"
	"cubby/internal/cli/task"
)

const checkLoginHelp = `Ask the site whether a sandbox is still logged in, and renew the login if it is not.

The command prints the login's state: valid, renewed, unchecked or required.

The exit code is 75 if the sandbox was logged out at any time since it started or
since the previous check, so that its work cannot be trusted. It is 1 if the check
itself failed.`

func newCheckLoginCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := app.command("check-login ID", "Check that a sandbox is still logged in, and print the result", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			stopWatching := newLauncher(app.Streams, c).WatchForCodes(ctx, codeprompt.ProfileOfSandbox(args[0]))
			check, err := c.CheckLogin(ctx, args[0])
			stopWatching()
			if err != nil {
				return fmt.Errorf("the login could not be checked: %w", err)
			}
			err = printLoginCheck(app.Streams, check, asJSON)
			if err != nil {
				return err
			}
			verdict := task.VerdictOfCheck(check)
			if verdict.LoggedOut {
				app.Warn("%s", verdict.Problem)
				return clierr.ExitLoggedOut
			}
			return nil
		})
	cmd.Long = checkLoginHelp
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func printLoginCheck(streams *stdio.Streams, check client.LoginCheck, asJSON bool) error {
	switch {
	case asJSON:
		return streams.PrintJSON(check)
	case check.Login == "":
		streams.Note("the sandbox has no profile, so it has no login to check")
		return nil
	}
	return streams.PrintLine(check.Login)
}
