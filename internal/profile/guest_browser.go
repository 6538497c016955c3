package profile

import (
	"cmp"

	"cubby/internal/browser"
	"cubby/internal/browser/evidence"
	"cubby/internal/core"
)

// askSite runs the check in the guest's browser.
// If the guest is logged out, the error is a browser.LoggedOutError.
func (c *guestCheck) askSite() (core.LoginStatus, error) {
	if c.login.ID == "" {
		return "", browser.LoggedOutError("the profile has been reset")
	}
	if c.profile.Check.None {
		return core.LoginUnchecked, nil
	}
	allowed, err := c.egress.Allows(c.ctx, c.guest.Tenant, c.guest.ID, c.login.Check.URL)
	if err != nil || !allowed {
		return core.LoginUnchecked, err
	}
	endCheck := c.egress.Writes.BeginCheck(c.guest.ID)
	signedOnAgain, err := c.runCheck()
	hadRefusals := endCheck()
	switch {
	case hadRefusals && (isLoggedOut(err) || core.CodeOf(err) == core.CodeSiteUnavailable):
		return c.askInLoginSandbox(err)
	case core.CodeOf(err) == core.CodeSiteUnavailable:
		return "", core.Errorf(core.CodeSiteUnavailable,
			"%v%s; the login of profile %s could not be checked, and was left as it is",
			err, c.blockedHostsHint(c.ctx, c.guest.Tenant, c.guest.ID), c.profile.Name)
	case err != nil:
		return "", err
	case signedOnAgain:
		return core.LoginRenewed, c.recordSignedOnAgain()
	}
	return core.LoginValid, nil
}

// runCheck tries one request, and else loads the check's page, hidden from the task.
func (c *guestCheck) runCheck() (signedOnAgain bool, err error) {
	ctx, cancel := withCheckTimeout(c.ctx)
	defer cancel()
	b, err := c.connect(ctx, c.guest.Agent)
	if err != nil {
		return false, err
	}
	defer b.Close()
	// A guest that has been seen logged out gets the whole check.
	mayAskFromTab := !c.pagesHeld && !c.foundLoggedOut
	if mayAskFromTab && b.CheckByRequest(ctx, c.login.Check, c.login.User) {
		return false, nil
	}
	page, err := b.OpenPage(ctx, hiddenPage)
	if err != nil {
		return false, err
	}
	defer page.Close()
	return page.Check(ctx, c.login.Check, c.login.User)
}

// askInLoginSandbox is for a check that has failed while the guest's write rules refused a request. The check's page
// may need that write, so a login sandbox, which has no such rules, checks the guest's generation in its place.
func (c *guestCheck) askInLoginSandbox(inGuest error) (core.LoginStatus, error) {
	// Only a fresh fork has no tag here, and that has the current generation.
	has := cmp.Or(loginIDOf(c.tag), c.login.ID)
	current, err := c.manager.renew(c.ctx, c.guest.Binding, c.began, logoutReport{loginID: has})
	// A generation that has passed only by signing on again has no time of check. The guest may not sign on again,
	// so it needs a new login.
	if err == nil && current.ID == has && current.CheckedAt.IsZero() {
		current, err = c.manager.renew(c.ctx, c.guest.Binding, c.began, logoutReport{loginID: has, confirmed: true})
	}
	if err != nil {
		return "", err
	}
	if current.ID != has || current.CheckedAt.IsZero() {
		return "", browser.LoggedOutError(inGuest.Error() + ", and its write rules refused a request of the check")
	}
	// Nothing has shown that the guest still has this session, and the check may have rotated its token.
	return core.LoginValid, c.give(current)
}

// recordSignedOnAgain is for a guest whose session had ended, and which single sign-on has given a new session without
// asking for a password.
func (c *guestCheck) recordSignedOnAgain() error {
	c.foundLoggedOut = true
	c.renewed = true
	c.distrustCheck()
	if c.login.JarID != "" {
		if err := c.recordLoss(c.ctx, c.profile.ID); err != nil {
			return err
		}
	}
	// The read makes the agent write the new session to the file that clients other than browsers use.
	_, err := c.guest.Agent.ReadLogin(c.ctx)
	return err
}

// showStartPage opens the start page in a fresh fork that has no tab.
// In any other guest, it loads the start page in the tabs that were left on a login form.
func (c *guestCheck) showStartPage() error {
	p := c.plan()
	allowed, err := c.egress.Allows(c.ctx, c.guest.Tenant, c.guest.ID, p.startURL)
	if err != nil || !allowed {
		return err
	}
	// Nobody could tell why this page, which no task has asked for, wants an approval.
	defer c.egress.Writes.BeginCheck(c.guest.ID)()
	ctx, cancel := withCheckTimeout(c.ctx)
	defer cancel()
	b, err := c.connect(ctx, c.guest.Agent)
	if err != nil {
		return err
	}
	defer b.Close()
	hasTabs, err := b.HasTabs(ctx)
	if err != nil {
		return err
	}
	if hasTabs || !c.guest.Fresh {
		origins := append([]string{evidence.OriginOf(p.checkURL)}, c.login.Check.LoginOrigins...)
		return b.LeaveLoginForms(ctx, p.rules.Page, origins, p.startURL)
	}
	page, err := b.OpenPage(ctx, visibleTab)
	if err != nil {
		return err
	}
	return page.Load(ctx, p.startURL)
}
