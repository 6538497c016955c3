package supervisor

import (
	"context"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine/agentclient"
	"cubby/internal/sys/syncx"
)

const (
	// writeBackTimeout is how long a guest's stop may wait for its login to be written back.
	writeBackTimeout = time.Minute
	// renewalGap keeps a guest that reports logouts all the time from keeping the server busy.
	renewalGap = 10 * time.Second
)

// Logins is what supervisors ask of profiles. It is called only for sandboxes that have a profile's login.
type Logins interface {
	// PrepareProfile is called before each start of a sandbox, since the profile may have changed.
	// It reports whether the profile is exclusive. It waits for no other sandbox.
	PrepareProfile(ctx context.Context, binding core.Binding) (exclusive bool, err error)
	// LockProfile waits for an exclusive profile's lock. A sandbox holds the lock while it has a machine.
	LockProfile(ctx context.Context, binding core.Binding) (unlock func(), err error)
	// EnsureLoggedIn checks the login of a guest that has just started, and renews the login if need be.
	// After an error the guest is not handed over.
	EnsureLoggedIn(ctx context.Context, guest Guest) (core.LoginStatus, error)
	// Renew is EnsureLoggedIn for a running guest that has been sent to the login page.
	Renew(ctx context.Context, guest Guest) (core.LoginStatus, error)
	// Recheck is EnsureLoggedIn for a running guest whose caller asks.
	// Its outcome says whether the login was lost, even with an error.
	Recheck(ctx context.Context, guest Guest) (Recheck, error)
	// WriteBack lets the profile take a newer login from a guest that is about to stop.
	WriteBack(ctx context.Context, guest Guest) error
}

// Guest is a running sandbox that has a profile.
type Guest struct {
	core.Sandbox
	Agent *agentclient.Client
	// Fresh is set if the guest has just been made from a profile's own snapshot, so that no task has touched it.
	Fresh bool
	// SkipCheck is set if the sandbox's owner wants it whatever its login is.
	SkipCheck bool
	// LoggedInSince, for Recheck, is the start of the time that the caller asks about.
	LoggedInSince time.Time
}

// hasLogin reports whether a sandbox is a task's that holds a profile's login.
func hasLogin(record core.Sandbox) bool { return record.ProfileID != "" && !record.ForLogin }

// ensureLoggedIn returns what to store of a start's login. An error keeps the sandbox from its caller.
func (s *supervisor) ensureLoggedIn(
	ctx context.Context, from core.Snapshot, options startOptions,
) (core.LoginStatus, []core.Event, error) {
	if !hasLogin(s.record) {
		return "", nil, nil
	}
	ctx, unbind := s.vm.bind(ctx)
	defer unbind()
	guest := Guest{
		Sandbox:   s.record,
		Agent:     s.vm.Agent,
		Fresh:     s.record.Status == core.Creating && from.Kind == core.ProfileSnapshot,
		SkipCheck: options.skipLogin,
	}
	status, err := s.registry.logins.EnsureLoggedIn(ctx, guest)
	if guest.Fresh && status == core.LoginValid && s.record.Login == core.LoginRenewed {
		status = core.LoginRenewed // the profile logged in just before this fork, and for its sake
	}
	status, events := describeLogin(status, err)
	// A sandbox that only lost its machine goes on with its work. A logout is then noticed as in any task.
	if options.continuesWork && status == core.LoginUnchecked {
		err = s.vm.Agent.SetLogin(ctx, wire.Login{ReleasePages: true}, webstate.State{})
	}
	return status, events, err
}

// describeLogin turns the outcome of a check into the status and the events to store.
func describeLogin(status core.LoginStatus, err error) (core.LoginStatus, []core.Event) {
	switch {
	case core.CodeOf(err) == core.CodeLoginRequired:
		return core.LoginRequired, []core.Event{newEvent(core.EventLoginRequired, err.Error())}
	case err != nil:
		return core.LoginUnchecked, []core.Event{newEvent(core.EventLoginUnchecked, core.Explain(err))}
	case status == core.LoginRenewed:
		const reason = "it was given a new login, which has passed its check"
		return status, []core.Event{newEvent(core.EventLoginRenewed, reason)}
	}
	return status, nil
}

// watchForLogout renews the machine's login, in the background, whenever one of its pages meets the login page.
func (s *supervisor) watchForLogout() {
	if !hasLogin(s.record) {
		return
	}
	v := s.vm
	s.registry.goroutines.Go(func() {
		for {
			if err := v.Agent.AwaitLogout(v.ctx); err == nil {
				s.renewIfLoggedOut(v)
			}
			if err := syncx.Sleep(v.ctx, renewalGap); err != nil {
				return
			}
		}
	})
}

// renewIfLoggedOut deals with a logout that the guest has seen, unless another goroutine has done so.
// Any goroutine but the supervisor's may call it.
func (s *supervisor) renewIfLoggedOut(v *vm) {
	v.loginLock.Lock()
	defer v.loginLock.Unlock()
	seen, err := v.Agent.TakeLogout(v.ctx)
	if err != nil || !seen.LoggedOut {
		return
	}
	s.storeLogin(v, core.LoginUnchecked, newEvent(core.EventLoggedOut, "one of its pages was sent to the login page"))
	status, err := s.registry.logins.Renew(v.ctx, Guest{Sandbox: s.currentRecord(), Agent: v.Agent})
	status, events := describeLogin(status, err)
	s.storeLogin(v, status, events...)
}

// storeLogin stores what has become of a running machine's login. Any goroutine but the supervisor's may call it.
func (s *supervisor) storeLogin(v *vm, status core.LoginStatus, events ...core.Event) {
	// This fails only if the machine has gone, and the next start checks the login anew.
	_ = s.do(v.ctx, func() error {
		if s.vm != v {
			return nil
		}
		record := s.record
		record.Login = status
		s.commitOrRetry(record, events...)
		return nil
	})
}

// SettleLogin is for a command that has met the login page. It returns once the login is renewed, or could not be.
func (s *Session) SettleLogin() core.LoginStatus {
	if !hasLogin(s.supervisor.currentRecord()) {
		return ""
	}
	settled := make(chan struct{})
	go func() {
		defer close(settled)
		s.supervisor.renewIfLoggedOut(s.vm)
	}()
	select {
	case <-settled:
	case <-s.Context.Done():
	}
	return s.supervisor.currentRecord().Login
}

// writeLoginBack offers the profile the login of a running guest that is about to stop.
// Record is the sandbox's record from before the stop began.
func (s *supervisor) writeLoginBack(record core.Sandbox) {
	if !hasLogin(record) || record.Status != core.Running || s.vm == nil || s.vm.state() != guestRunning {
		return
	}
	ctx, cancel := context.WithTimeout(s.vm.ctx, writeBackTimeout)
	defer cancel()
	err := s.registry.logins.WriteBack(ctx, Guest{Sandbox: record, Agent: s.vm.Agent})
	if err != nil && s.vm.ctx.Err() == nil {
		s.Logger.Warn("could not write a sandbox's login back; its profile may have to log in again",
			"sandbox", s.id, "error", err)
	}
}
