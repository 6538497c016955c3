package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/spf13/cobra"

	"cubby/client"
)

const (
	exitFailure = 1
	// exitLoggedOut is EX_TEMPFAIL of sysexits.h, which invites another try.
	exitLoggedOut = 75
	exitTimeout   = 124
	// exitOwnFailure replaces exitFailure where 1 would be taken for the guest program's own code.
	exitOwnFailure = 125
	exitSignalBase = 128

	guestCodeAnnotation = "passes-on-exit-code"
)

// exitStatus ends the program with a code, and no further message.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// passesOnExitCode marks a command whose exit code is that of a program in the guest.
func passesOnExitCode(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations = map[string]string{guestCodeAnnotation: "true"}
	return cmd
}

// exitCode reports err, if it needs reporting, and returns the code to exit with.
func (a *app) exitCode(ctx context.Context, cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if caught, ok := errors.AsType[interruption](context.Cause(ctx)); ok {
		return exitSignalBase + int(caught)
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if isClosedOutput(err) {
		return exitSignalBase + int(syscall.SIGPIPE)
	}
	a.warn("%s", explain(err))
	if cmd.Annotations[guestCodeAnnotation] != "" {
		return exitOwnFailure
	}
	return exitFailure
}

// isClosedOutput tells a pipe whose reader has gone from a broken connection, which is not a path error.
func isClosedOutput(err error) bool {
	failed, ok := errors.AsType[*fs.PathError](err)
	return ok && errors.Is(failed, syscall.EPIPE)
}

// explain words an error for a user of the CLI.
func explain(err error) string { return withFlagNames(err.Error()) + remedy(err) }

// remedy adds what neither the server nor the client library can know to suggest.
func remedy(err error) string {
	switch {
	case errors.Is(err, client.ErrStreamCut):
		return "; check the server and the network, and what was done, before you try again"
	case errors.Is(err, client.ErrUnauthorized):
		return " (the CLI takes its key from CUBBY_API_KEY, if that is set)"
	case picturedProfile(err) != "":
		return "; to see the page at which it failed: cubby profile screenshot " + picturedProfile(err)
	}
	return ""
}

// passOn turns how a guest's program ended into how this one does.
func (a *app) passOn(exit client.Exit) error { return a.passOnJudged(exit, verdictOfExit(exit)) }

// passOnJudged is passOn for a program whose login has been judged by more than its exit.
func (a *app) passOnJudged(exit client.Exit, login loginVerdict) error {
	if exit.Truncated {
		a.warn("some of the output was dropped")
	}
	if login.problem != "" {
		a.warn("%s", login.problem)
	}
	switch {
	case exit.TimedOut:
		a.warn("timed out after %v and was killed; raise --timeout to allow longer", formatMS(exit.DurationMS))
		return exitStatus(exitTimeout)
	case exit.ExitCode == 0 && login.problem != "":
		return exitStatus(exitLoggedOut)
	case exit.ExitCode == 0:
		return nil
	case exit.ExitCode < 0 || exit.ExitCode > 255:
		// Only the low byte would survive, and 256 must not read as success.
		return exitStatus(255)
	}
	return exitStatus(exit.ExitCode)
}
