package supervisor

import (
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/sys/syncx"
)

const (
	// expiryInterval is the time between two searches for overdue sandboxes.
	expiryInterval = 10 * time.Second
	// expiryWait is how long a search waits for one sandbox's supervisor before it goes on to the next sandbox.
	expiryWait = 100 * time.Millisecond
)

// expiryLoop ends the hibernated sandboxes whose time has run out. They may have no supervisor to notice that.
func (r *Registry) expiryLoop() {
	// pending has the ids of the sandboxes whose supervisors have yet to answer.
	var pending sync.Map
	for {
		overdue, err := r.config.Store.Sandboxes.Overdue(r.ctx, time.Now())
		if err != nil && r.ctx.Err() == nil {
			r.config.Logger.Error("could not look for sandboxes whose time has run out", "error", err)
		}
		for _, record := range overdue {
			r.askToExpire(record, &pending)
		}
		if err := syncx.Sleep(r.ctx, expiryInterval); err != nil {
			return
		}
	}
}

// askToExpire has a sandbox's supervisor end the sandbox, if it is still overdue.
func (r *Registry) askToExpire(record core.Sandbox, pending *sync.Map) {
	_, alreadyAsked := pending.LoadOrStore(record.ID, true)
	if alreadyAsked {
		return
	}
	answered := make(chan struct{})
	r.goroutines.Go(func() {
		defer close(answered)
		defer pending.Delete(record.ID)
		// If this fails, the sandbox has ended in another way, or the next search finds it again.
		_ = r.do(r.ctx, record.Tenant, record.ID, func(s *supervisor) error {
			s.expireIfOverdue()
			return nil
		})
	})
	// A supervisor may be busy for minutes. The short wait keeps a backlog from flooding the database.
	select {
	case <-answered:
	case <-time.After(expiryWait):
	}
}

// expireIfOverdue ends a sandbox that has no machine, if its time has run out.
// A sandbox is not idle while a caller waits for its profile or for room in order to use it.
func (s *supervisor) expireIfOverdue() {
	if s.profile.hasWaitingCaller() || s.hasWaitingCall() {
		return
	}
	reason := s.record.Overdue(time.Now())
	if reason != "" {
		s.end(core.EventExpired, reason)
	}
}
