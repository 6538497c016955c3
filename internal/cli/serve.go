package cli

import (
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cubby/internal/server"
)

const serveHelp = `Run the server.

Each flag also has an environment variable, such as CUBBY_DATA_DIR for --data-dir, and
a key in the config file. A flag overrides its variable, which overrides the file.

CUBBY_API_KEY is the first admin key. If it is unset, the server creates a key and
saves it for the CLI on this machine.

Stopping the server saves its sandboxes and leaves them paused. The next start
adopts them.`

func newServeCommand() *cobra.Command {
	var settings server.Settings
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long:  serveHelp,
		Args:  takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := settings.Resolve(); err != nil {
				return err
			}
			// The server logs straight to os.Stderr, because the CLI's writer stops waiting after the first signal.
			return server.Run(cmd.Context(), &settings, os.Stderr)
		},
	}
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	settings.AddFlags(flags)
	cmd.Flags().AddFlagSet(flags)
	return cmd
}
