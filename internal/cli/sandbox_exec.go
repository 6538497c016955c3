package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"cubby/client"
	"cubby/internal/cli/codeprompt"
	"cubby/internal/cli/interrupt"
	"cubby/internal/cli/script"
	"cubby/internal/cli/task"
)

// maxStdin is the most input that fits, as base64 and together with the command, in a request of 16 MiB.
const maxStdin = 11 << 20

var commandColumns = []column[client.Command]{
	{"id", func(c client.Command) any { return c.ID }},
	{"status", func(c client.Command) any { return c.Status }},
	{"exit", func(c client.Command) any {
		if c.Exit == nil {
			return ""
		}
		return c.Exit.ExitCode
	}},
	{"started", func(c client.Command) any { return c.StartedAt }},
	{"command", func(c client.Command) any { return fmt.Sprintf("%.80s", c.Cmd) }},
}

const execHelp = `Run a command in a sandbox, as root.

A single argument is run as a shell string. Several arguments are passed as exact words.

The exit code is the command's own, with three exceptions: 75 if the command exited with 0
but the sandbox was logged out, 124 after a timeout, and 125 if Cubby itself failed.`

// shellString returns a single argument as it is, and quotes several arguments as exact words.
func shellString(args []string) string {
	if len(args) == 1 {
		return args[0]
	}
	return script.Quote(args)
}

func newExecCommand(app *app) *cobra.Command {
	var (
		req               client.ExecRequest
		env               []string
		timeout           seconds
		background, stdin bool
	)
	cmd := app.command("exec ID -- COMMAND [ARG...]", "Run a command in a sandbox", takes(2, unbounded),
		func(ctx context.Context, c *client.Client, args []string) error {
			stopWatching := newLauncher(app.Streams, c).WatchForCodes(ctx, codeprompt.ProfileOfSandbox(args[0]))
			defer stopWatching()
			if background {
				started, err := c.StartCommand(ctx, args[0], req)
				if err != nil {
					return err
				}
				return app.PrintLine(started.ID)
			}
			stopAnnouncing := app.announceApprovals(ctx, c, args[0])
			defer stopAnnouncing()
			exit, err := c.ExecStream(ctx, args[0], req, app.Stdout, app.Stderr)
			if err != nil {
				return err
			}
			return task.ExitError(app.Streams, exit)
		})
	cmd.Long = execHelp
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		req.Cmd = shellString(args[1:])
		req.TimeoutSeconds = int(timeout)
		req.Env, err = parseEnv(env)
		if err != nil {
			return err
		}
		if stdin {
			req.Stdin, err = interrupt.Call(cmd.Context(), func() (string, error) { return readStdin(app.Stdin) })
		}
		return err
	}
	addEnvFlag(cmd, &env)
	flags := cmd.Flags()
	flags.BoolVar(&background, "background", false, "print the command's id, and leave it running")
	flags.StringVar(&req.Cwd, "cwd", "", "run the command in `DIR` (default: /workspace)")
	flags.Var(&timeout, "timeout", "kill the command after this long (default: 5m, or never with --background)")
	flags.BoolVarP(&stdin, "stdin", "i", false, "read standard input to its end, and give it to the command")
	return passesOnExitCode(cmd)
}

func readStdin(stdin io.Reader) (string, error) {
	content, err := io.ReadAll(io.LimitReader(stdin, maxStdin+1))
	if len(content) > maxStdin {
		return "", fmt.Errorf("standard input is over %d MiB; send it with `cubby sandbox cp - ID:PATH`", maxStdin>>20)
	}
	return string(content), err
}

func newCommandsCommand(app *app) *cobra.Command {
	return listCommand(app, "commands ID", "List a sandbox's running and recent commands", takes(1, 1), commandColumns,
		func(ctx context.Context, c *client.Client, args []string) ([]client.Command, error) {
			return c.ListCommands(ctx, args[0])
		})
}

func newLogsCommand(app *app) *cobra.Command {
	var follow bool
	cmd := app.command("logs ID COMMAND_ID", "Print a command's output", takes(2, 2),
		func(ctx context.Context, c *client.Client, args []string) error {
			output := client.OutputOptions{Stdout: app.Stdout, Stderr: app.Stderr}
			if !follow {
				_, err := c.ReadOutput(ctx, args[0], args[1], output)
				return err
			}
			end, err := c.FollowOutput(ctx, args[0], args[1], output)
			if err != nil {
				return err
			}
			return task.ExitError(app.Streams, *end.Exit)
		})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the command ends, and exit with its code")
	return passesOnExitCode(cmd)
}

func newKillCommand(app *app) *cobra.Command {
	return app.command("kill ID COMMAND_ID...", "Kill commands, and every process that they started", takes(2, unbounded),
		func(ctx context.Context, c *client.Client, args []string) error {
			kill := func(commandID string) error { return c.KillCommand(ctx, args[0], commandID) }
			return forEach(ctx, app.Streams, args[1:], kill)
		})
}
