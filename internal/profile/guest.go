package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/supervisor"
	"cubby/internal/machine/agentclient"
)

// staleError asks for a fresh fork to be made again, from the generation after this one.
type staleError struct {
	loginID string
	// confirmed is set if the fork was as the generation was built, so that no other need look.
	confirmed bool
	why       error
}

func (e *staleError) Error() string { return "its login had ended: " + e.why.Error() }

// visit is one look at a guest's login.
type visit struct {
	*Manager
	supervisor.Guest
	ctx     context.Context
	asked   time.Time
	profile core.Profile
	// login is the profile's generation in service, and tag names what the guest says that it has.
	login core.Login
	tag   string
	// renewed is set once the guest has been given another generation.
	renewed bool
	// foundEnded is set once the guest's login has been found to have ended.
	foundEnded bool
}

func (m *Manager) visit(ctx context.Context, guest supervisor.Guest) (v *visit, err error) {
	v = &visit{Manager: m, Guest: guest, ctx: ctx, asked: time.Now()}
	if v.profile, err = m.bound(ctx, guest.Binding); err != nil {
		return nil, err
	}
	if v.profile.Revoked {
		return nil, revoked(v.profile)
	}
	if v.login, err = m.currentLogin(ctx, v.profile); err != nil {
		return nil, err
	}
	// The guest may have slept through a change of the check's settings. It has an exclusive profile's turn.
	if v.login.ID != "" && lacksCheck(v.profile, v.login) && !guest.SkipCheck {
		v.login, err = m.currentAfter(ctx, m.work, guest.Binding, v.asked, (*job).fit)
	}
	return v, err
}

// EnsureLoggedIn implements host.Logins.
func (m *Manager) EnsureLoggedIn(ctx context.Context, guest supervisor.Guest) (core.LoginStatus, error) {
	v, err := m.visit(ctx, guest)
	if err != nil {
		return "", err
	}
	if guest.Fresh && !v.profile.Exclusive {
		return v.vouchForFork()
	}
	status, err := v.vouch()
	if err != nil && guest.SkipCheck {
		return core.LoginRequired, v.releasePages()
	}
	if _, stillOut := errors.AsType[stillOutError](err); stillOut && guest.Fresh && v.profile.KeepMachine {
		return "", &staleError{why: err}
	}
	return status, err
}

// vouchForFork leaves a renewal to the fork's creator: a new fork is cleaner than a mended one, and its room may be needed for the login.
func (v *visit) vouchForFork() (core.LoginStatus, error) {
	if v.login.SnapshotID != v.Origin.SnapshotID {
		return "", &staleError{why: errors.New("it had just been replaced")}
	}
	p := planOf(v.profile, v.login)
	if v.Cold {
		if err := cmp.Or(v.give(v.login), v.showStartPage(p)); err != nil {
			return "", err
		}
	} else if v.mayTrustCheck() {
		return vouchedAs(core.LoginValid, v.profile, v.login), nil
	}
	began := now()
	status, err := v.check()
	if isLoggedOut(err) {
		// What its creator has given it may be the cause.
		asBuilt := reflect.ValueOf(v.Network).IsZero() && v.Proxy.Server == "" && len(v.Volumes) == 0 && v.Browser == v.profile.Browser
		return "", &staleError{v.login.ID, asBuilt, fmt.Errorf("%w%s", err, v.blockedHosts(v.ctx, v.Tenant, v.ID))}
	}
	if status == core.LoginValid {
		v.note(v.Store.SetCheckResult(v.ctx, v.login.ID, began, false))
	}
	return vouchedAs(status, v.profile, v.login), err
}

// mayTrustCheck reports whether the generation's latest check is recent enough for a fresh fork.
func (v *visit) mayTrustCheck() bool {
	isRecent := time.Since(v.login.CheckedAt) < v.profile.Check.MaxAge && v.login.CheckedAt.After(v.startedAt)
	isOverdue := !v.profile.RefreshAt.IsZero() && time.Now().After(v.profile.RefreshAt)
	return isRecent && !isOverdue
}

func (v *visit) note(err error) {
	if err != nil && v.ctx.Err() == nil {
		v.Logger.Warn("could not record a login's check", "profile", v.profile.Name, "error", err)
	}
}

func (v *visit) vouch() (core.LoginStatus, error) {
	seen, err := v.Agent.TakeLogout(v.ctx)
	if err != nil {
		return "", err
	}
	v.tag = seen.Tag
	// A token that is shared, or passed from task to task, is good only in its newest form.
	isShared := v.profile.Exclusive || v.login.JarID != ""
	needsNewest := isShared || v.tag == "" || isForgotten(v.tag, v.profile)
	if v.login.ID != "" && v.tag != tagOf(v.login) && needsNewest {
		err = v.give(v.login)
	} else {
		err = v.Agent.SetLogin(v.ctx, wire.Login{Rules: new(planOf(v.profile, v.login).rules)}, webstate.State{})
	}
	if err != nil {
		return core.LoginUnchecked, err
	}
	status := core.LoginUnchecked
	if !v.SkipCheck {
		if status, err = v.checkAndRenew(); err != nil {
			return status, err
		}
	}
	if err := v.releasePages(); err != nil {
		return "", err
	}
	if status == core.LoginUnchecked && !v.Fresh {
		return status, nil
	}
	if v.Fresh && status == core.LoginValid {
		v.note(v.Store.SetCheckResult(v.ctx, v.login.ID, now(), false))
	}
	if v.profile.Exclusive {
		// The check may have rotated the token, and a crash must not lose that.
		v.note(v.writeBack(v.ctx, v.Agent, v.login, planOf(v.profile, v.login)))
	}
	if v.Fresh || v.renewed {
		err = v.showStartPage(planOf(v.profile, v.login))
	}
	return vouchedAs(status, v.profile, v.login), err
}

// releasePages lets a restored guest's open pages reach the site, which the agent has kept them from since the capture.
func (v *visit) releasePages() error {
	return v.Agent.SetLogin(v.ctx, wire.Login{ReleasePages: true}, webstate.State{})
}

// stillOutError is a sandbox that cookies and storage do not log in.
type stillOutError struct{ error }

func (e stillOutError) Unwrap() error { return e.error }

// checkAndRenew tries the profile's newer generation, if there is one, and then a new login.
func (v *visit) checkAndRenew() (core.LoginStatus, error) {
	status, err := v.check()
	for tries := 0; isLoggedOut(err); tries++ {
		v.foundEnded = true
		if loginIn(v.tag) == v.login.ID {
			v.distrust()
		}
		if tries == 2 {
			return "", stillOutError{required(v.profile, "has a good login, but sandbox %s is logged out even with that (%v); reset the sandbox", v.ID, err)}
		}
		next, renewErr := v.renew(v.ctx, v.Binding, v.asked, loginIn(v.tag), false)
		if err := cmp.Or(renewErr, v.ctx.Err()); err != nil {
			return "", err
		}
		if err := v.give(next); err != nil {
			return "", err
		}
		v.renewed = true
		status, err = v.check()
	}
	if status == core.LoginValid && v.renewed {
		status = core.LoginRenewed
	}
	return status, err
}

func (v *visit) give(login core.Login) error {
	held := loginIn(v.tag)
	v.renewed = v.renewed || (held != "" && held != login.ID && login.Source != core.FromRebuild)
	v.login, v.tag = login, tagOf(login)
	return v.install(v.ctx, v.Agent, login, planOf(v.profile, login).rules)
}

func (m *Manager) install(ctx context.Context, guest *agentclient.Client, login core.Login, rules wire.LoginRules) error {
	state, err := m.stateOf(ctx, login)
	if err != nil {
		return err
	}
	if state, err = m.withMarkers(ctx, login, state); err != nil {
		return err
	}
	return guest.SetLogin(ctx, wire.Login{Tag: tagOf(login), Rules: &rules}, state)
}
