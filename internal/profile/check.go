package profile

import (
	"context"
	"time"

	"cubby/internal/browser"
	"cubby/internal/browser/evidence"
	"cubby/internal/core"
)

// withBrowserLimit is for all the steps of one check. A guest that is hung or hostile answers none.
func withBrowserLimit(ctx context.Context) (context.Context, func()) {
	const limit = 5 * time.Minute
	return context.WithTimeoutCause(ctx, limit, core.Errorf(core.CodeGuestFailed, "the sandbox's browser did not get through the login's check within %v", limit))
}

// check loads the check's page beside the open ones, unseen.
func (v *visit) check() (core.LoginStatus, error) {
	if v.profile.Check.None && v.login.ID != "" {
		return core.LoginUnchecked, nil
	}
	if v.login.ID == "" {
		return "", browser.LoggedOutError("the profile has been reset")
	}
	if allowed, err := v.Egress.Allows(v.ctx, v.Tenant, v.ID, v.login.Check.URL); err != nil || !allowed {
		return core.LoginUnchecked, err
	}
	ctx, cancel := withBrowserLimit(v.ctx)
	defer cancel()
	b, err := browser.Connect(ctx, v.Agent)
	if err != nil {
		return "", err
	}
	defer b.Close()
	page, err := b.OpenPage(ctx, true)
	if err != nil {
		return "", err
	}
	defer page.Close()
	signedOnAgain, err := page.Check(ctx, v.login.Check, v.login.User)
	switch {
	case core.CodeOf(err) == core.CodeSiteUnavailable:
		return "", core.Errorf(core.CodeSiteUnavailable, "%v%s; the login of profile %s could not be checked, and was left as it is",
			err, v.blockedHosts(v.ctx, v.Tenant, v.ID), v.profile.Name)
	case err != nil:
		return "", err
	case signedOnAgain:
		return core.LoginRenewed, v.noteSignedOnAgain()
	}
	return core.LoginValid, nil
}

// noteSignedOnAgain is for a guest whose session had ended, and which single sign-on has given a new one with no password.
func (v *visit) noteSignedOnAgain() error {
	v.foundEnded, v.renewed = true, true
	v.distrust()
	if v.login.JarID != "" {
		if err := v.noteLoss(v.ctx, v.profile.ID); err != nil {
			return err
		}
	}
	// Reading puts the new session into the file that other clients than a browser go by.
	_, err := v.Agent.ReadLogin(v.ctx)
	return err
}

// showStartPage opens it in a fresh fork that has no page. In any other, it moves on the tabs that were left on a login form.
func (v *visit) showStartPage(p plan) error {
	if allowed, err := v.Egress.Allows(v.ctx, v.Tenant, v.ID, p.startURL); err != nil || !allowed {
		return err
	}
	ctx, cancel := withBrowserLimit(v.ctx)
	defer cancel()
	b, err := browser.Connect(ctx, v.Agent)
	if err != nil {
		return err
	}
	defer b.Close()
	hasTabs, err := b.HasTabs(ctx)
	if err != nil {
		return err
	}
	if hasTabs || !v.Fresh {
		origins := append([]string{evidence.OriginOf(p.checkURL)}, v.login.Check.LoginOrigins...)
		return b.LeaveLoginForms(ctx, p.rules.Page, origins, p.startURL)
	}
	page, err := b.OpenPage(ctx, false)
	if err != nil {
		return err
	}
	return page.Load(ctx, p.startURL)
}
