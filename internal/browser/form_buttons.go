package browser

import (
	"context"
	"slices"
	"time"
)

// pressLoginButton picks the button that advances a login from a page without fields.
func (f *formFiller) pressLoginButton(v view) (move, bool) {
	// A button such as "Continue" is known to be part of the login only on a page that is.
	isInLogin := v.atLoginHost || v.IsStep || v.Step != ""
	isBackFromProvider := f.last.view.document != nil && f.hasMetProvider() && !v.atLoginHost
	mayBegin := !f.hasSentSecret() && !v.SignedIn && !isBackFromProvider
	isFactor := v.Step == "" || v.Step == StepPasskey || v.Step == StepApproval || v.Step == StepEmailLink
	if v.Step == StepAccountChoice {
		return f.chooseAccount(v)
	}
	wantsPassword := isInLogin && isFactor && f.Password != "" && !f.sent[passwordField]
	if next, ok := f.pressFirst(v, "usePassword"); ok && wantsPassword {
		return next, true
	}
	hasNamedUser := f.hasSentSecret() || f.sent[userField]
	wantsPasskey := (isInLogin && isFactor && hasNamedUser) || (mayBegin && f.Password == "")
	if next, ok := f.usePasskey(v); ok && (wantsPasskey || v.Step == StepPasskey) {
		return next, true
	}
	if next, ok := f.giveConsent(v); ok {
		return next, true
	}
	if next, ok := f.pressFirst(v, "push"); ok && isInLogin && f.hasSentSecret() {
		return next, true
	}
	wantsCode := (f.sent[passwordField] || f.Password == "") && !f.sent[codeField] && v.Step != StepApproval
	if next, ok := f.pressFirst(v, "useCode"); ok && isInLogin && isFactor && wantsCode {
		// A page that asks for a passkey by itself needs a moment for that.
		if f.Passkey && v.Step == StepPasskey {
			next.after = f.timeouts.field
		}
		return next, true
	}
	if next, ok := f.pressFirst(v, "account"); ok && v.atLoginHost && mayBegin && v.Step == "" {
		return next, true
	}
	if mayBegin {
		return f.pressLoginEntry(v)
	}
	return move{}, false
}

func (f *formFiller) chooseAccount(v view) (move, bool) {
	if v.offers("account") {
		return f.pressFirst(v, "account")
	}
	next, ok := f.pressFirst(v, "otherAccount")
	return next, ok && !f.hasSentSecret()
}

func (f *formFiller) giveConsent(v view) (move, bool) {
	isPlainStep := v.Step == "" && !v.HasInputs && !v.Captcha && (v.atLoginHost || v.IsRelay)
	// A page that asks for a passkey may have only "Continue" to begin with.
	startsPasskey := v.Step == StepPasskey && f.Passkey && !v.offers("passkey")
	if v.Step != StepConsent && !isPlainStep && !startsPasskey {
		return move{}, false
	}
	next, ok := f.pressFirst(v, "consent")
	// The page may be about to post the provider's response by itself, and the site accepts that only once.
	if v.IsRelay {
		next.after = f.timeouts.reaction
	}
	return next, ok
}

// loginEntries returns the buttons that may lead to a login form, one for each caption.
func (f *formFiller) loginEntries(v view) (entries []choice) {
	for _, button := range v.Choices {
		isEntry := button.Kind == "logIn" || button.Kind == "provider"
		hasSameCaption := func(other choice) bool { return other.Caption == button.Caption }
		if isEntry && !slices.ContainsFunc(entries, hasSameCaption) {
			entries = append(entries, button)
		}
	}
	return entries
}

// pressLoginEntry presses the button that clearly leads to a login form.
// Among several providers it chooses only one whose link goes to a known login host.
func (f *formFiller) pressLoginEntry(v view) (move, bool) {
	entries := f.loginEntries(v)
	for _, entry := range entries {
		if entry.Href != "" && !v.atLoginHost && f.IsLoginHost(entry.Href) && !f.pressed[v.keyOf(entry)] {
			return f.pressMove(v, entry), true
		}
	}
	if next, ok := f.pressFirst(v, "byEmail", "singleSignOn"); ok {
		return next, true
	}
	providers := slices.DeleteFunc(entries, func(entry choice) bool { return entry.Kind != "provider" })
	// On the login page itself, "Log in" may be the menu's link to that same page.
	leadsHere := func(button choice) bool { return button.Kind == "logIn" && Bare(button.Href) == Bare(v.address) }
	order := []string{"logIn", "provider"}
	if v.IsStep && slices.ContainsFunc(v.Choices, leadsHere) {
		order = []string{"provider", "logIn"}
	}
	if len(providers) != 1 {
		order = []string{"logIn"}
	}
	next, ok := f.pressFirst(v, order...)
	// The site's own form may be rendered a moment after its buttons for providers.
	if ok && v.IsStep && len(providers) == 1 {
		next.after = max(next.after, f.timeouts.nextStep)
	}
	return next, ok
}

func (f *formFiller) usePasskey(v view) (move, bool) {
	if !f.Passkey || f.traffic.hasSeenPasskey() {
		return move{}, false
	}
	return f.pressFirst(v, "passkey")
}

func (v view) offers(kind string) bool {
	return slices.ContainsFunc(v.Choices, func(button choice) bool { return button.Kind == kind })
}

// keyOf identifies a button, so that it is pressed only once.
// The key of some buttons includes the step, because a provider may show "Continue" in two steps at one address.
func (v view) keyOf(button choice) string {
	key := Bare(v.address) + " " + button.Caption + " " + button.Href
	if button.Kind == "consent" || button.Kind == "skip" {
		key += " " + v.Heading + " " + v.Step
	}
	return key
}

// pressFirst returns the move that presses the first unpressed button, trying the kinds in order.
func (f *formFiller) pressFirst(v view, kinds ...string) (move, bool) {
	for _, kind := range kinds {
		for _, button := range v.Choices {
			if button.Kind == kind && !f.pressed[v.keyOf(button)] {
				return f.pressMove(v, button), true
			}
		}
	}
	return move{}, false
}

func (f *formFiller) pressMove(v view, button choice) move {
	return move{f.reactionTime(v), func(ctx context.Context) error { return f.press(ctx, v, button) }}
}

// reactionTime returns the delay that keeps a move from overtaking an earlier move that the page has yet to react to.
func (f *formFiller) reactionTime(v view) time.Duration {
	if v.isSameAs(f.last.view) {
		return f.timeouts.reaction
	}
	return 0
}
