// Package clierr defines the CLI's exit codes, and words errors for its users.
package clierr

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"syscall"

	"cubby/client"
)

// ExitStatus is an error that ends the program with an exit code and no further message.
type ExitStatus int

func (e ExitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// The CLI's own exit codes.
const (
	ExitFailure ExitStatus = 1
	// ExitLoggedOut is EX_TEMPFAIL of sysexits.h, which tells the caller to try again.
	ExitLoggedOut ExitStatus = 75
	ExitTimeout   ExitStatus = 124
	// ExitOwnFailure replaces ExitFailure where 1 would be mistaken for the exit code of a program in the guest.
	ExitOwnFailure ExitStatus = 125
)

// IsClosedOutput reports whether err comes from writing to a pipe whose reader has gone.
// A broken network connection also gives EPIPE, but not inside a path error.
func IsClosedOutput(err error) bool {
	failed, ok := errors.AsType[*fs.PathError](err)
	return ok && errors.Is(failed, syscall.EPIPE)
}

// Explain returns an error's message in the CLI's terms.
func Explain(err error) string { return WithFlagNames(err.Error()) + remedy(err) }

// remedy returns advice that applies only to the CLI, and so is in no message of the server or the client library.
func remedy(err error) string {
	switch {
	case errors.Is(err, client.ErrStreamCut):
		return "; check the server and the network, and what was done, before you try again"
	case errors.Is(err, client.ErrUnauthorized):
		return " (the CLI takes its key from CUBBY_API_KEY, if that is set)"
	case ProfileWithScreenshot(err) != "":
		return "; to see the page at which it failed: cubby profile screenshot " + ProfileWithScreenshot(err)
	}
	return ""
}

var screenshotRoute = regexp.MustCompile(`^/v1/profiles/([\w.-]+)/screenshot\b`)

// ProfileWithScreenshot returns the name of the profile that has a screenshot of this failed login, or "".
// The name comes from the error, since a command may know only a sandbox or a snapshot.
func ProfileWithScreenshot(err error) string {
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Code == client.CodeLoginRequired {
		if match := screenshotRoute.FindStringSubmatch(refusal.Screenshot); match != nil {
			return match[1]
		}
	}
	return ""
}
