package profile

import (
	"context"
	"time"

	"cubby/internal/browser"
	"cubby/internal/browser/evidence"
	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host"
	"cubby/internal/host/supervisor"
	"cubby/internal/storage/store"
)

// serving returns the generation to fork. It waits for a login or a rebuild if there is none that fits the profile.
func (m *Manager) serving(ctx context.Context, p core.Profile, asked time.Time) (login core.Login, renewed bool, err error) {
	if p.Revoked {
		return login, false, revoked(p)
	}
	inputs, err := m.inputsOf(ctx, p)
	if err != nil {
		return login, false, err
	}
	if login, err = m.currentLogin(ctx, p); err != nil || fits(p, login, inputs) {
		return login, false, err
	}
	work := m.workInTurn
	if needsLogin(p, login) {
		work = m.work
	}
	login, err = m.currentAfter(ctx, work, p.Binding(), asked, (*job).fit)
	return login, isRenewal(login), err
}

// currentAfter runs a job, and returns the generation that is in service at its end.
func (m *Manager) currentAfter(ctx context.Context, work worker, binding core.Binding, asked time.Time, do func(*job) error) (core.Login, error) {
	// A channel, since the job goes on if its caller leaves.
	found := make(chan core.Login, 1)
	err := work(ctx, binding, asked, func(j *job) error {
		defer func() { found <- j.current }()
		return do(j)
	})
	if err != nil {
		return core.Login{}, err
	}
	return <-found, nil
}

// fit gives the profile a generation that was made with its settings.
func (j *job) fit() error {
	inputs, err := j.inputsOf(j.ctx, j.profile)
	switch {
	case err != nil:
		return err
	case j.profile.Revoked:
		return revoked(j.profile)
	case needsLogin(j.profile, j.current), hasRefusedPassword(j.current):
		return j.logIn(byItself)
	case fits(j.profile, j.current, inputs):
		return nil
	case j.profile.KeepMachine && j.profile.Method != core.ByCookies:
		return j.logIn(byItself)
	}
	if mayBeOnProvider, err := j.mayHaveEndedOnProvider(); err != nil {
		return err
	} else if mayBeOnProvider {
		return j.logIn(byItself)
	}
	if err := j.rebuild(); !isRefusal(err) {
		return err
	} else if err := j.condemn(err); err != nil {
		return err
	}
	return j.logIn(byItself)
}

// mayHaveEndedOnProvider reports whether an unjudged form login has ended on another origin than its form's.
// A check derived there could show that the user is known to a provider of single sign-on, and say nothing of the site.
func (j *job) mayHaveEndedOnProvider() (bool, error) {
	if j.current.Check.URL != "" || j.profile.Check.None || ownPage(j.profile) != "" || j.profile.Method != core.ByForm {
		return false, nil
	}
	recipe, err := j.recipeOf(j.profile)
	if err != nil {
		return false, err
	}
	return evidence.OriginOf(j.current.LandedURL) != evidence.OriginOf(recipe.Form.URL), nil
}

// renew is told that a generation seems logged out, and returns one that is not. Unless confirmed, a clean sandbox looks first.
func (m *Manager) renew(ctx context.Context, binding core.Binding, asked time.Time, suspect string, confirmed bool) (core.Login, error) {
	return m.currentAfter(ctx, m.work, binding, asked, func(j *job) error { return j.renew(suspect, confirmed) })
}

func (j *job) renew(suspect string, confirmed bool) error {
	switch {
	case j.profile.Revoked:
		return revoked(j.profile)
	case j.current.ID == "":
	case j.current.ID != suspect:
		return nil
	case j.current.LoggedOut:
	// With no login to take a picture, the check's is wanted.
	case confirmed && j.profile.CanLogIn():
		if err := j.noteCheck(j.current, true); err != nil {
			return err
		}
	default:
		if err := j.inspect(j.current); !isRefusal(err) {
			return err
		} else if err := j.condemn(err); err != nil {
			return err
		}
	}
	err := j.mayRenew()
	if err == nil {
		err = j.logIn(byItself)
	}
	if err == nil {
		j.renewals = append(j.renewals, time.Now())
	}
	return err
}

func (j *job) noteCheck(login core.Login, dead bool) error {
	passedAt := now()
	if dead {
		passedAt = time.Time{}
	}
	if login.ID == j.current.ID {
		j.current.LoggedOut, j.current.CheckedAt = dead, passedAt
	}
	if err := j.Store.SetCheckResult(j.ctx, login.ID, passedAt, dead); err != nil {
		return err
	}
	if login.ID != j.current.ID || (!dead && !login.Basic.Used) {
		return nil
	}
	// A change also has the forks' gateways stop sending an HTTP login that is refused, or send it again.
	return j.change(store.ProfileChange{Amend: func(p *core.Profile) {
		if dead {
			p.LostAt = now()
		}
	}})
}

// condemn records that the current generation has been refused.
func (j *job) condemn(refused error) error {
	// A failed login's reason and picture say more.
	if j.profile.FailedLogins == 0 {
		if err := j.fail("is logged out", refused); core.CodeOf(err) != core.CodeLoginRequired {
			return err
		}
	}
	return j.noteCheck(j.current, true)
}

// inspect checks a generation in a sandbox that no task has touched. It needs an exclusive profile's turn.
func (j *job) inspect(login core.Login) error {
	if !hasCheck(j.profile, login) {
		return nil
	}
	var signedOnAgain bool
	err := j.inLogin(login, func(e *supervisor.Session, b *browser.Browser) error {
		ctx, cancel := withBrowserLimit(e.Context)
		defer cancel()
		page, err := b.OpenPage(ctx, false)
		if err != nil {
			return err
		}
		signedOnAgain, err = page.Check(ctx, login.Check, login.User)
		if err != nil || !j.profile.Exclusive {
			return j.witness(e, b, err)
		}
		return j.writeBack(e.Context, e.Agent, login, planOf(j.profile, login))
	})
	if err != nil {
		return err
	}
	// Its own session has ended, so each fork must pass through single sign-on too.
	if signedOnAgain {
		if err := j.noteLoss(j.ctx, j.profile.ID); err != nil {
			return err
		}
		return j.Store.SetCheckResult(j.ctx, login.ID, time.Time{}, false)
	}
	return j.noteCheck(login, false)
}

// inLogin runs work in an errand that has a generation's state as it is now.
func (j *job) inLogin(login core.Login, work func(*supervisor.Session, *browser.Browser) error) error {
	spec := host.LoginSpec{JarID: login.JarID}
	if j.profile.KeepMachine {
		spec.SnapshotID = login.SnapshotID
	}
	return j.errand(spec, func(e *supervisor.Session, b *browser.Browser) error {
		if status, err := e.Agent.TakeLogout(e.Context); err != nil {
			return err
		} else if status.Tag != tagOf(login) {
			if err := j.install(e.Context, e.Agent, login, wire.LoginRules{Follow: j.profile.Exclusive}); err != nil {
				return err
			}
		}
		return work(e, b)
	})
}
