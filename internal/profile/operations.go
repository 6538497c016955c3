package profile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/storage/store"
)

// Outcome is a profile after something was done to it.
type Outcome struct {
	View
	Login       core.LoginStatus
	LogoutError string
}

type worker func(context.Context, core.Binding, time.Time, func(*job) error) error

// operate runs a job that its owner has asked for.
func (m *Manager) operate(ctx context.Context, tenant, name string, work worker, do func(*job, *Outcome) error) (Outcome, error) {
	p, err := m.named(ctx, tenant, name)
	if err != nil {
		return Outcome{}, err
	}
	outcome := &Outcome{}
	if err := work(ctx, p.Binding(), time.Now(), func(j *job) (err error) {
		if err = do(j, outcome); err == nil {
			outcome.View, err = j.view(j.ctx, j.profile)
		}
		return err
	}); err != nil {
		return Outcome{}, err
	}
	return *outcome, nil
}

func (j *job) statusAfter(status core.LoginStatus) core.LoginStatus {
	return vouchedAs(status, j.profile, j.current)
}

// statusOfNew is that of a login that has just been made.
func statusOfNew(login core.Login) core.LoginStatus {
	if isRenewal(login) {
		return core.LoginRenewed
	}
	return core.LoginValid
}

// LogIn makes a new generation, unless a login that it waited for has just done so. With force, no run of failures stops it.
func (m *Manager) LogIn(ctx context.Context, tenant, name string, force bool) (Outcome, error) {
	return m.operate(ctx, tenant, name, m.work, func(j *job, outcome *Outcome) (err error) {
		switch err = j.finishRevoking(); {
		case err != nil:
		case j.current.Source == core.FromLogin && j.current.CreatedAt.After(j.asked):
		case force:
			err = j.logIn(forced)
		default:
			err = j.logIn(onRequest)
		}
		outcome.Login = j.statusAfter(statusOfNew(j.current))
		return err
	})
}

// Check checks the generation in service, and renews it if it is dead.
func (m *Manager) Check(ctx context.Context, tenant, name string) (Outcome, error) {
	return m.operate(ctx, tenant, name, m.workInTurn, func(j *job, outcome *Outcome) error {
		before := j.current.ID
		j.current.LoggedOut = false // so that it is looked at again
		err := j.fit()
		if err == nil && j.current.ID == before {
			err = j.renew(before, false)
		}
		if outcome.Login = j.statusAfter(core.LoginValid); j.current.ID != before && j.current.Source == core.FromLogin {
			outcome.Login = j.statusAfter(statusOfNew(j.current))
		}
		return err
	})
}

// Export returns the cookies and storage of the generation in service, but for sealed cookies.
func (m *Manager) Export(ctx context.Context, tenant, name string) (webstate.State, error) {
	p, err := m.named(ctx, tenant, name)
	if err != nil {
		return webstate.State{}, err
	}
	login, err := m.currentLogin(ctx, p)
	if err != nil || login.ID == "" || p.Revoked {
		return webstate.State{}, cmp.Or(err, required(p, "has no login to export; run: cubby profile login %s", name))
	}
	state, err := m.stateOf(ctx, login)
	// They may not have moved into a jar yet.
	if p.Sealed {
		state, _ = split(state, plan{})
	}
	return state, err
}

// Reset forgets every generation. The next use logs in afresh.
func (m *Manager) Reset(ctx context.Context, tenant, name string) (Outcome, error) {
	return m.operate(ctx, tenant, name, m.work, func(j *job, _ *Outcome) error {
		if err := j.finishRevoking(); err != nil {
			return err
		}
		return j.dropLogins()
	})
}

func (j *job) dropLogins() error {
	logins, err := j.Store.Logins(j.ctx, j.profile.ID)
	if err != nil {
		return err
	}
	change := store.ProfileChange{Amend: func(p *core.Profile) {
		p.LoginID, p.RefreshAt = "", time.Time{}
		p.Resets++
		// The count stays, or else resets could lock the account.
		if p.FailedLogins == 0 {
			forgetFailures(p)
		}
	}}
	for _, login := range logins {
		change.Dropped = append(change.Dropped, login.ID)
	}
	defer j.host.Collect()
	return j.change(change)
}

// Rollback puts an older generation back into service, if that passes its check. Zero is the one before the current.
func (m *Manager) Rollback(ctx context.Context, tenant, name string, number int) (Outcome, error) {
	return m.operate(ctx, tenant, name, m.workInTurn, func(j *job, outcome *Outcome) error {
		logins, err := j.Store.Logins(j.ctx, j.profile.ID)
		if err != nil {
			return err
		}
		slices.Reverse(logins)
		at := slices.IndexFunc(logins, func(l core.Login) bool { return l.Number == number || (number == 0 && l.Number < j.current.Number) })
		switch {
		case j.profile.Revoked:
			return revoked(j.profile)
		case at < 0:
			return core.Errorf(core.CodeNotFound, "profile %s has no such generation to go back to; see those that it keeps with: cubby profile get %[1]s", name)
		case needsLogin(j.profile, logins[at]):
			return core.Errorf(core.CodeConflict, "generation %d of profile %s is of another user, or has sealed cookies, so it does not fit the profile as that is now", logins[at].Number, name)
		}
		if lacksCheck(j.profile, logins[at]) {
			if !hasCheck(j.profile, j.current) {
				return core.Errorf(core.CodeConflict, "profile %s has no check to judge generation %d by; first run: cubby profile check %[1]s", name, logins[at].Number)
			}
			logins[at].Check = j.current.Check
		}
		if err := j.inspect(logins[at]); isRefusal(err) {
			return cmp.Or(j.noteCheck(logins[at], true), required(j.profile, "stays as it is, since generation %d is logged out: %v", logins[at].Number, err))
		} else if err != nil {
			return err
		}
		if err := j.noteIfEnded(); err != nil {
			return err
		}
		if err := j.change(store.ProfileChange{Amend: func(p *core.Profile) { p.LoginID = logins[at].ID }}); err != nil {
			return err
		}
		outcome.Login = j.statusAfter(core.LoginValid)
		return j.reschedule(now().Add(j.profile.Refresh))
	})
}
