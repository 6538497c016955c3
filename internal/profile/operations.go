package profile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"cubby/internal/browser"
	"cubby/internal/cookies"
	"cubby/internal/guest/webstate"
	"cubby/internal/sandbox"
	"cubby/internal/store"
)

// Outcome is a profile after something was done to it.
type Outcome struct {
	View
	Login       sandbox.LoginStatus
	LogoutError string
}

type worker func(context.Context, sandbox.Binding, time.Time, func(*job) error) error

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

func (j *job) statusAfter(status sandbox.LoginStatus) sandbox.LoginStatus {
	return vouchedAs(status, j.profile, j.current)
}

// statusOfNew is that of a login that has just been made.
func statusOfNew(login sandbox.Login) sandbox.LoginStatus {
	if isRenewal(login) {
		return sandbox.LoginRenewed
	}
	return sandbox.LoginValid
}

// LogIn makes a new generation, unless a login that it waited for has just done so. With force, no run of failures stops it.
func (m *Manager) LogIn(ctx context.Context, tenant, name string, force bool) (Outcome, error) {
	return m.operate(ctx, tenant, name, m.work, func(j *job, outcome *Outcome) (err error) {
		switch err = j.finishRevoking(); {
		case err != nil:
		case j.current.Source == sandbox.FromLogin && j.current.CreatedAt.After(j.asked):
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
		j.current.Dead = false // so that it is looked at again
		err := j.fit()
		if err == nil && j.current.ID == before {
			err = j.renew(before, false)
		}
		if outcome.Login = j.statusAfter(sandbox.LoginValid); j.current.ID != before && j.current.Source == sandbox.FromLogin {
			outcome.Login = j.statusAfter(statusOfNew(j.current))
		}
		return err
	})
}

// Import makes a generation of a cookie file. A bare header is for address, or else for the profile's own page.
func (m *Manager) Import(ctx context.Context, tenant, name string, content []byte, address string) (cookies.File, error) {
	p, err := m.named(ctx, tenant, name)
	if err != nil {
		return cookies.File{}, err
	}
	file, err := cookies.Parse(content, cmp.Or(address, p.Check.URL, p.StartURL), time.Now())
	if err != nil {
		return cookies.File{}, err
	}
	// The job goes on if its caller leaves, so this is read only after a success.
	loaded := file
	err = m.work(ctx, p.Binding(), time.Now(), func(j *job) error {
		if err := j.finishRevoking(); err != nil {
			return err
		}
		d, err := j.newDraft(sandbox.FromImport)
		if err != nil {
			return err
		}
		defer d.discard()
		d.state, d.Spare = file.State, nil
		d.LandedURL = cmp.Or(j.current.LandedURL, browser.Bare(address), d.LandedURL)
		d.state.Cookies = slices.Clone(file.State.Cookies)
		// A header does not say which are HttpOnly, and the session's must not reach a guest.
		for i := range d.state.Cookies {
			d.state.Cookies[i].HTTPOnly = d.state.Cookies[i].HTTPOnly || (j.profile.Sealed && file.MayBeHTTPOnly(d.state.Cookies[i]))
		}
		err = j.build(&d)
		if loaded.Refuse(d.refused); err != nil {
			return j.fail("could not use the imported cookies"+describeSkipped(loaded.Skipped), err)
		}
		return j.commit(d, "")
	})
	if err != nil {
		return file, err
	}
	return loaded, nil
}

func describeSkipped(skipped []cookies.Skipped) string {
	if len(skipped) == 0 {
		return ""
	}
	return " (the first that was skipped: " + skipped[0].String() + ")"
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
	change := store.ProfileChange{Amend: func(p *sandbox.Profile) {
		p.LoginID, p.RefreshAt = "", time.Time{}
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
		at := slices.IndexFunc(logins, func(l sandbox.Login) bool { return l.Number == number || (number == 0 && l.Number < j.current.Number) })
		switch {
		case j.profile.Revoked:
			return revoked(j.profile)
		case at < 0:
			return sandbox.Errorf(sandbox.CodeNotFound, "profile %s has no such generation to go back to; see those that it keeps with: cubby profile get %[1]s", name)
		case needsLogin(j.profile, logins[at]):
			return sandbox.Errorf(sandbox.CodeConflict, "generation %d of profile %s is of another user, or has sealed cookies, so it does not fit the profile as that is now", logins[at].Number, name)
		}
		if lacksCheck(j.profile, logins[at]) {
			if !hasCheck(j.profile, j.current) {
				return sandbox.Errorf(sandbox.CodeConflict, "profile %s has no check to judge generation %d by; first run: cubby profile check %[1]s", name, logins[at].Number)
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
		if err := j.change(store.ProfileChange{Amend: func(p *sandbox.Profile) { p.LoginID = logins[at].ID }}); err != nil {
			return err
		}
		outcome.Login = j.statusAfter(sandbox.LoginValid)
		return j.reschedule(now().Add(j.profile.Refresh))
	})
}
