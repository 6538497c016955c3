package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"cubby/client"
)

const checkLoginHelp = `Ask the site whether a sandbox is still logged in, and renew its login if it is not.

It prints the login as it is now: valid, renewed, unchecked or required. The exit
code is 75 if the sandbox has been logged out since it started, or since the last
such check, so that its work cannot be trusted. It is 1 if the check failed.`

// loginVerdict says whether a task kept its login. The zero value means that nothing speaks against the task's results.
type loginVerdict struct {
	// problem says why the results cannot be trusted, and what to do.
	problem string
	// loggedOut is set if the login is known to have been lost.
	loggedOut bool
	// checkError is set if the login could not be checked.
	checkError error
}

// verdictOfExit judges by what the server saw of the sandbox's pages while a command ran.
func verdictOfExit(exit client.Exit) loginVerdict {
	if !exit.LoggedOut {
		return loginVerdict{}
	}
	problem := "logged out: a page was sent to the login page during the task, so its results cannot be trusted; "
	return loginVerdict{problem: problem + afterLogout(exit.Login), loggedOut: true}
}

// verdictOfCheck judges by the outcome of a check that was made after a task.
func verdictOfCheck(check client.LoginCheck, err error) loginVerdict {
	if err != nil {
		problem := "the login could not be checked after the task, so its results cannot be trusted: " + explain(err)
		return loginVerdict{problem: problem, checkError: err}
	}
	if !check.LoggedOut && check.Login != "required" {
		return loginVerdict{}
	}
	problem := "logged out: a check found that the sandbox had lost its login, so the task's results cannot be trusted; "
	return loginVerdict{problem: problem + afterLogout(check.Login), loggedOut: true}
}

// afterLogout says what to do about a task that was logged out, given the sandbox's login now.
func afterLogout(login string) string {
	switch login {
	case "valid", "renewed":
		return "the login is good again (" + login + "), so run it again"
	case "required":
		return "the login could not be renewed, and `cubby profile get` says why"
	}
	return "the login has not been checked since, so try `cubby profile check` before you run it again"
}

// judgeLogin says whether a task that has just ended kept its login.
// Watching pages misses a task that used curl or a single-page app, so it also asks the site.
func (t *task) judgeLogin(ctx context.Context, c *client.Client, sandbox client.Sandbox, exit client.Exit) loginVerdict {
	verdict := verdictOfExit(exit)
	if sandbox.Profile != "" && !exit.LoggedOut {
		check, err := c.CheckLogin(ctx, sandbox.ID)
		verdict = verdictOfCheck(check, err)
	}
	if t.logsOut {
		// The check was still needed: it keeps the next task from trusting the login that this one ended.
		return loginVerdict{}
	}
	return verdict
}

func newCheckLoginCommand(app *app) *cobra.Command {
	var asJSON bool
	cmd := app.command("check-login ID", "Check that a sandbox has kept its login, and print the login", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			stopWatching := app.watchForCodes(ctx, c, profileOfSandbox(args[0]))
			check, err := c.CheckLogin(ctx, args[0])
			stopWatching()
			if err != nil {
				return fmt.Errorf("the login could not be checked: %w", err)
			}
			err = app.printLoginCheck(check, asJSON)
			if err != nil {
				return err
			}
			verdict := verdictOfCheck(check, nil)
			if verdict.loggedOut {
				app.warn("%s", verdict.problem)
				return exitStatus(exitLoggedOut)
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
		return a.printJSON(check, "  ")
	case check.Login == "":
		a.note("the sandbox has no profile, so it has no login to check")
		return nil
	}
	return a.printLine(check.Login)
}
