package host

import (
	"context"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/webstate"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine/agentclient"
)

const (
	// writeBackLimit is how long a guest may keep its end waiting, for its login's sake.
	writeBackLimit = time.Minute
	// renewalGap keeps a guest that cries logout all the time from keeping the server busy.
	renewalGap = 10 * time.Second
)

// Logins is the say that profiles have in the lives of their sandboxes.
type Logins interface {
	// TakeTurn waits until a sandbox may run.
	TakeTurn(ctx context.Context, binding core.Binding) (release func(), err error)
	// Vouch checks the login of a guest that has just started, and renews it if need be. After an error the guest is not handed over.
	Vouch(ctx context.Context, guest Guest) (core.LoginStatus, error)
	// Renew is Vouch for a running guest that has been sent to the login page.
	Renew(ctx context.Context, guest Guest) (core.LoginStatus, error)
	// Recheck is Vouch for a running guest whose caller asks. Its outcome says whether the login was lost, even with an error.
	Recheck(ctx context.Context, guest Guest) (Recheck, error)
	// WriteBack comes before a guest stops.
	WriteBack(ctx context.Context, guest Guest) error
	// SnapshotToResetTo returns the snapshot that takes the place of one of a profile's. That is the same one while the profile keeps it.
	SnapshotToResetTo(ctx context.Context, binding core.Binding, snapshotID string) (string, error)
	// SnapshotToPool returns what a profile's next fork would start from, or "" if none is to be kept ready.
	SnapshotToPool(ctx context.Context, profileID string) (string, error)
}

// Guest is a running sandbox that has a profile.
type Guest struct {
	core.Sandbox
	Agent *agentclient.Client
	// Fresh is set if it has just been made from a profile's own snapshot, so that no task has touched it.
	Fresh bool
	// SkipCheck is set if its owner wants it whatever its login is.
	SkipCheck bool
	// LoggedInSince, for Recheck, is the start of the time that the caller asks about.
	LoggedInSince time.Time
}

func hasLogin(record core.Sandbox) bool { return record.ProfileID != "" && !record.Errand }

func (h *Host) takeTurn(ctx context.Context, record core.Sandbox) (release func(), err error) {
	if !hasLogin(record) {
		return func() {}, nil
	}
	return h.logins.TakeTurn(ctx, record.Binding)
}

func (l *live) releaseTurn() {
	if l.turn != nil {
		l.turn()
		l.turn = nil
	}
}

// vouch returns what to record of a start's login. The refusal, if any, keeps the sandbox from its caller.
func (h *Host) vouch(ctx context.Context, l *live, from core.Snapshot) (status core.LoginStatus, events []core.Event, refusal error) {
	if !hasLogin(l.record) {
		return "", nil, nil
	}
	ctx, stop := l.working(ctx)
	defer stop()
	fresh := l.record.Status == core.Creating && from.Kind == core.ProfileSnapshot
	status, refusal = h.logins.Vouch(ctx, Guest{Sandbox: l.record, Agent: l.run.Agent, Fresh: fresh, SkipCheck: l.skipLogin})
	if fresh && status == core.LoginValid && l.record.Login == core.LoginRenewed {
		status = core.LoginRenewed // just before this fork, and for its sake
	}
	status, events = describeLogin(status, refusal)
	// One that has only lost its machine goes on with its work. If it is logged out, that is noticed as in any task.
	if l.reviving && status == core.LoginUnchecked {
		refusal = l.run.Agent.SetLogin(ctx, wire.Login{ReleasePages: true}, webstate.State{})
	}
	return status, events, refusal
}

func describeLogin(status core.LoginStatus, err error) (core.LoginStatus, []core.Event) {
	switch {
	case core.CodeOf(err) == core.CodeLoginRequired:
		return core.LoginRequired, []core.Event{{Time: now(), Type: core.EventLoginRequired, Reason: err.Error()}}
	case err != nil:
		return core.LoginUnchecked, []core.Event{{Time: now(), Type: core.EventLoginUnchecked, Reason: core.Explain(err)}}
	case status == core.LoginRenewed:
		return status, []core.Event{{Time: now(), Type: core.EventLoginRenewed, Reason: "it was given a new login, which has passed its check"}}
	}
	return status, nil
}

// watchLogin renews the login of a machine whenever that meets the login page.
func (h *Host) watchLogin(l *live) {
	r := l.run
	if !hasLogin(l.record) {
		return
	}
	h.keepers.Go(func() {
		for r.ctx.Err() == nil {
			if r.Agent.AwaitLogout(r.ctx) == nil {
				h.settleLogin(l, r)
			}
			select {
			case <-r.ctx.Done():
			case <-time.After(renewalGap):
			}
		}
	})
}

// settleLogin deals with a logout that the guest has seen, unless that has been done.
func (h *Host) settleLogin(l *live, r *run) {
	r.settling.Lock()
	defer r.settling.Unlock()
	if seen, err := r.Agent.TakeLogout(r.ctx); err != nil || !seen.LoggedOut {
		return
	}
	h.noteLogin(l, r, core.LoginUnchecked, core.Event{Time: now(), Type: core.EventLoggedOut, Reason: "one of its pages was sent to the login page"})
	status, events := describeLogin(h.logins.Renew(r.ctx, Guest{Sandbox: l.current(), Agent: r.Agent}))
	h.noteLogin(l, r, status, events...)
}

// noteLogin records what has become of a running machine's login.
func (h *Host) noteLogin(l *live, r *run, status core.LoginStatus, events ...core.Event) {
	// It fails only if the machine has gone, and its next start checks anew.
	_ = l.do(r.ctx, func(l *live) error {
		if changed := l.record; l.run == r {
			changed.Login = status
			h.note(l, changed, events...)
		}
		return nil
	})
}

// SettleLogin is for a command that has met the login page. It returns once the login has been renewed, or could not be.
func (s *Session) SettleLogin() core.LoginStatus {
	if !hasLogin(s.live.current()) {
		return ""
	}
	settled := make(chan struct{})
	go func() {
		defer close(settled)
		s.host.settleLogin(s.live, s.run)
	}()
	select {
	case <-settled:
	case <-s.Context.Done():
	}
	return s.live.current().Login
}

// writeBack lets the profile have the last word with a guest that is running, and is about to stop.
func (h *Host) writeBack(l *live, record core.Sandbox) {
	if !hasLogin(record) || l.run == nil || l.run.halted || record.Status != core.Running {
		return
	}
	ctx, cancel := context.WithTimeout(l.run.ctx, writeBackLimit)
	defer cancel()
	if err := h.logins.WriteBack(ctx, Guest{Sandbox: record, Agent: l.run.Agent}); err != nil && l.run.ctx.Err() == nil {
		h.Logger.Warn("could not write a sandbox's login back; its profile may have to log in again", "sandbox", l.id, "error", err)
	}
}

// WakeWithoutLogin is Wake for a sandbox whose files are wanted, whatever has become of its login.
func (h *Host) WakeWithoutLogin(ctx context.Context, tenant, id string) error {
	asked := time.Now()
	return h.do(ctx, tenant, id, func(l *live) error {
		l.skipLogin, l.failedWake.at = true, time.Time{}
		defer func() { l.skipLogin = false }()
		return h.wake(l, asked)
	})
}

// PurgeProfile destroys every sandbox and snapshot that descends from a profile, but for its generations.
func (h *Host) PurgeProfile(ctx context.Context, profile core.Profile, reason string) error {
	h.pool.Drain(profileSource(profile.ID))
	ids, err := h.Store.BoundSandboxes(ctx, profile.ID)
	for _, id := range ids {
		if failure := h.delete(ctx, profile.Tenant, id, reason); err == nil && core.CodeOf(failure) != core.CodeNotFound {
			err = failure
		}
	}
	if err != nil {
		return err
	}
	defer h.Collect()
	return h.Store.ReleaseBoundSnapshots(ctx, profile.ID)
}
