package browser

import (
	"fmt"
	"strings"

	"cubby/internal/sys/tail"
)

// RefusedError says that the site received a credential, and rejected it.
type RefusedError struct {
	// What is "password", "user", "code" or "passkey".
	What    string
	Message string
}

func (e *RefusedError) Error() string { return e.Message }

// StepError says that the login has come to a step that the form filler cannot do.
type StepError struct {
	// Step is one of the Step constants.
	Step    string
	Message string
}

func (e *StepError) Error() string { return e.Message }

// The steps at which a form login can stop.
const (
	// StepNoForm means that the page offered nothing to do, and that no credential was sent.
	StepNoForm         = "no form"
	StepConsent        = "consent"
	StepAccountChoice  = "account choice"
	StepProviderChoice = "provider choice"
	StepCaptcha        = "CAPTCHA"
	StepApproval       = "approval on another device"
	StepEmailLink      = "e-mailed link"
	StepNewPassword    = "new password"
	StepTerms          = "terms"
	StepEnrolment      = "second factor enrolment"
	// StepPasskey means that the page wants a passkey or a security key, and was not given one.
	StepPasskey = "passkey"
	// StepFrame means that the form is in a frame that Form.MayFrame does not allow.
	StepFrame = "frame"
	// StepSubmit means that the form was filled in, and that submitting it sent nothing.
	StepSubmit = "submit"
	// StepField means that a field takes no input, or that the Form has no value for it.
	StepField   = "field"
	StepUnknown = "unknown"
)

// stepProblems describes, for each step that the scripts recognise by its text, why the login stops there.
var stepProblems = map[string]string{
	StepConsent:       "asks for consent, and no button gave it",
	StepAccountChoice: "asks for an account choice, and offers neither this user nor another account",
	StepCaptcha:       "shows a CAPTCHA",
	StepApproval:      "waits for an approval on another device, which did not come",
	StepEmailLink:     "waits for an e-mailed link to be opened",
	StepNewPassword:   "asks for a new password",
	StepTerms:         "asks for its terms to be accepted",
	StepEnrolment:     "asks for a second factor enrolment",
	StepPasskey:       "asks for a passkey or a security key, and got none that it knows",
}

func (f *formFiller) stepError(v view, step, what string) error {
	address := f.quote(Shown(v.address), 200)
	return &StepError{Step: step, Message: fmt.Sprintf("%s %s%s", address, what, f.describe(v))}
}

func (f *formFiller) refusedError(v view, credential string) error {
	// A form with a step for each field may send them all at its end, and then any of them may be the wrong one.
	sentTogether := f.last.view.Password || f.traffic.outcome().hadPassword
	what := map[string]string{
		userField:         "the user",
		passwordField:     "the user and password",
		codeField:         "the one-time code",
		passkeyCredential: "the passkey",
	}[credential]
	if f.sent[codeField] && f.sent[passwordField] && sentTogether {
		credential, what = passwordField, "the user, password and one-time code"
		if v.AlertIsOfCode {
			credential, what = codeField, "the one-time code"
		}
	}
	message := fmt.Sprintf("%s did not take %s", f.quote(Shown(v.address), 200), what)
	if alert := f.quote(v.Alert, 200); alert != "" {
		message += ", and says: " + alert
	}
	return &RefusedError{What: credential, Message: message}
}

// describe returns a page's heading, alert and buttons in brackets, or "" if it has none.
func (f *formFiller) describe(v view) string {
	var parts, captions []string
	if heading := f.quote(v.Heading, 80); heading != "" {
		parts = append(parts, `heading "`+heading+`"`)
	}
	if alert := f.quote(v.Alert, 120); alert != "" {
		parts = append(parts, `message "`+alert+`"`)
	}
	for _, caption := range v.Captions[:min(len(v.Captions), 5)] {
		captions = append(captions, `"`+f.quote(caption, 30)+`"`)
	}
	if len(captions) > 0 {
		parts = append(parts, "buttons "+strings.Join(captions, ", "))
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, "; ") + ")"
}

// quote returns a page's text as one sanitised line of at most maxBytes. It masks the secrets, which a page may echo.
func (f *formFiller) quote(words string, maxBytes int) string {
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	words = oneLine(words)
	for _, secret := range append([]string{f.Password}, f.codes...) {
		if oneLine(secret) != "" {
			words = strings.ReplaceAll(words, oneLine(secret), "***")
		}
	}
	words = tail.Clean(words)
	return strings.ToValidUTF8(words[:min(len(words), maxBytes)], "")
}
