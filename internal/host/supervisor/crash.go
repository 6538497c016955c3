package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/machine"
)

const (
	// A sandbox that crashes this often is left asleep until it is used, since its save point may be what crashes it.
	maxCrashes  = 5
	crashWindow = 5 * time.Minute
	// recoveryRetry is how soon a recovery is tried again after a transient failure.
	recoveryRetry = 15 * time.Second
)

// transientFailures may pass by themselves. Any other failure of a recovery would recur, and the next use is told why.
var transientFailures = []core.Code{
	core.CodeHostBusy, core.CodeQuotaExceeded, core.CodeHostDiskFull, core.CodeNotReady, core.CodeProfileBusy,
}

// crash is the end of a machine that its sandbox can recover from.
type crash struct {
	error
	reason string
}

func (c *crash) Unwrap() error { return c.error }

// crashed returns the crash that has ended the machine, or nil.
func (v *vm) crashed() *crash {
	found, _ := errors.AsType[*crash](context.Cause(v.ctx))
	return found
}

// markCrashed gives a machine up for lost. The sandbox ends too, unless it can recover. Any goroutine may call it.
func (s *supervisor) markCrashed(v *vm, how core.EventType, reason string) {
	if !s.currentRecord().Recoverable() {
		s.end(how, reason)
		v.cancel(s.whyEnded())
		return
	}
	err := core.Errorf(core.CodeGuestFailed,
		"sandbox %s crashed (%s), and comes back from its newest save point; see its events", s.id, reason)
	v.cancel(&crash{err, reason})
}

// crashIfWriteLost counts a lost write as a crash, so that what the guest has become never replaces a save point.
// Any goroutine may call it.
func (s *supervisor) crashIfWriteLost(v *vm, err error) {
	if errors.Is(err, machine.ErrWriteLost) && v.ctx.Err() == nil {
		s.markCrashed(v, core.EventFailed, machine.ErrWriteLost.Error())
	}
}

// recoverIfCrashed replaces the sandbox's machine if it has crashed.
func (s *supervisor) recoverIfCrashed() {
	if s.vm == nil || s.ctx.Err() != nil {
		return
	}
	crash := s.vm.crashed()
	if crash == nil {
		return
	}
	crashes := s.schedule.countCrash()
	if crashes < maxCrashes || s.record.IsPaused() {
		s.recordLoss(crash.reason, crash)
		s.recover()
		return
	}
	s.recordLoss(fmt.Sprintf("%s; after %d crashes in %v, it comes back only when it is used",
		crash.reason, crashes, crashWindow), crash)
	record := s.record
	record.RecoverTo = ""
	s.commitOrRetry(record)
}

// recordLoss removes what is left of a lost machine, and leaves the sandbox asleep in its newest save point.
func (s *supervisor) recordLoss(reason string, cause error) {
	if err := s.dropMachine(cause); err != nil {
		s.end(core.EventFailed, "its machine could not be removed: "+err.Error())
		return
	}
	if s.record.CleanSinceSnapshot {
		s.commitOrRetry(s.record.AwaitingRecovery(s.record.StartedAt))
		return
	}
	s.commitOrRetry(s.record.AwaitingRecovery(core.Now()), newEvent(core.EventCrashed, reason))
}

// recover starts a sandbox that was running when its machine was lost. A paused sandbox waits to be resumed.
func (s *supervisor) recover() {
	s.schedule.recoverAt = time.Time{}
	s.expireIfOverdue()
	if s.ctx.Err() != nil || s.record.RecoverTo != core.Running {
		return
	}
	options := wakeOptions()
	options.continuesWork = true
	err := s.wake(options)
	switch {
	case errors.Is(err, errAwaitingProfile):
		s.profile.wantedForRecovery = true
	case err != nil:
		s.recoveryFailed(err)
	}
}

// recoveryFailed hands the sandbox to another host, or tries again later, if either could help.
func (s *supervisor) recoveryFailed(err error) {
	if s.ctx.Err() != nil {
		return
	}
	s.Logger.Error("could not bring a sandbox back", "sandbox", s.id, "tenant", s.tenant, "error", err)
	code := core.CodeOf(err)
	if code == core.CodeNotReady || code == core.CodeHostBusy {
		released := s.releaseToFleet()
		if released {
			return
		}
	}
	if s.vm == nil && slices.Contains(transientFailures, code) {
		s.schedule.recoverAt = time.Now().Add(recoveryRetry)
	}
}
