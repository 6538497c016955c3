// Package cli is the cubby command. It defines every subcommand, with its flags, help text and output.
//
// The work that several commands share is in the packages below it, such as launch, task and batch.
// The help texts are also the source of docs/reference/cli.md; see TestReference.
package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/interrupt"
	"cubby/internal/cli/stdio"
	"cubby/internal/sys/version"
)

// subcommands returns every top-level command.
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
		newApprovalCommand(app),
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
	ctx, stop := interrupt.Catch()
	defer stop()
	cubby := &app{
		Streams: &stdio.Streams{
			Stdin:  os.Stdin,
			Stdout: interrupt.NewWriter(ctx, os.Stdout),
			Stderr: interrupt.NewWriter(ctx, os.Stderr),
		},
		server: serverOptions{fallbackURL: client.DefaultURL},
	}
	return cubby.execute(ctx, args)
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := newRootCommand(a)
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	cmd, err := root.ExecuteContextC(ctx)
	return exitCode(ctx, a.Streams, cmd, err)
}

func newRootCommand(a *app) *cobra.Command {
	root := group("cubby", "Give each browser-agent task a disposable microVM", subcommands(a)...)
	root.Version = version.String()
	root.SetVersionTemplate("cubby {{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(usageError)
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)

	flags := root.PersistentFlags()
	flags.StringVar(&a.server.api, "api", "",
		"the server's `URL` (default: CUBBY_API, or else the local server, which is started if needed)")
	flags.StringVar(&a.server.apiCA, "api-ca", "",
		"the PEM `FILE` with the root certificate of the server (default: CUBBY_API_CA)")
	flags.StringVar(&a.server.dataDir, "data-dir", "",
		"the local server's data folder `DIR` (default: CUBBY_DATA_DIR, or else ~/.local/share/cubby)")
	return root
}

func newVersionCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  takes(0, 0),
		RunE:  func(*cobra.Command, []string) error { return app.PrintLine("cubby " + version.String()) },
	}
}
