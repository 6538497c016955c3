package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cubby/internal/core"
)

const (
	// A sandbox that crashes this often is left asleep until it is used: its save point may be what crashes it.
	maxCrashes  = 5
	crashWindow = 5 * time.Minute
	// reviveRetry is how soon a recovery that found no room, or failed, is tried again.
	reviveRetry = 15 * time.Second
)

// noticeCrash brings a sandbox back if its machine has been lost.
func (h *Host) noticeCrash(l *live) {
	if l.run == nil || l.ctx.Err() != nil {
		return
	}
	lost, crashed := errors.AsType[*crash](context.Cause(l.run.ctx))
	if !crashed {
		return
	}
	s := &l.schedule
	s.crashes = append(slices.DeleteFunc(s.crashes, func(at time.Time) bool { return time.Since(at) > crashWindow }), time.Now())
	if len(s.crashes) < maxCrashes || l.record.IsPaused() {
		h.loseMachine(l, lost.reason, lost)
		h.revive(l)
		return
	}
	h.loseMachine(l, fmt.Sprintf("%s; after %d crashes in %v, it comes back only when it is used", lost.reason, len(s.crashes), crashWindow), lost)
	record := l.record
	record.ComeBackAs = ""
	h.note(l, record)
}

// loseMachine leaves a sandbox asleep in its newest save point.
func (h *Host) loseMachine(l *live, reason string, why error) {
	if err := h.dropMachine(l, why); err != nil {
		l.end(core.EventFailed, "its machine could not be removed: "+err.Error())
		return
	}
	if l.record.Saved {
		h.note(l, l.record.Stranded(l.record.StartedAt))
		return
	}
	h.note(l, l.record.Stranded(now()), core.Event{Time: now(), Type: core.EventCrashed, Reason: reason})
}

// revive starts a sandbox that was running when its machine was lost. A paused one waits to be resumed.
func (h *Host) revive(l *live) {
	l.schedule.revive = time.Time{}
	l.expireIfOverdue()
	if l.ctx.Err() != nil || l.record.ComeBackAs != core.Running {
		return
	}
	l.reviving = true
	err := h.wake(l, time.Now())
	l.reviving = false
	if err == nil || l.ctx.Err() != nil {
		return
	}
	h.Logger.Error("could not bring a sandbox back", "sandbox", l.id, "tenant", l.tenant, "error", err)
	// Another host may do better.
	if code := core.CodeOf(err); h.Fleet != nil && (code == core.CodeNotReady || code == core.CodeHostBusy) && h.leave(l) == nil {
		return
	}
	// Anything else would fail again, and the next use is told why.
	passing := []core.Code{
		core.CodeHostBusy, core.CodeQuotaExceeded, core.CodeHostDiskFull, core.CodeNotReady, core.CodeProfileBusy,
	}
	if l.run == nil && slices.Contains(passing, core.CodeOf(err)) {
		l.schedule.revive = time.Now().Add(reviveRetry)
	}
}
