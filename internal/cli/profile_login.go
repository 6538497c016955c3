package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"cubby/client"
)

const profileLoginHelp = `Log a profile in now.

If the site sends a code by e-mail or SMS, type it when you are asked, or pipe it
in as a line of standard input, or give it with "cubby profile code".

With --interactive, it prints a link at which a person logs in by hand, with
whatever password, code or approval the site asks for, and waits for that. The
profile then holds the site's token, and not the password.`

// loginAction logs a profile in, or checks its login. It is given the profile's name, and the profile as it was before.
type loginAction func(ctx context.Context, c *client.Client, name string, before client.Profile) (client.ProfileOutcome, error)

// newLoginOutcomeCommand returns a command that prints what became of a login: valid, renewed or unchecked.
func newLoginOutcomeCommand(app *app, use, short string, act loginAction) *cobra.Command {
	cmd := creation(app, use, short, takes(1, 1), func(outcome client.ProfileOutcome) string { return outcome.Login },
		func(ctx context.Context, c *client.Client, args []string) (client.ProfileOutcome, error) {
			before, err := app.prepareProfile(ctx, c, args[0], "")
			if err != nil {
				return client.ProfileOutcome{}, err
			}
			stopWatching := app.watchForCodes(ctx, c, profileNamed(args[0]))
			outcome, err := act(ctx, c, args[0], before)
			stopWatching()
			if err == nil {
				app.noteLearntHosts(ctx, c, before)
			}
			if outcome.Warning != "" {
				app.warn("warning: %s", withFlagNames(outcome.Warning))
			}
			return outcome, err
		})
	cmd.Flags().BoolVarP(&app.quiet, "quiet", "q", false, "print no progress")
	return cmd
}

// willLogIn reports whether the next use of a profile begins with a login.
func willLogIn(profile client.Profile) bool {
	return profile.LoginMethod != cookiesMethod && (profile.Status == "new" || profile.Status == "login_required")
}

// noteLogin explains the wait for a login.
func (a *app) noteLogin(profile string) {
	a.note("logging in to profile %s, which takes some seconds", profile)
}

func newProfileCheckCommand(app *app) *cobra.Command {
	return newLoginOutcomeCommand(app, "check NAME", "Check a profile's login, and renew it if it is dead",
		func(ctx context.Context, c *client.Client, name string, before client.Profile) (client.ProfileOutcome, error) {
			if willLogIn(before) {
				app.noteLogin(name)
			}
			return c.CheckProfile(ctx, name)
		})
}

func newProfileLoginCommand(app *app) *cobra.Command {
	var (
		force, interactive bool
		req                client.InteractiveLoginRequest
	)
	cmd := newLoginOutcomeCommand(app, "login NAME", "Log a profile in now, by itself or by hand",
		func(ctx context.Context, c *client.Client, name string, before client.Profile) (client.ProfileOutcome, error) {
			if interactive {
				err := app.logInByHand(ctx, c, name, req)
				if err != nil {
					return client.ProfileOutcome{}, err
				}
				after, err := c.GetProfile(ctx, name)
				return client.ProfileOutcome{Profile: after, Login: outcomeOfLogin(before)}, err
			}
			if before.LoginMethod != cookiesMethod {
				app.noteLogin(name)
			}
			return c.LoginProfile(ctx, name, force)
		})
	cmd.Long = profileLoginHelp
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		app.codesArePiped = true
		if !interactive && req != (client.InteractiveLoginRequest{}) {
			return usageError(cmd, errors.New("--url, --timeout and --passkey need --interactive"))
		}
		return nil
	}
	flags := cmd.Flags()
	flags.BoolVar(&force, "force", false, "try even after three failed logins in a row, at the risk of locking the account")
	flags.BoolVarP(&interactive, "interactive", "i", false, "print a link at which a person logs in, and wait for that")
	flags.BoolVar(&req.Passkey, "passkey", false, "stay open until the person has enrolled a passkey, with which later logins need nobody")
	flags.StringVar(&req.URL, "url", "", "begin at this `URL` (default: the profile's form, or else its start page)")
	flags.Var((*seconds)(&req.TimeoutSeconds), "timeout", "how long the person has (default: 15m)")
	cmd.MarkFlagsMutuallyExclusive("force", "interactive")
	return cmd
}

// outcomeOfLogin names a login that succeeded, given the profile as it was before.
func outcomeOfLogin(before client.Profile) string {
	switch {
	case orZero(before.Check).None:
		return "unchecked"
	case before.Generation > 0:
		return "renewed"
	}
	return "valid"
}

// logInByHand prints a link at which a person logs a profile in, and waits for the person.
func (a *app) logInByHand(ctx context.Context, c *client.Client, name string, req client.InteractiveLoginRequest) (err error) {
	login, err := c.BeginInteractiveLogin(ctx, name, req)
	if err != nil {
		return err
	}
	id := login.ID
	defer func() {
		if err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpLimit)
			defer cancel()
			_ = c.CancelInteractiveLogin(ctx, id) // or else it expires
		}
	}()
	a.note("open this link by %s, and log in; whoever has it can use the browser", login.ExpiresAt.Local().Format(time.TimeOnly))
	err = a.printLine(login.LiveURL)
	if err != nil {
		return err
	}
	login, err = c.AwaitInteractiveLogin(ctx, id)
	if err != nil {
		return err
	}
	if login.Status != "done" {
		return fmt.Errorf("profile %s is as it was: %s", name, login.Message)
	}
	return nil
}
