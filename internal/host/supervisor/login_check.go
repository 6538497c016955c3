package supervisor

import (
	"context"
	"fmt"
	"time"

	"cubby/internal/core"
)

// Recheck is the outcome of a check of a running guest's login.
type Recheck struct {
	// Status is the login's status after any renewal.
	Status core.LoginStatus
	// Lost is set if the guest was found logged out, even if the login could not be renewed.
	Lost bool
}

// CheckLogin asks the site whether the sandbox is still logged in, and renews its login if it is not.
// Lost also covers what the sandbox's events say since the last such check, so a renewal in between hides no logout.
func (r *Registry) CheckLogin(ctx context.Context, tenant, id string) (Recheck, error) {
	before, err := r.config.Records.Get(ctx, tenant, id)
	if err != nil {
		return Recheck{}, err
	}
	session, err := r.Use(ctx, tenant, id)
	if err != nil {
		return Recheck{}, err
	}
	defer session.Close()
	// All of the sandbox's work is from before this wake, and nobody knows since when it was logged out.
	renewedByThisWake := before.Status == core.Hibernated && session.supervisor.currentRecord().Login == core.LoginRenewed
	outcome, err := session.checkLogin(renewedByThisWake)
	return outcome, session.Explain(err)
}

func (s *Session) checkLogin(isKnownLost bool) (Recheck, error) {
	owner := s.supervisor
	if !hasLogin(owner.currentRecord()) {
		return Recheck{}, nil
	}
	s.vm.loginLock.Lock()
	defer s.vm.loginLock.Unlock()
	pastEvents, err := owner.Store.Events.List(s.Context, s.ID, 0)
	if err != nil {
		return Recheck{}, fmt.Errorf("read the sandbox's events: %w", err)
	}
	history := historyOf(pastEvents)
	seen, err := s.Agent.TakeLogout(s.Context)
	if err != nil {
		return Recheck{}, err
	}

	guest := Guest{Sandbox: owner.currentRecord(), Agent: s.Agent, LoggedInSince: history.since}
	outcome, checkErr := owner.registry.logins.Recheck(s.Context, guest)
	var events []core.Event
	lostNow := outcome.Lost || seen.LoggedOut
	if lostNow {
		events = append(events, newEvent(core.EventLoggedOut, "a check found that its login had ended"))
	}
	status, statusEvents := describeLogin(outcome.Status, checkErr)
	events = append(events, statusEvents...)
	lost := lostNow || history.lost || isKnownLost
	if lost {
		events = append(events, newEvent(core.EventLogoutReported, "a caller asked, and was told of the logout"))
	}
	if len(events) > 0 || status != owner.currentRecord().Login {
		owner.storeLogin(s.vm, status, events...)
	}
	// With no logout to report, a check that could not be made must not pass for a good one.
	if checkErr != nil && !lost {
		return Recheck{}, checkErr
	}
	return Recheck{Status: status, Lost: lost}, nil
}

// loginHistory is what a sandbox's events say of its login.
type loginHistory struct {
	// since is when the sandbox was last handed a login, or last told a caller of a logout.
	since time.Time
	// lost is set if the sandbox has had a logout that no check has reported.
	lost bool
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
			// A sandbox that had crashed was in the middle of its work, and nobody knows since when it was logged out.
			history.lost = history.lost || previous == core.EventRecovered
			history.since = event.Time
		}
		previous = event.Type
	}
	return history
}
