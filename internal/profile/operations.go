package profile

import (
	"context"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/storage/store"
)

// Outcome is a profile after an operation on it.
type Outcome struct {
	View
	// Login is set by the operations that check the login.
	Login core.LoginStatus
	// LogoutError says why a revoke could not log out at the site.
	LogoutError string
}

// operate runs a job that the profile's owner has asked for. It adds the profile's view to what work has set.
func (m *Manager) operate(
	ctx context.Context, tenant, name string, locks jobLocks, work func(*job, *Outcome) error,
) (Outcome, error) {
	p, err := m.profileNamed(ctx, tenant, name)
	if err != nil {
		return Outcome{}, err
	}
	var outcome Outcome
	_, err = m.runJob(ctx, jobSpec{p.Binding(), time.Now(), locks}, func(j *job) (err error) {
		if err := work(j, &outcome); err != nil {
			return err
		}
		outcome.View, err = j.view(j.ctx, j.profile)
		return err
	})
	if err != nil {
		return Outcome{}, err
	}
	return outcome, nil
}

// loginStatus returns the status of the current generation, once that has passed its check or has no check.
// isNew says that the job has just logged in.
func (j *job) loginStatus(isNew bool) core.LoginStatus {
	status := core.LoginValid
	if isNew && isRenewal(j.current) {
		status = core.LoginRenewed
	}
	return unlessUnchecked(status, j.profile, j.current)
}

// LogIn makes a new generation, unless another login has made one while this call waited.
// With force, it logs in even if the profile has stopped after too many failures.
func (m *Manager) LogIn(ctx context.Context, tenant, name string, force bool) (Outcome, error) {
	trigger := requestedLogin
	if force {
		trigger = forcedLogin
	}
	return m.operate(ctx, tenant, name, jobLockOnly, func(j *job, outcome *Outcome) error {
		if err := j.finishRevoking(); err != nil {
			return err
		}
		justLoggedIn := j.current.Source == core.FromLogin && j.current.CreatedAt.After(j.requestedAt)
		if !justLoggedIn {
			if err := j.logIn(trigger); err != nil {
				return err
			}
		}
		outcome.Login = j.loginStatus(true)
		return nil
	})
}

// Check checks the current generation, and renews it if it is logged out.
func (m *Manager) Check(ctx context.Context, tenant, name string) (Outcome, error) {
	return m.operate(ctx, tenant, name, exclusiveLockToo, func(j *job, outcome *Outcome) error {
		before := j.current.ID
		// The owner wants the site to be asked, whatever an earlier check has found.
		j.current.LoggedOut = false
		if err := j.ensureUpToDate(); err != nil {
			return err
		}
		if j.current.ID == before {
			if err := j.renew(logoutReport{loginID: before}); err != nil {
				return err
			}
		}
		outcome.Login = j.loginStatus(j.current.ID != before)
		return nil
	})
}

// Export returns the cookies and storage of the current generation, without sealed cookies.
func (m *Manager) Export(ctx context.Context, tenant, name string) (webstate.State, error) {
	p, err := m.profileNamed(ctx, tenant, name)
	if err != nil {
		return webstate.State{}, err
	}
	login, err := m.currentLogin(ctx, p)
	if err != nil {
		return webstate.State{}, err
	}
	if login.ID == "" || p.Revoked {
		return webstate.State{}, required(p, "has no login to export; run: cubby profile login %s", name)
	}
	state, err := m.guestState(ctx, login)
	if err != nil {
		return webstate.State{}, err
	}
	// If the profile has only just been sealed, its cookies have not moved into a jar yet.
	if p.Sealed {
		state, _ = splitSealed(state, plan{})
	}
	return state, nil
}

// Reset forgets every generation. The next use logs in afresh.
func (m *Manager) Reset(ctx context.Context, tenant, name string) (Outcome, error) {
	return m.operate(ctx, tenant, name, jobLockOnly, func(j *job, _ *Outcome) error {
		if err := j.finishRevoking(); err != nil {
			return err
		}
		return j.dropGenerations()
	})
}

func (j *job) dropGenerations() error {
	logins, err := j.generations(j.ctx, j.profile.ID)
	if err != nil {
		return err
	}
	change := store.ProfileChange{Amend: func(p *core.Profile) {
		p.LoginID = ""
		p.RefreshAt = time.Time{}
		p.Resets++
		// A count of failed logins stays, or else a run of resets could lock the account.
		if p.FailedLogins == 0 {
			clearBackOff(p)
		}
	}}
	for _, login := range logins {
		change.Dropped = append(change.Dropped, login.ID)
	}
	defer j.sandboxes.Collect()
	return j.commit(change)
}

// Rollback makes an older generation current again, if it passes its check.
// The number zero means the generation before the current one.
func (m *Manager) Rollback(ctx context.Context, tenant, name string, number int) (Outcome, error) {
	return m.operate(ctx, tenant, name, exclusiveLockToo, func(j *job, outcome *Outcome) error {
		target, err := j.rollbackTarget(number)
		if err != nil {
			return err
		}
		if err := j.rollBackTo(target); err != nil {
			return err
		}
		outcome.Login = j.loginStatus(false)
		return nil
	})
}

// rollbackTarget returns the generation to go back to, with a check that suits the profile's settings.
func (j *job) rollbackTarget(number int) (core.Login, error) {
	if j.profile.Revoked {
		return core.Login{}, revoked(j.profile)
	}
	logins, err := j.generations(j.ctx, j.profile.ID)
	if err != nil {
		return core.Login{}, err
	}
	slices.Reverse(logins)
	at := slices.IndexFunc(logins, func(login core.Login) bool {
		return login.Number == number || (number == 0 && login.Number < j.current.Number)
	})
	name := j.profile.Name
	if at < 0 {
		return core.Login{}, core.Errorf(core.CodeNotFound,
			"profile %s has no such generation to go back to; see those that it keeps with: cubby profile get %[1]s",
			name)
	}
	target := logins[at]
	if needsLogin(j.profile, target) {
		return core.Login{}, core.Errorf(core.CodeConflict,
			"generation %d of profile %s is of another user, or has sealed cookies, "+
				"so it does not fit the profile as that is now", target.Number, name)
	}
	if lacksCheck(j.profile, target) {
		if !hasCheck(j.profile, j.current) {
			return core.Login{}, core.Errorf(core.CodeConflict,
				"profile %s has no check to judge generation %d by; first run: cubby profile check %[1]s",
				name, target.Number)
		}
		target.Check = j.current.Check
	}
	return target, nil
}

func (j *job) rollBackTo(target core.Login) error {
	checkErr := j.checkInCleanSandbox(target)
	if isLoginFailure(checkErr) {
		if err := j.recordLoggedOut(target); err != nil {
			return err
		}
		return required(j.profile, "stays as it is, since generation %d is logged out: %v", target.Number, checkErr)
	}
	if checkErr != nil {
		return checkErr
	}
	if err := j.checkBeforeReplacing(); err != nil {
		return err
	}
	if err := j.update(func(p *core.Profile) { p.LoginID = target.ID }); err != nil {
		return err
	}
	return j.reschedule(now().Add(j.profile.Refresh))
}
