// Package cli is the cubby command.
//
// Standard output carries only what was asked for, so that it can be piped.
// Progress, warnings and errors go to standard error.
package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/sys/version"
)

// subcommands is the one list of what cubby can do.
func subcommands(app *app) []*cobra.Command {
	return []*cobra.Command{
		newRunCommand(app),
		newOpenCommand(app),
		newMCPCommand(app),
		newBatchCommand(app),
		newSandboxCommand(app),
		newBrowserCommand(app),
		newSnapshotCommand(app),
		newVolumeCommand(app),
		newProfileCommand(app),
		newCookiesCommand(app),
		newTemplateCommand(app),
		newSecretCommand(app),
		newRecordingCommand(app),
		newWebhookCommand(app),
		newHostCommand(app),
		newPersistedCommand(app),
		newKeyCommand(app),
		newTenantCommand(app),
		newServeCommand(),
		newDoctorCommand(app),
		newVersionCommand(app),
	}
}

// Main runs cubby with args, which exclude the program's name, and returns its exit code.
func Main(args []string) int {
	ctx, stop := catchSignals()
	defer stop()
	cubby := &app{
		stdin:       os.Stdin,
		stdout:      &interruptibleWriter{ctx, os.Stdout},
		stderr:      &interruptibleWriter{ctx, os.Stderr},
		fallbackURL: client.DefaultURL,
	}
	return cubby.execute(ctx, args)
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := group("cubby", "Give each browser-agent task a disposable microVM", subcommands(a)...)
	root.Version = version.String()
	root.SetVersionTemplate("cubby {{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(usageError)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args

	flags := root.PersistentFlags()
	flags.StringVar(&a.api, "api", "", "the server's `URL` (CUBBY_API; default: the local server, started if need be)")
	flags.StringVar(&a.apiCA, "api-ca", "", "PEM `FILE` with the root of the server's certificate (CUBBY_API_CA)")
	flags.StringVar(&a.dataDir, "data-dir", "", "the local server's data folder, `DIR` (CUBBY_DATA_DIR)")

	cmd, err := root.ExecuteContextC(ctx)
	return a.exitCode(ctx, cmd, err)
}

// group is a command that only holds others. Unlike cobra's own, it fails on a mistyped one.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                        name,
		Short:                      short,
		SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
			}
			return usageError(cmd, fmt.Errorf("unknown command %q", args[0]))
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

const unbounded = -1

// takes checks the number of arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("too few arguments; use: %s %s", cmd.Parent().CommandPath(), cmd.Use)
		case most != unbounded && len(args) > most:
			return fmt.Errorf("unexpected argument %q; use: %s %s", args[most], cmd.Parent().CommandPath(), cmd.Use)
		}
		return nil
	}
}

func newVersionCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  takes(0, 0),
		RunE:  func(*cobra.Command, []string) error { return app.printLine("cubby " + version.String()) },
	}
}
