package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/task"
)

func newProfileScreenshotCommand(app *app) *cobra.Command {
	var out nonEmpty
	cmd := app.command("screenshot NAME", "Save a screenshot of the page at which a profile's login failed", takes(1, 1),
		func(ctx context.Context, c *client.Client, args []string) error {
			png, err := c.ProfileScreenshot(ctx, args[0])
			if err != nil {
				return err
			}
			file := cmp.Or(string(out), args[0]+"-"+task.LoginScreenshot)
			return saveCapture(app.Streams, file, "a picture", png)
		})
	cmd.Flags().VarP(&out, "out", "o",
		"save the PNG as `FILE`; - is standard output (default: NAME-"+task.LoginScreenshot+")")
	return cmd
}
