package cli

import (
	"context"
	"errors"
	"syscall"

	"github.com/spf13/cobra"

	"cubby/internal/cli/clierr"
	"cubby/internal/cli/interrupt"
	"cubby/internal/cli/stdio"
)

const (
	exitSignalBase      = 128
	guestCodeAnnotation = "passes-on-exit-code"
)

// passesOnExitCode marks a command whose exit code is that of a program in the guest.
func passesOnExitCode(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations = map[string]string{guestCodeAnnotation: "true"}
	return cmd
}

// exitCode reports err, if it needs reporting, and returns the code to exit with.
func exitCode(ctx context.Context, streams *stdio.Streams, cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if caught, ok := errors.AsType[interrupt.Signal](context.Cause(ctx)); ok {
		return exitSignalBase + int(caught)
	}
	if status, ok := errors.AsType[clierr.ExitStatus](err); ok {
		return int(status)
	}
	if clierr.IsClosedOutput(err) {
		return exitSignalBase + int(syscall.SIGPIPE)
	}
	streams.Warn("%s", clierr.Explain(err))
	if cmd.Annotations[guestCodeAnnotation] != "" {
		return int(clierr.ExitOwnFailure)
	}
	return int(clierr.ExitFailure)
}
