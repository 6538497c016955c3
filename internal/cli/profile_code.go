package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/codeprompt"
	"cubby/internal/cli/stdio"
)

const profileCodeHelp = `Give a login the one-time code that came by e-mail or SMS.

The login must be waiting for a code; "cubby profile get" shows whether it is.
Without CODE, the code is read from standard input, or asked for at a terminal.`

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
		code, err = codeArgument(cmd.Context(), app.Streams, args)
		if err != nil {
			return err
		}
		if code == "" {
			return errors.New("the code is empty; give it after the profile's name, or on standard input")
		}
		return nil
	}
	return cmd
}

// codeArgument returns the code of `cubby profile code`: the second argument, or else a line of standard input.
func codeArgument(ctx context.Context, streams *stdio.Streams, args []string) (string, error) {
	if len(args) == 2 {
		return codeprompt.Clean(args[1]), nil
	}
	text, err := streams.ReadHidden(ctx, "Code for "+args[0]+": ")
	return codeprompt.Clean(stdio.FirstLine(text)), err
}
