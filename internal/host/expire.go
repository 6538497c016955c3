package host

import (
	"sync"
	"time"

	"cubby/internal/core"
)

// expireSleepers ends the hibernated sandboxes whose time has run out. They may have no keeper to notice that.
func (h *Host) expireSleepers() {
	// asked has the sandboxes whose keepers have yet to answer.
	var asked sync.Map
	for {
		overdue, err := h.Store.OverdueSandboxes(h.ctx, time.Now())
		if err != nil && h.ctx.Err() == nil {
			h.Logger.Error("could not look for sandboxes whose time has run out", "error", err)
		}
		for _, record := range overdue {
			if _, waiting := asked.LoadOrStore(record.ID, true); waiting {
				continue
			}
			answered := make(chan struct{})
			h.keepers.Go(func() {
				defer close(answered)
				defer asked.Delete(record.ID)
				// If this fails, the sandbox has ended in another way, or the next sweep finds it again.
				_ = h.do(h.ctx, record.Tenant, record.ID, func(l *live) error {
					l.expireIfOverdue()
					return nil
				})
			})
			// A keeper may be busy for minutes. The short wait keeps a backlog from flooding the database.
			select {
			case <-answered:
			case <-time.After(expiryWait):
			}
		}
		select {
		case <-h.ctx.Done():
			return
		case <-time.After(sweepInterval):
		}
	}
}

// expiryWait is how long a sweep waits for one sandbox's keeper before it goes on to the next.
const expiryWait = 100 * time.Millisecond

// expireIfOverdue ends a sandbox that has no machine, if its time has run out.
func (l *live) expireIfOverdue() {
	if reason := l.record.Overdue(time.Now()); reason != "" {
		l.end(core.EventExpired, reason)
	}
}
