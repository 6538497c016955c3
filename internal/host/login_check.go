package host

import (
	"context"
	"time"

	"cubby/internal/core"
)

// Recheck is the outcome of a check of a running guest's login.
type Recheck struct {
	// Status is the login's after any renewal.
	Status core.LoginStatus
	// Lost is set if the guest was found logged out, even if it could not be renewed.
	Lost bool
}

// CheckLogin asks the site whether the sandbox is still logged in, and renews its login if it is not.
// Lost also covers what the sandbox's events say since the last such check, so a renewal in between hides no logout.
func (h *Host) CheckLogin(ctx context.Context, tenant, id string) (Recheck, error) {
	before, err := h.Get(ctx, tenant, id)
	if err != nil {
		return Recheck{}, err
	}
	s, err := h.Use(ctx, tenant, id)
	if err != nil {
		return Recheck{}, err
	}
	defer s.Close()
	// All of its work is from before this wake, and nobody knows since when that was logged out.
	renewedByThisWake := before.Status == core.Hibernated && s.live.current().Login == core.LoginRenewed
	outcome, err := s.checkLogin(renewedByThisWake)
	return outcome, s.Explain(err)
}

func (s *Session) checkLogin(isKnownLost bool) (Recheck, error) {
	h, l, r := s.host, s.live, s.run
	if !hasLogin(l.current()) {
		return Recheck{}, nil
	}
	r.settling.Lock()
	defer r.settling.Unlock()
	history, err := h.loginHistory(s.Context, l.id)
	if err != nil {
		return Recheck{}, err
	}
	seen, err := r.Agent.TakeLogout(s.Context)
	if err != nil {
		return Recheck{}, err
	}
	outcome, failure := h.logins.Recheck(s.Context, Guest{Sandbox: l.current(), Agent: r.Agent, LoggedInSince: history.since})
	status, events := describeLogin(outcome.Status, failure)
	if outcome.Lost || seen.LoggedOut {
		noticed := core.Event{Time: now(), Type: core.EventLoggedOut, Reason: "a check found that its login had ended"}
		events = append([]core.Event{noticed}, events...)
	}
	lost := outcome.Lost || seen.LoggedOut || history.lost || isKnownLost
	if lost {
		events = append(events, core.Event{Time: now(), Type: core.EventLogoutReported, Reason: "a caller asked, and was told of the logout"})
	}
	if len(events) > 0 || status != l.current().Login {
		h.noteLogin(l, r, status, events...)
	}
	// With no logout to report, a check that could not be made must not pass for a good one.
	if failure != nil && !lost {
		return Recheck{}, failure
	}
	return Recheck{Status: status, Lost: lost}, nil
}

// loginHistory is what a sandbox's events say of its login.
type loginHistory struct {
	// since is when it was last handed a login, or last told a caller of a logout.
	since time.Time
	// lost is set if it has had a logout that no check has reported.
	lost bool
}

func (h *Host) loginHistory(ctx context.Context, id string) (loginHistory, error) {
	events, err := h.Store.Events(ctx, id, 0)
	return historyOf(events), err
}

func historyOf(events []core.Event) (history loginHistory) {
	var previous core.EventType
	for _, event := range events {
		switch event.Type {
		case core.EventCreated, core.EventReset, core.EventLogoutReported:
			history = loginHistory{since: event.Time}
		case core.EventWoken:
			history.since = event.Time
		case core.EventLoggedOut:
			history.lost = true
		case core.EventLoginRenewed:
			// A sandbox that had crashed was in the middle of its work, and nobody knows since when that was logged out.
			history.lost = history.lost || previous == core.EventRecovered
			history.since = event.Time
		}
		previous = event.Type
	}
	return history
}
