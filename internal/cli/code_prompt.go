package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cubby/client"
)

const profileCodeHelp = `Give a login the one-time code that came by e-mail or SMS.

The login must be waiting for it, as "cubby profile get" shows. With no CODE, it
is taken from standard input, or asked for at a terminal.`

func newProfileCodeCommand(app *app) *cobra.Command {
	var code string
	cmd := app.command("code NAME [CODE]", "Give a waiting login the code that came by e-mail or SMS", takes(1, 2),
		func(ctx context.Context, c *client.Client, args []string) error {
			_, err := c.GiveCode(ctx, args[0], code)
			return err
		})
	cmd.Long = profileCodeHelp
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 2 { // the extra argument is not repeated, since it is part of a code
			return errors.New("give only the profile's name and the code; quote a code that has spaces")
		}
		return takes(1, 2)(cmd, args)
	}
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		code, err = app.codeArgument(cmd.Context(), args)
		if err == nil && code == "" {
			return errors.New("the code is empty; give it after the profile's name, or on standard input")
		}
		return err
	}
	return cmd
}

// codeArgument returns the code of `cubby profile code`: the second argument, or else a line of standard input.
func (a *app) codeArgument(ctx context.Context, args []string) (string, error) {
	if len(args) == 2 {
		return cleanCode(args[1]), nil
	}
	text, err := a.readHidden(ctx, "Code for "+args[0]+": ")
	return cleanCode(firstLine(text)), err
}

// cleanCode drops the spaces around a code, and the byte order mark that some programs put before their output.
func cleanCode(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }

// askForCode tells the user of a profile's request for a code, and passes on the answer if standard input can give one.
// Its context ends when the request does, such as when the code has come from the console.
func (a *app) askForCode(ctx context.Context, c *client.Client, profile client.Profile) {
	request := fmt.Sprintf("profile %s needs %s", profile.Name, describeCodeRequest(*profile.CodeRequest))
	terminal := asTerminal(a.stdin)
	if terminal == nil || isBackgroundJob(terminal) {
		a.warn("%s; to give it: cubby profile code %s", request, profile.Name)
		if a.codesArePiped && terminal == nil {
			a.relayCode(ctx, c, profile.Name)
		}
		return
	}
	// An earlier line must not be taken for the code, and half a code must not reach the user's shell.
	discardTyped(terminal)
	defer discardTyped(terminal)
	a.warn("%s; type it here and press Enter", request)
	typed := a.relayCode(ctx, c, profile.Name)
	switch {
	case typed:
	case ctx.Err() != nil:
		a.warn("no longer asking for the code of profile %s", profile.Name)
	default:
		a.warn("to give the code from another terminal: cubby profile code %s", profile.Name)
	}
}

// relayCode reads lines of standard input until the server takes one as the code. It returns false if input or ctx ends first.
func (a *app) relayCode(ctx context.Context, c *client.Client, profile string) bool {
	for {
		line, err := readLine(ctx, a.stdin)
		if err != nil {
			return false
		}
		code := cleanCode(line)
		if code == "" {
			continue
		}
		_, err = c.GiveCode(ctx, profile, code)
		switch {
		case err == nil || ctx.Err() != nil:
			return true
		case client.ErrorCode(err) == client.CodeConflict:
			a.warn("the code was not used, because profile %s no longer waits for one", profile)
			return true
		}
		a.warn("the code was not taken, so give it again: %v", err)
	}
}

// describeCodeRequest says what a login waits for, until when, and in which words the site asks.
func describeCodeRequest(request client.CodeRequest) string {
	text := fmt.Sprintf("a one-time code by %s for %s", request.ExpiresAt.Local().Format(time.TimeOnly), request.URL)
	if request.Prompt != "" {
		text += fmt.Sprintf(", which says %q", request.Prompt)
	}
	return text
}
