package profile

import (
	"context"
	"strings"

	"cubby/internal/browser"
)

func (a *attempt) logInByForm(ctx context.Context, b *browser.Browser) error {
	given, passwordURL := a.recipe.Form, ""
	form := browser.Form{User: given.User, Password: a.values["password"], Selectors: given.Selectors, Sending: func(formURL string) error {
		passwordURL = browser.Bare(formURL)
		return a.count()
	}}
	if text := a.values["totp"]; text != "" {
		codes, err := parseSeed(strings.TrimSpace(text))
		if err != nil {
			return &refusal{reason: err.Error()}
		}
		form.Code = func(ctx context.Context, _ browser.CodeRequest) (code string, err error) {
			a.lastCode, err = codes.next(ctx, a.lastCode)
			return a.lastCode, err
		}
	}
	page, err := b.OpenPage(ctx, false)
	if err == nil {
		err = page.Load(ctx, given.URL)
	}
	if err != nil {
		return err
	}
	a.draft.SignInURL = browser.Bare(page.URL())
	err = page.LogIn(ctx, form)
	a.draft.LandedURL = a.hidden.Text(browser.Bare(page.URL()))
	a.checkMayOverrule = passwordURL != "" && passwordURL != a.draft.LandedURL && a.profile.StartURL+a.profile.Check.URL != ""
	return err
}
