package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/codeprompt"
	"cubby/internal/cli/task"
)

const checkLoginHelp = `Ask the site whether a sandbox is still logged in, and renew the login if it is not.

The command prints the login's state: valid, renewed, unchecked or required.

The exit code is 75 if the sandbox was logged out at any time since it started or
since the previous check, so that its work cannot be trusted. It is 1 if the check
itself failed.`

func newCheckLoginCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := app.command("check-login ID", "Check that a sandbox has kept its login, and print the login", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			stopWatching := app.launcher(c).WatchForCodes(ctx, codeprompt.ProfileOfSandbox(args[0]))
			check, err := c.CheckLogin(ctx, args[0])
			stopWatching()
			if err != nil {
				return fmt.Errorf("the login could not be checked: %w", err)
			}
			err = app.printLoginCheck(check, asJSON)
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

func (a *app) printLoginCheck(check client.LoginCheck, asJSON bool) error {
	switch {
	case asJSON:
		return a.PrintJSON(check)
	case check.Login == "":
		a.Note("the sandbox has no profile, so it has no login to check")
		return nil
	}
	return a.PrintLine(check.Login)
}
