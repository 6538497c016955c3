package task

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/launch"
	"cubby/internal/cli/transfer"
)

// LoginScreenshot is the name of the result file that shows the page at which a login failed.
const LoginScreenshot = "login-required.png"

// LoginVerdict says whether a task kept its login. The zero value means that the task's results can be trusted.
type LoginVerdict struct {
	// Problem says why the results cannot be trusted, and what to do.
	Problem string
	// LoggedOut is set if the login is known to have been lost.
	LoggedOut bool
	// CheckError is set if the login could not be checked.
	CheckError error
}

// verdictOfExit judges the login by the pages that the server saw while a command ran.
func verdictOfExit(exit client.Exit) LoginVerdict {
	if !exit.LoggedOut {
		return LoginVerdict{}
	}
	problem := "logged out: a page was sent to the login page during the task, so its results cannot be trusted; "
	return LoginVerdict{Problem: problem + adviceAfterLogout(exit.Login), LoggedOut: true}
}

// VerdictOfCheck judges the login by a check that was made after a task.
func VerdictOfCheck(check client.LoginCheck) LoginVerdict {
	if !check.LoggedOut && check.Login != "required" {
		return LoginVerdict{}
	}
	problem := "logged out: a check found that the sandbox had lost its login, so the task's results cannot be trusted; "
	return LoginVerdict{Problem: problem + adviceAfterLogout(check.Login), LoggedOut: true}
}

// adviceAfterLogout says what to do about a task that was logged out, given the current state of the sandbox's login.
func adviceAfterLogout(login string) string {
	switch login {
	case "valid", "renewed":
		return "the login is good again (" + login + "), so run it again"
	case "required":
		return "the login could not be renewed, and `cubby profile get` says why"
	}
	return "the login has not been checked since, so try `cubby profile check` before you run it again"
}

// checkLogin says whether a task that has just ended kept its login. It asks the site, because watching the
// browser's pages misses a task that used curl or a single-page app.
func (t *Task) checkLogin(
	ctx context.Context, c *client.Client, sandbox client.Sandbox, exit client.Exit,
) LoginVerdict {
	verdict := verdictOfExit(exit)
	if sandbox.Profile != "" && !exit.LoggedOut {
		verdict = askSite(ctx, c, sandbox.ID)
	}
	if t.LogsOut {
		// The check was still needed: it stops the next task from trusting the login that this task ended.
		return LoginVerdict{}
	}
	return verdict
}

func askSite(ctx context.Context, c *client.Client, sandboxID string) LoginVerdict {
	check, err := c.CheckLogin(ctx, sandboxID)
	if err != nil {
		const problem = "the login could not be checked after the task, so its results cannot be trusted: "
		return LoginVerdict{Problem: problem + clierr.Explain(err), CheckError: err}
	}
	return VerdictOfCheck(check)
}

// SaveLoginScreenshot saves the screenshot of a failed login in dir, if the failure has one.
// It returns the error to report in place of the failure.
func SaveLoginScreenshot(ctx context.Context, l launch.Launcher, failure error, dir string) error {
	profile := clierr.ProfileWithScreenshot(failure)
	if profile == "" {
		return failure
	}
	file := filepath.Join(dir, LoginScreenshot)
	if err := downloadScreenshot(ctx, l.Client, profile, file); err != nil {
		l.Warn("could not save the page at which the login failed: %v", err)
		return failure
	}
	// The failure is not wrapped, or clierr.Explain would tell the user to fetch the screenshot again.
	return fmt.Errorf("%s; the page at which it failed is saved as %s", failure.Error(), file)
}

func downloadScreenshot(ctx context.Context, c *client.Client, profile, file string) error {
	png, err := c.ProfileScreenshot(ctx, profile)
	if err != nil {
		return err
	}
	return transfer.SaveFile(file, 0o600, func(w io.Writer) error { // private, since it may show an account
		_, err := w.Write(png)
		return err
	})
}
