package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/clierr"
	"cubby/internal/cli/codeprompt"
	"cubby/internal/cli/launch"
	"cubby/internal/cli/stdio"
)

const profileLoginHelp = `Log a profile in now.

If the site sends a code by e-mail or SMS, type it at the prompt, pipe it in as a line
of standard input, or give it with "cubby profile code".

With --interactive, the command prints a link and waits. At that link a person logs in
by hand, with whatever password, code or approval the site asks for. The profile then
holds the site's session, but not the password.

The command prints the login's state: valid, renewed or unchecked.`

// loginAction logs a profile in, or checks its login. before is the profile as it was before the action.
type loginAction func(
	ctx context.Context, c *client.Client, name string, before client.Profile,
) (client.ProfileOutcome, error)

// newLoginOutcomeCommand returns a command that runs act and prints the login's state: valid, renewed or unchecked.
// With readsPipe, a standard input that is not a terminal may supply one-time codes.
func newLoginOutcomeCommand(app *app, use, short string, readsPipe bool, act loginAction) *cobra.Command {
	cmd := createCommand(app, use, short, takes(1, 1), func(o client.ProfileOutcome) string { return o.Login },
		func(ctx context.Context, c *client.Client, args []string) (client.ProfileOutcome, error) {
			before, err := newLauncher(app.Streams, c).PrepareProfile(ctx, args[0], "")
			if err != nil {
				return client.ProfileOutcome{}, err
			}
			prompter := codeprompt.Prompter{Streams: app.Streams, Client: c, ReadsPipe: readsPipe}
			stopWatching := prompter.Watch(ctx, codeprompt.ProfileNamed(args[0]))
			outcome, err := act(ctx, c, args[0], before)
			stopWatching()
			if err != nil {
				return outcome, err
			}
			newLauncher(app.Streams, c).NoteLearntHosts(ctx, before)
			if outcome.Warning != "" {
				app.Warn("warning: %s", clierr.WithFlagNames(outcome.Warning))
			}
			return outcome, nil
		})
	cmd.Flags().BoolVarP(&app.Quiet, "quiet", "q", false, "print no progress")
	return cmd
}

func newProfileCheckCommand(app *app) *cobra.Command {
	return newLoginOutcomeCommand(app, "check NAME", "Check a profile's login, and renew it if it has ended", false,
		func(ctx context.Context, c *client.Client, name string, before client.Profile) (client.ProfileOutcome, error) {
			if launch.WillLogIn(before) {
				newLauncher(app.Streams, c).NoteLogin(name)
			}
			return c.CheckProfile(ctx, name)
		})
}

func newProfileLoginCommand(app *app) *cobra.Command {
	var (
		force, interactive bool
		req                client.InteractiveLoginRequest
	)
	cmd := newLoginOutcomeCommand(app, "login NAME", "Log a profile in now, automatically or by hand", true,
		func(ctx context.Context, c *client.Client, name string, before client.Profile) (client.ProfileOutcome, error) {
			if interactive {
				err := logInByHand(ctx, app.Streams, c, name, req)
				if err != nil {
					return client.ProfileOutcome{}, err
				}
				after, err := c.GetProfile(ctx, name)
				return client.ProfileOutcome{Profile: after, Login: outcomeOfLogin(before)}, err
			}
			if before.LoginMethod != cookiesMethod {
				newLauncher(app.Streams, c).NoteLogin(name)
			}
			return c.LoginProfile(ctx, name, force)
		})
	cmd.Long = profileLoginHelp
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !interactive && req != (client.InteractiveLoginRequest{}) {
			return usageError(cmd, errors.New("--url, --timeout and --passkey need --interactive"))
		}
		return nil
	}
	flags := cmd.Flags()
	flags.BoolVar(&force, "force", false, "try even after three failed logins in a row, which may lock the account")
	flags.BoolVarP(&interactive, "interactive", "i", false, "print a link at which a person logs in, and wait")
	flags.BoolVar(&req.Passkey, "passkey", false,
		"with --interactive: wait until the person has enrolled a passkey, which later logins use")
	flags.StringVar(&req.URL, "url", "",
		"with --interactive: start at this `URL` (default: the profile's form, or else its start page)")
	flags.Var((*seconds)(&req.TimeoutSeconds), "timeout", "with --interactive: wait this long (default: 15m)")
	cmd.MarkFlagsMutuallyExclusive("force", "interactive")
	return cmd
}

// outcomeOfLogin returns the state of a login that has succeeded, given the profile as it was before.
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
func logInByHand(
	ctx context.Context, streams *stdio.Streams, c *client.Client, name string, req client.InteractiveLoginRequest,
) (err error) {
	login, err := c.BeginInteractiveLogin(ctx, name, req)
	if err != nil {
		return err
	}
	id := login.ID
	defer func() {
		if err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), launch.CleanupTimeout)
			defer cancel()
			_ = c.CancelInteractiveLogin(ctx, id) // if this fails, the login expires
		}
	}()
	streams.Note("open this link by %s, and log in; whoever has it can use the browser",
		login.ExpiresAt.Local().Format(time.TimeOnly))
	err = streams.PrintLine(login.LiveURL)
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
