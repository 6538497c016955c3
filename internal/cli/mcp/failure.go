package mcp

import (
	"context"
	"errors"
	"fmt"

	"cubby/client"
)

const askOperator = "You cannot fix this: ask the operator, who has the cause in the log of cubby mcp."

// refusal is an error whose message is written for the model. It must contain no text from the sandbox.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// launchError is a failure to create a sandbox. The model's arguments are never its cause.
type launchError struct{ cause error }

func (e launchError) Error() string { return "start a sandbox: " + e.cause.Error() }

func isGone(err error) bool {
	code := client.ErrorCode(err)
	return code == client.CodeNotFound || code == client.CodeSandboxEnded
}

// modelRemedies has the advice for errors that the model can handle. The model also gets these errors' messages.
var modelRemedies = map[string]string{
	client.CodeInvalidRequest:   "That was refused. Correct the arguments, and try again.",
	client.CodeTooLarge:         "That is too large. Ask for less at a time.",
	client.CodeElementNotFound:  "The element cannot be used. Call snapshot, and take a ref from that.",
	client.CodeTabNotFound:      "There is no such tab. Call tabs to see them, or open to make one.",
	client.CodeDownloadNotFound: "There is no such download. Call downloads to see them.",
	client.CodeFileNotFound:     "There is no such file in the sandbox. Check its path.",
	client.CodeConflict:         "That cannot be done just now. See why, and try again or another way.",
	client.CodeFieldMismatch: "The field does not hold what you asked for. Do not send the form as it is: " +
		"try a value that the field takes, or tell the user.",
	client.CodePageFailed: "The page failed. " +
		"If the network policy has blocked its host, only the operator can change that: " +
		"say so, and do not look for a way round. Otherwise check the URL, or try again.",
}

// operatorErrorRemedies has the model's advice for errors whose messages only the operator may see, because they
// suggest commands and may quote a login script.
var operatorErrorRemedies = map[string]string{
	client.CodeLoginRequired: "The login to the site has ended, and cannot be renewed. Do not try to log in yourself. " +
		askOperator,
	client.CodeSiteUnavailable: "The site is down, so its login cannot be checked. Try again in a few minutes.",
	client.CodeProfileBusy:     "Another task is using the login, which allows one at a time. Try again later.",
	client.CodeQuotaExceeded: "There is no room for a sandbox just now. " +
		"Try again in a minute; if it lasts, ask the operator.",
	client.CodeHostBusy:      "The server is busy. Try again in a minute; if it lasts, ask the operator.",
	client.CodeNotReady:      "The server is starting or stopping. Try again in a minute; if it lasts, ask the operator.",
	client.CodeGuestBusy:     "The sandbox is running too much at once. Try again, or call restart.",
	client.CodeGuestDiskFull: "The sandbox's disk is full. Delete files, or call restart.",
	client.CodeGuestFailed: "The sandbox did not answer, and the call may or may not have had its effect. " +
		"Look before you repeat it; if this lasts, call restart.",
	client.CodeOutcomeUnknown: "The answer was lost, and the call may or may not have had its effect. " +
		"Look before you repeat it.",
}

// explain tells the model what went wrong, and what to do. It passes on only known kinds of error, and logs the others
// for the operator.
func (s *session) explain(err error) *reply {
	answer := new(reply)
	launch, launching := errors.AsType[launchError](err)
	cause := err
	if launching {
		cause = launch.cause
	}
	code := client.ErrorCode(cause)
	if words, ok := errors.AsType[refusal](err); ok {
		return answer.say("%s", words)
	}
	if errors.Is(cause, context.Canceled) {
		return answer.say("The call was cancelled.")
	}
	if remedy := modelRemedies[code]; remedy != "" && !launching {
		answer.say("%s A cubby command or an API route in the details is for the operator: ask them.", remedy)
		answer.field("Details", err.Error())
		if failure, ok := errors.AsType[*client.Error](err); ok && failure.FieldValue != "" {
			answer.field("The field holds", failure.FieldValue)
		}
		return answer
	}
	s.Warn("%v", err)
	switch {
	case operatorErrorRemedies[code] != "":
		return answer.say("%s", operatorErrorRemedies[code])
	case launching:
		return answer.say("No sandbox could be started. %s", askOperator)
	case isGone(err):
		return answer.say("The sandbox is gone, with its pages, files and downloads. " +
			"The next call starts a fresh one; begin again with open.")
	case errors.Is(err, context.DeadlineExceeded):
		return answer.say("The call was given up after %v. Try another way, or call restart.", callLimit)
	}
	return answer.say("The call failed, and may or may not have had its effect. Look before you repeat it. " +
		"If it fails again, ask the operator, who has the cause in the log of cubby mcp.")
}

// sayLoggedOut reports that a page was sent to the profile's login page. login is the login's status now, if known.
func (r *reply) sayLoggedOut(login string) {
	r.say("The login to the site has ended, so what you did since the last call may not have worked. " +
		"Do not try to log in yourself.")
	switch login {
	case "valid", "renewed":
		r.say("It is good again now: check what was done, and carry on.")
	case "required":
		r.say("It cannot be renewed. Ask the operator to log the profile in again.")
	default:
		r.say("It is being renewed: open the page again shortly, or call restart. If that does not help, ask the operator.")
	}
}
