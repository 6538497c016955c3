package browser

import (
	"context"
	"net/http"
	"slices"
	"time"
)

// move is the next thing to do, provided that the page first stays unchanged for the duration after.
type move struct {
	after time.Duration
	run   func(context.Context) error
}

// end returns the move that ends the login with an outcome.
func end(after time.Duration, outcome error) move {
	return move{after, func(context.Context) error { return outcome }}
}

// stop returns the move that ends the login with a *StepError.
func (f *formFiller) stop(after time.Duration, v view, step, what string) move {
	return end(after, f.stepError(v, step, what))
}

// pickMove chooses the move for a view. It has no side effects, because it is called after every inspection.
func (f *formFiller) pickMove(v view) move {
	state, _ := f.tab().page.state()
	if err := state.outage(); err != nil {
		return end(0, err)
	}
	if next, ok := f.pressFirst(v, "notice"); ok && (v.hasFields() || !f.hasSentSecret()) {
		return next
	}
	if next, ok := f.passOptionalStep(v); ok {
		return next
	}
	isWaiting := v.Step == StepApproval && f.hasSentSecret() && !v.Code && (!v.Password || v.Alert == "")
	switch {
	case isWaiting:
		return f.atPageWithoutFields(v, state)
	case v.Code && (!v.Password || f.sent[passwordField]):
		return f.atCode(v)
	case v.Password:
		return f.atPassword(v)
	case v.User && (!f.hasSentSecret() || ((v.IsStep || v.atLoginHost) && v.Step == "")):
		return f.atUser(v)
	}
	return f.atPageWithoutFields(v, state)
}

// passOptionalStep picks the button for a step that can be passed without filling in its fields.
func (f *formFiller) passOptionalStep(v view) (move, bool) {
	isOffer := v.Step == stepUpsell || v.Step == StepEnrolment || v.Step == StepNewPassword
	switch {
	case v.Password:
		return move{}, false
	case v.Step == stepStay && !v.Code:
		return f.pressFirst(v, "stay", "consent")
	case v.Step == StepAccountChoice && v.User:
		return f.pressFirst(v, "account")
	case isOffer, (v.atLoginHost || v.IsStep) && !v.Code && f.hasSentSecret():
		return f.pressFirst(v, "skip")
	}
	return move{}, false
}

func (f *formFiller) atUser(v view) move {
	if next, ok := f.usePasskey(v); ok && f.Password == "" {
		return next
	}
	isBackAfterOtherWay := f.sent[userField] && f.last.credential == "" && v.address != f.last.view.address
	// The application may ask for the user to pick a provider, which then asks again.
	isAtProvider := f.sent[userField] && originOf(v.address) != originOf(f.last.view.address)
	switch {
	case f.hasSentSecret(), f.last.credential == passkeyCredential:
		return f.atFormAgain(v)
	case f.User == "":
		return f.stop(f.timeouts.reaction, v, StepField, "asks for a user, and the login has none")
	case f.sent[userField] && !isAtProvider && !isBackAfterOtherWay:
		if next, ok := f.pressFirst(v, "usePassword"); ok && f.Password != "" && v.Alert == "" {
			return next
		}
		return f.atFormAgain(v)
	case v.Captcha:
		return f.stop(f.timeouts.field, v, StepCaptcha, stepProblems[StepCaptcha])
	}
	return move{f.reactionTime(v), func(ctx context.Context) error { return f.sendUser(ctx, v) }}
}

func (f *formFiller) atPassword(v view) move {
	switch {
	case f.hasSentSecret() && (f.sent[passwordField] || f.Password == ""):
		return f.atFormAgain(v)
	case f.Password == "":
		if next, ok := f.usePasskey(v); ok {
			return next
		}
		if next, ok := f.pressFirst(v, "useCode"); ok {
			return next
		}
		if f.last.credential == passkeyCredential {
			return f.atFormAgain(v)
		}
		return f.stop(f.timeouts.field, v, StepField, "asks for a password, and the login has none")
	case v.Captcha:
		return f.stop(f.timeouts.field, v, StepCaptcha, stepProblems[StepCaptcha])
	}
	// A provider that remembers another user asks for that user's password.
	isForOther := !v.User && !v.NamesUser && !f.sent[userField] && f.User != ""
	if next, ok := f.pressFirst(v, "otherAccount"); ok && isForOther {
		return next
	}
	return move{0, func(ctx context.Context) error { return f.sendPassword(ctx, v) }}
}

func (f *formFiller) atCode(v view) move {
	// A site may ask for an e-mailed code and then for an app's, each on its own page.
	isAnother := Bare(v.address) != Bare(f.codeView.address) &&
		v.CodeWasSent != f.codeView.CodeWasSent && v.Alert == ""
	if f.sent[codeField] && !isAnother {
		return f.atFormAgain(v)
	}
	// The password is never typed twice, so a form that wants it again with the code cannot be finished.
	if v.Password && !v.PasswordIsFilled {
		return f.atFormAgain(v)
	}
	if next, ok := f.pressFirst(v, "usePassword"); ok && f.Password != "" && !f.sent[passwordField] {
		return next
	}
	if next, ok := f.usePasskey(v); ok {
		return next
	}
	after := time.Duration(0)
	if f.last.credential == passkeyCredential && v.document == f.last.view.document {
		after = f.timeouts.field
	}
	return move{after, func(ctx context.Context) error { return f.sendCode(ctx, v) }}
}

// atFormAgain picks the move for a form that is still shown although its fields were submitted.
// It blames a credential only if the site has responded.
func (f *formFiller) atFormAgain(v view) move {
	result := f.traffic.outcome()
	before := f.last.view
	credential := f.last.credential
	if result.hadPasskey {
		credential = passkeyCredential
	}
	// With no sign of a rejection, the form may only be slow to disappear.
	after := f.timeouts.field
	if v.document != before.document || result.rejected {
		after = f.timeouts.nextStep
	} else if v.Alert != "" && v.Alert != before.Alert {
		after = f.timeouts.reaction
	}
	origin := originOf(v.address)
	switch {
	case result.outage != nil:
		return end(f.timeouts.nextStep, result.outage)
	case v.Captcha:
		return f.stop(max(after, f.timeouts.reaction), v, StepCaptcha, stepProblems[StepCaptcha])
	case credential == passkeyCredential && !result.hadPasskey:
		return f.stop(f.timeouts.field, v, StepPasskey, stepProblems[StepPasskey])
	case credential == "", origin != originOf(before.address) && !slices.Contains(result.answeredBy, origin):
		return f.stop(f.timeouts.field, v, StepUnknown, "asks to log in again")
	case f.traffic.isPending():
		return end(loadLimit, unavailable("%s did not answer within %v", Shown(v.address), loadLimit))
	case !result.anyRequest && !f.last.usedEnter && v.isSameAs(before):
		return move{f.timeouts.reaction, func(ctx context.Context) error { return f.pressEnter(ctx, v, credential) }}
	case len(result.answeredBy) == 0:
		return f.stop(after, v, StepSubmit, "sent nothing when its form was submitted")
	case v.Code && !f.sent[codeField] && credential == passwordField:
		return f.stop(after, v, StepField, "asks for the password a second time, with a code")
	}
	return end(after, f.refusedError(v, credential))
}

func (f *formFiller) atPageWithoutFields(v view, state loadState) move {
	if next, ok := f.pressLoginButton(v); ok {
		return next
	}
	result := f.traffic.outcome()
	switch {
	case result.hadPasskey && (v.Step == StepPasskey || v.offers("passkey")) && (v.IsStep || v.atLoginHost):
		return f.atFormAgain(v)
	case v.Step == StepApproval:
		if next, ok := f.pressFirst(v, "useCode"); ok {
			return move{f.timeouts.approval, next.run}
		}
		return f.stop(f.timeouts.approval, v, v.Step, stepProblems[v.Step])
	case v.Step == StepTerms, v.Step == StepNewPassword, v.Step == StepEnrolment, v.Step == StepEmailLink:
		return f.stop(f.timeouts.reaction, v, v.Step, stepProblems[v.Step])
	case stepProblems[v.Step] != "":
		return f.stop(f.timeouts.field, v, v.Step, stepProblems[v.Step])
	case v.Captcha && (v.IsStep || v.atLoginHost):
		return f.stop(f.timeouts.field, v, StepCaptcha, stepProblems[StepCaptcha])
	case result.outage != nil && (v.atLoginHost || v.IsStep):
		return end(f.timeouts.reaction, result.outage)
	case v.atLoginHost, v.IsRelay && v.IsStep:
		return f.stop(f.timeouts.field, v, StepUnknown, "is a step of the login that is not known")
	case f.last.credential == passkeyCredential && !result.hadPasskey && v.isSameAs(f.last.view):
		return f.stop(f.timeouts.field, v, StepPasskey, stepProblems[StepPasskey])
	case f.hasLoggedIn(v):
		return f.atEnd(v, state)
	}
	return f.atPageWithoutLogin(v, state)
}

// hasLoggedIn reports whether the moves so far may have been a login.
// A provider that already knows the user asks for no secret.
func (f *formFiller) hasLoggedIn(v view) bool {
	if f.hasSentSecret() || f.sent[passkeyCredential] {
		return true
	}
	hasPassedStep := f.last.view.Step != "" && !v.isSameAs(f.last.view)
	return f.last.view.document != nil && (f.hasMetProvider() || v.SignedIn || hasPassedStep)
}

// atEnd picks the move for a page of the application that follows the steps of a login.
func (f *formFiller) atEnd(v view, state loadState) move {
	isRejected := state.status == http.StatusBadRequest || state.refused()
	hasErrorMessage := v.IsStep && v.Alert != "" && len(f.loginEntries(v)) > 0
	isFactorPage := v.IsStep && f.hasSentSecret() && v.IsOfSecondFactor
	switch {
	case (isRejected || hasErrorMessage) && !v.SignedIn:
		return f.stop(f.timeouts.reaction, v, StepUnknown, "did not let the login through")
	case isFactorPage:
		return f.stop(f.timeouts.field, v, StepUnknown, "asks for a second factor of a kind that is not known")
	case f.popup != nil, len(f.seenPopups) > 0 && len(f.loginEntries(v)) > 0:
		// A pop-up closes by itself, and its opener then takes a moment to notice.
		return end(f.timeouts.field, errLoggedIn)
	case f.sent[codeField]:
		return end(0, errLoggedIn)
	}
	return end(f.timeouts.nextStep, errLoggedIn)
}

func (f *formFiller) atPageWithoutLogin(v view, state loadState) move {
	switch {
	case state.hadServerError:
		return end(f.timeouts.field, unavailable("the requests of %s met a server's error", Shown(state.url)))
	case f.sent[userField]:
		return f.stop(f.timeouts.field, v, StepUnknown, "asked for no password after the user")
	case v.SignedIn:
		return f.stop(f.timeouts.nextStep, v, StepNoForm, "shows no login form")
	case v.forbiddenFrame != "":
		return f.stop(f.timeouts.field, v, StepFrame, "has its login form in a frame of "+Shown(v.forbiddenFrame))
	case len(f.loginEntries(v)) > 1 && !v.offers("logIn"):
		return f.stop(f.timeouts.field, v, StepProviderChoice, "offers several providers, and no form")
	}
	return f.stop(f.timeouts.field, v, StepNoForm, "shows no login form")
}
