package profile

import (
	"context"
	"fmt"
	"time"

	"cubby/internal/browser/evidence"
	"cubby/internal/core"
)

// ensureUpToDate gives the profile a generation that was made with its present settings.
// It rebuilds the current generation if it can, and else logs in.
func (j *job) ensureUpToDate() error {
	inputs, err := j.inputsDigest(j.ctx, j.profile)
	switch {
	case err != nil:
		return err
	case j.profile.Revoked:
		return revoked(j.profile)
	case isUpToDate(j.profile, j.current, inputs):
		return nil
	}
	canRebuild, err := j.canRebuild()
	if err != nil {
		return err
	}
	if canRebuild {
		rebuildErr := j.rebuild()
		if !isLoginFailure(rebuildErr) {
			return rebuildErr
		}
		if err := j.markLoggedOut(rebuildErr); err != nil {
			return err
		}
	}
	return j.logIn(automaticLogin)
}

// canRebuild reports whether a rebuild could bring the current generation up to date.
func (j *job) canRebuild() (bool, error) {
	if needsLogin(j.profile, j.current) || hasRefusedPassword(j.current) {
		return false, nil
	}
	// A kept machine takes new settings only by a login, if the profile can make one.
	if j.profile.KeepMachine && j.profile.Method != core.ByCookies {
		return false, nil
	}
	derivesFromLanding := j.current.Check.URL == "" && !j.profile.Check.None && ownPage(j.profile) == ""
	if !derivesFromLanding || j.profile.Method != core.ByForm {
		return true, nil
	}
	// An unchecked form login may have ended at an identity provider. A check that is derived there could show that
	// the provider knows the user, and say nothing of the site.
	recipe, err := j.recipeOf(j.profile)
	if err != nil {
		return false, err
	}
	return evidence.OriginOf(j.current.LandedURL) == evidence.OriginOf(recipe.Form.URL), nil
}

// logoutReport says that a generation seems to be logged out.
type logoutReport struct {
	// loginID names the generation. If it is empty, the reporter only needs the profile to have some generation.
	loginID string
	// confirmed is set if the logout was seen in a fork that was just as the generation was built.
	confirmed bool
}

// renew runs job.renew as a job, and returns the generation that is current afterwards.
func (m *Manager) renew(
	ctx context.Context, binding core.Binding, requestedAt time.Time, report logoutReport,
) (core.Login, error) {
	return m.runJob(ctx, jobSpec{binding, requestedAt, jobLockOnly}, func(j *job) error { return j.renew(report) })
}

// renew logs in if the profile has no generation, or if the report is about the current generation and is true.
func (j *job) renew(report logoutReport) error {
	if j.profile.Revoked {
		return revoked(j.profile)
	}
	if j.current.ID != "" {
		isLoggedOut, err := j.confirmLogout(report)
		if err != nil || !isLoggedOut {
			return err
		}
	}
	if err := j.checkRenewalRate(); err != nil {
		return err
	}
	if err := j.logIn(automaticLogin); err != nil {
		return err
	}
	j.state.renewals = append(j.state.renewals, time.Now())
	return nil
}

// confirmLogout reports whether the current generation is logged out, and records that if it is.
func (j *job) confirmLogout(report logoutReport) (bool, error) {
	switch {
	case j.current.ID != report.loginID:
		return false, nil // another job has replaced the generation
	case j.current.LoggedOut:
		return true, nil
	case report.confirmed && j.profile.CanLogIn():
		// A profile that cannot log in is checked again all the same, so that its owner gets a screenshot.
		return true, j.recordLoggedOut(j.current)
	}
	err := j.checkInCleanSandbox(j.current)
	if !isLoginFailure(err) {
		return false, err
	}
	return true, j.markLoggedOut(err)
}

// checkInCleanSandbox checks a generation in a login sandbox. If the generation is logged out, the error is a
// loginFailure. For an exclusive profile, the exclusive lock must be held.
func (j *job) checkInCleanSandbox(login core.Login) error {
	if !hasCheck(j.profile, login) {
		return nil
	}
	var signedOnAgain bool
	err := j.withGeneration(login, func(box *loginSandbox) error {
		ctx, cancel := withCheckTimeout(box.Context)
		defer cancel()
		page, err := box.browser.OpenPage(ctx, visibleTab)
		if err != nil {
			return err
		}
		signedOnAgain, err = page.Check(ctx, login.Check, login.User)
		if err != nil {
			return j.addDiagnostics(box, err)
		}
		if j.profile.Exclusive {
			return j.writeBack(box.Context, box.Agent, login, planOf(j.profile, login))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !signedOnAgain {
		return j.recordPassed(login)
	}
	// The generation's session at the site has ended. No fork may trust this check: each must sign on again too.
	if err := j.recordLoss(j.ctx, j.profile.ID); err != nil {
		return err
	}
	return j.store.Logins.SetCheckResult(j.ctx, login.ID, time.Time{}, false)
}

// checkBeforeReplacing finds out whether the current generation is logged out, before another session replaces it.
// It is needed only if running forks use the generation's jar. The gateway gives them the new jar at once,
// so afterwards nothing could show whether their tasks had been logged out.
func (j *job) checkBeforeReplacing() error {
	if j.current.JarID == "" || j.current.LoggedOut || j.profile.Exclusive || needsLogin(j.profile, j.current) {
		return nil
	}
	forks, err := j.store.Profiles.BoundSandboxes(j.ctx, j.profile.ID)
	if err != nil {
		return fmt.Errorf("list the profile's sandboxes: %w", err)
	}
	if len(forks) == 0 {
		return nil
	}
	// Any other error, such as an outage, says nothing about the login.
	if isLoginFailure(j.checkInCleanSandbox(j.current)) {
		return j.recordLoggedOut(j.current)
	}
	return nil
}

// markLoggedOut records that the current generation has failed its check, and why.
func (j *job) markLoggedOut(checkErr error) error {
	// If a login has failed, its reason and its screenshot say more, and stay.
	if j.profile.FailedLogins == 0 {
		err := j.recordFailure("is logged out", checkErr)
		if core.CodeOf(err) != core.CodeLoginRequired {
			return err
		}
	}
	return j.recordLoggedOut(j.current)
}

// recordPassed stores that a generation has just passed its check.
func (j *job) recordPassed(login core.Login) error {
	if err := j.setCheckResult(login, now(), false); err != nil {
		return err
	}
	if login.ID != j.current.ID || !login.Basic.Used {
		return nil
	}
	// The forks' gateways read the profile again after any update, and so send the HTTP Basic login again.
	return j.update(func(*core.Profile) {})
}

// recordLoggedOut stores that a generation has failed its check.
func (j *job) recordLoggedOut(login core.Login) error {
	if err := j.setCheckResult(login, time.Time{}, true); err != nil {
		return err
	}
	if login.ID != j.current.ID {
		return nil
	}
	// The update also makes the forks' gateways stop sending an HTTP Basic login that the site refuses.
	return j.update(func(p *core.Profile) { p.LostAt = now() })
}

func (j *job) setCheckResult(login core.Login, passedAt time.Time, loggedOut bool) error {
	if login.ID == j.current.ID {
		j.current.CheckedAt = passedAt
		j.current.LoggedOut = loggedOut
	}
	if err := j.store.Logins.SetCheckResult(j.ctx, login.ID, passedAt, loggedOut); err != nil {
		return fmt.Errorf("store the result of a check: %w", err)
	}
	return nil
}

// recordLoss stores that the session of a profile's current generation has been found to have ended.
func (s *services) recordLoss(ctx context.Context, profileID string) error {
	if _, err := s.amend(ctx, profileID, func(p *core.Profile) { p.LostAt = now() }); err != nil {
		return fmt.Errorf("store the time of a logout: %w", err)
	}
	return nil
}
