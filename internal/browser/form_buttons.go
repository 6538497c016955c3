package browser

import (
	"context"
	"slices"
	"time"
)

// pressLoginButton picks the button that takes a login on from a page without fields.
func (f *filling) pressLoginButton(v view) (move, bool) {
	// Only on such a page is a button like "Continue" known to be a part of the login.
	isInLogin := v.atLoginHost || v.IsStep || v.Step != ""
	isBackFromProvider := f.last.view.document != nil && f.hasMetProvider() && !v.atLoginHost
	mayBegin := !f.hasSentSecret() && !v.SignedIn && !isBackFromProvider
	isFactor := v.Step == "" || v.Step == StepPasskey || v.Step == StepApproval || v.Step == StepEmailLink
	if v.Step == StepAccountChoice {
		return f.chooseAccount(v)
	}
	if next, ok := f.pressFirst(v, "usePassword"); ok && isInLogin && f.Password != "" && !f.sent[passwordField] && isFactor {
		return next, true
	}
	wantsPasskey := (isInLogin && isFactor && (f.hasSentSecret() || f.sent[userField])) || (mayBegin && f.Password == "")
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
			next.after = f.patience.field
		}
		return next, true
	}
	if next, ok := f.pressFirst(v, "account"); ok && v.atLoginHost && mayBegin && v.Step == "" {
		return next, true
	}
	if mayBegin {
		return f.followWayOn(v)
	}
	return move{}, false
}

func (f *filling) chooseAccount(v view) (move, bool) {
	if v.offers("account") {
		return f.pressFirst(v, "account")
	}
	next, ok := f.pressFirst(v, "otherAccount")
	return next, ok && !f.hasSentSecret()
}

func (f *filling) giveConsent(v view) (move, bool) {
	isPlainStep := v.Step == "" && !v.HasInputs && !v.Captcha && (v.atLoginHost || v.IsRelay)
	// A page that asks for a passkey may have only "Continue" to begin with.
	startsPasskey := v.Step == StepPasskey && f.Passkey && !v.offers("passkey")
	if v.Step != StepConsent && !isPlainStep && !startsPasskey {
		return move{}, false
	}
	next, ok := f.pressFirst(v, "consent")
	// The page may be about to post the provider's answer by itself, and that is good only once.
	if v.IsRelay {
		next.after = f.patience.reaction
	}
	return next, ok
}

// waysOn returns the buttons that may lead to a login form.
func (f *filling) waysOn(v view) (ways []choice) {
	for _, each := range v.Choices {
		isWay := each.Kind == "logIn" || each.Kind == "provider"
		if isWay && !slices.ContainsFunc(ways, func(other choice) bool { return other.Caption == each.Caption }) {
			ways = append(ways, each)
		}
	}
	return ways
}

// followWayOn presses the one clear way to a login form. Of several providers, it takes none unless the login's hosts tell.
func (f *filling) followWayOn(v view) (move, bool) {
	ways := f.waysOn(v)
	for _, way := range ways {
		if way.Href != "" && !v.atLoginHost && f.IsLoginHost(way.Href) && !f.pressed[v.keyOf(way)] {
			return f.pressing(v, way), true
		}
	}
	if next, ok := f.pressFirst(v, "byEmail", "singleSignOn"); ok {
		return next, true
	}
	providers := slices.DeleteFunc(ways, func(way choice) bool { return way.Kind != "provider" })
	// On the login page itself, "Log in" may be the menu's link to that same page.
	leadsHere := func(each choice) bool { return each.Kind == "logIn" && Bare(each.Href) == Bare(v.address) }
	order := []string{"logIn", "provider"}
	if v.IsStep && slices.ContainsFunc(v.Choices, leadsHere) {
		order = []string{"provider", "logIn"}
	}
	if len(providers) != 1 {
		order = []string{"logIn"}
	}
	next, ok := f.pressFirst(v, order...)
	// The site's own form may be drawn a moment after its buttons for providers.
	if ok && v.IsStep && len(providers) == 1 {
		next.after = max(next.after, f.patience.nextStep)
	}
	return next, ok
}

func (f *filling) usePasskey(v view) (move, bool) {
	if !f.Passkey || f.traffic.hasSeenPasskey() {
		return move{}, false
	}
	return f.pressFirst(v, "passkey")
}

func (v view) offers(kind string) bool {
	return slices.ContainsFunc(v.Choices, func(each choice) bool { return each.Kind == kind })
}

// keyOf names a button, so that it is pressed only once. A provider may show two steps at one address, each with "Continue".
func (v view) keyOf(button choice) string {
	key := Bare(v.address) + " " + button.Caption + " " + button.Href
	if button.Kind == "consent" || button.Kind == "skip" {
		key += " " + v.Heading + " " + v.Step
	}
	return key
}

// pressFirst returns the move that presses a button of the first of these kinds that has one left.
func (f *filling) pressFirst(v view, kinds ...string) (move, bool) {
	for _, kind := range kinds {
		for _, each := range v.Choices {
			if each.Kind == kind && !f.pressed[v.keyOf(each)] {
				return f.pressing(v, each), true
			}
		}
	}
	return move{}, false
}

func (f *filling) pressing(v view, button choice) move {
	return move{f.reactionTime(v), func(ctx context.Context) error { return f.press(ctx, v, button) }}
}

// reactionTime keeps a second move from overtaking one that the page has not answered yet.
func (f *filling) reactionTime(v view) time.Duration {
	if v.isSameAs(f.last.view) {
		return f.patience.reaction
	}
	return 0
}
