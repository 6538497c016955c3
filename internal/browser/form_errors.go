package browser

// RefusedError says that the site was sent a credential, and said no.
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
