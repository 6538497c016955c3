package mcp

import (
	"context"
	"errors"
	"fmt"

	"cubby/client"
)

const askOperator = "You cannot mend this: ask the operator, who has the cause in the log of cubby mcp."

// refusal is an error in words for the model. Like a note, it has no text from the sandbox.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// launchError is a failure to make a sandbox, which no argument of the model's has caused.
type launchError struct{ cause error }

func (e launchError) Error() string { return "start a sandbox: " + e.cause.Error() }

func isGone(err error) bool {
	code := client.ErrorCode(err)
	return code == client.CodeNotFound || code == client.CodeSandboxEnded
}

// modelRemedies are for the errors that a model can deal with. It gets their messages too.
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
	client.CodePageFailed: "The page failed. If the network policy has blocked its host, only the operator can change that: " +
		"say so, and do not look for a way round. Otherwise check the URL, or try again.",
}

// operatorErrorRemedies are for errors whose messages are the operator's: they advise commands, and may quote a login script.
var operatorErrorRemedies = map[string]string{
	client.CodeLoginRequired:   "The login to the site has ended, and cannot be renewed. Do not try to log in yourself. " + askOperator,
	client.CodeSiteUnavailable: "The site is down, so its login cannot be checked. Try again in a few minutes.",
	client.CodeProfileBusy:     "Another task is using the login, which allows one at a time. Try again later.",
	client.CodeQuotaExceeded:   "There is no room for a sandbox just now. Try again in a minute; if it lasts, ask the operator.",
	client.CodeHostBusy:        "The server is busy. Try again in a minute; if it lasts, ask the operator.",
	client.CodeNotReady:        "The server is starting or stopping. Try again in a minute; if it lasts, ask the operator.",
	client.CodeGuestBusy:       "The sandbox is running too much at once. Try again, or call restart.",
	client.CodeGuestDiskFull:   "The sandbox's disk is full. Delete files, or call restart.",
	client.CodeGuestFailed:     "The sandbox did not answer, and the call may or may not have had its effect. Look before you repeat it; if this lasts, call restart.",
	client.CodeOutcomeUnknown:  "The answer was lost, and the call may or may not have had its effect. Look before you repeat it.",
}

// explain says what went wrong, and what to do. Only known kinds of error are passed on; the operator gets the others.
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
	} else if errors.Is(cause, context.Canceled) {
		return answer.say("The call was cancelled.")
	} else if remedy := modelRemedies[code]; remedy != "" && !launching {
		answer.say("%s A cubby command or an API route in the details is for the operator: ask them.", remedy).field("Details", err.Error())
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
		return answer.say("The sandbox is gone, with its pages, files and downloads. The next call starts a fresh one; begin again with open.")
	case errors.Is(err, context.DeadlineExceeded):
		return answer.say("The call was given up after %v. Try another way, or call restart.", callLimit)
	}
	return answer.say("The call failed, and may or may not have had its effect. Look before you repeat it. If it fails again, ask the operator, who has the cause in the log of cubby mcp.")
}

// sayLoggedOut reports a page that was sent to the profile's login page. login is its state since, if that is known.
func (r *reply) sayLoggedOut(login string) {
	r.say("The login to the site has ended, so what you did since the last call may not have worked. Do not try to log in yourself.")
	switch login {
	case "valid", "renewed":
		r.say("It is good again now: check what was done, and carry on.")
	case "required":
		r.say("It cannot be renewed. Ask the operator to log the profile in again.")
	default:
		r.say("It is being renewed: open the page again shortly, or call restart. If that does not help, ask the operator.")
	}
}
