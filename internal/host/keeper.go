package host

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/network/egress"
	"cubby/internal/storage/store"
)

// live is a sandbox that has a keeper.
type live struct {
	liveKey
	// ctx ends with the keeper. Its cause is an *ending, ErrStopping, or why the sandbox takes no requests.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	requests chan func()
	// rethink wakes the keeper when it may be needed no longer.
	rethink chan struct{}
	// gone is closed when the keeper has left, or stays only to retry the sandbox's removal.
	gone chan struct{}
	// holders keep a hibernated sandbox's keeper from leaving. The host's lock guards it.
	holders int

	// These are the keeper's own.
	// storedAs is the status in the store, which lags if that cannot be written.
	storedAs core.Status
	// retryRemoval is set while a sandbox that has ended still has its machine's folder, or a record that says otherwise.
	retryRemoval func() error
	tornDown     bool
	claim        *capacity.Claim
	egress       *egress.Watch
	// spare, unless nil, is to be its first machine.
	spare    *spare
	schedule schedule
	// turn, unless nil, gives up its turn with its profile.
	turn func()
	// skipLogin is set during a wake that is not to check the login, and reviving during one that nobody has asked for.
	skipLogin, reviving bool
	// failedWake lets the calls that waited for one wake share its failure.
	failedWake struct {
		at  time.Time
		err error
	}

	// Only the keeper writes record and run, so it may read them without the lock.
	mu       sync.Mutex
	record   core.Sandbox
	run      *run
	uses     int
	lastUsed time.Time
	// unwatched counts the times that a command was left running with no call waiting for it.
	unwatched int
}

// ending is why a sandbox ends.
type ending struct {
	how    core.EventType
	reason string
}

func (e *ending) Error() string { return e.reason }

// end asks the keeper to destroy the sandbox. The first reason stands.
func (l *live) end(how core.EventType, reason string) { l.cancel(&ending{how, reason}) }

// whyEnded words the end of l.ctx for a caller whom it cut short.
func (l *live) whyEnded() error {
	cause := context.Cause(l.ctx)
	if e, ok := errors.AsType[*ending](cause); ok {
		return core.Errorf(core.CodeSandboxEnded, "sandbox %s has ended: %s", l.id, e.reason)
	}
	return cause
}

func (l *live) current() core.Sandbox {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.record
}

func (l *live) setRecord(record core.Sandbox) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.record = record
}

// hold returns a sandbox's keeper, which stays until letGo. If there is none, it
// starts one that calls begin first.
func (h *Host) hold(tenant, id string, begin func(*live)) (*live, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() != nil {
		return nil, ErrStopping
	}
	key := liveKey{tenant, id}
	l := h.live[key]
	if l == nil {
		l = &live{liveKey: key, requests: make(chan func()), rethink: make(chan struct{}, 1), gone: make(chan struct{})}
		l.ctx, l.cancel = context.WithCancelCause(h.ctx)
		h.live[key] = l
		h.keepers.Go(func() {
			begin(l)
			h.keep(l)
		})
	}
	l.holders++
	return l, nil
}

func (h *Host) letGo(l *live) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l.holders--
	select {
	case l.rethink <- struct{}{}:
	default:
	}
}

// load begins the keeper of a sandbox that had none, and so must be hibernated.
func (h *Host) load(l *live) {
	ctx := context.WithoutCancel(l.ctx)
	record, err := h.Get(ctx, l.tenant, l.id)
	if err == nil && h.Fleet != nil && record.Host == "" && record.Status == core.Hibernated {
		if err = h.Store.AssignSandbox(ctx, l.id, h.Fleet.Name); err == nil || errors.Is(err, store.ErrConflict) {
			record, err = h.getPatiently(ctx, l)
		}
		// Now that it has a host, no other will bring it back.
		if record.ComeBackAs == core.Running {
			l.schedule.revive = time.Now().Add(h.Fleet.Interval())
		}
	}
	switch {
	case err != nil:
		l.cancel(err)
	case !h.has(record) && record.Status != core.Failed:
		l.cancel(moved(l.id))
	case record.Status == core.Hibernated:
		l.setRecord(record)
		l.storedAs = record.Status
	default:
		l.cancel(core.Errorf(core.CodeSandboxEnded, "sandbox %s has failed: %s; delete it and create another", l.id, record.Failure))
	}
}

// getPatiently reads the sandbox's record, and waits out an outage of the database unless the server stops.
func (h *Host) getPatiently(ctx context.Context, l *live) (core.Sandbox, error) {
	for {
		// Each try waits a while for the database.
		record, err := h.Get(ctx, l.tenant, l.id)
		if core.CodeOf(err) != core.CodeNotReady || h.ctx.Err() != nil {
			return record, err
		}
	}
}

// do has a sandbox's keeper carry out work.
func (h *Host) do(ctx context.Context, tenant, id string, work func(*live) error) error {
	l, err := h.hold(tenant, id, h.load)
	if err != nil {
		return err
	}
	defer h.letGo(l)
	return l.do(ctx, work)
}

// do waits for its turn until ctx ends. Work that has begun is finished, whatever becomes of its caller.
func (l *live) do(ctx context.Context, work func(*live) error) error {
	done := make(chan error, 1)
	select {
	case l.requests <- func() {
		if l.ctx.Err() != nil {
			done <- l.whyEnded()
		} else {
			done <- work(l)
		}
	}:
	case <-l.ctx.Done():
		return l.whyEnded()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	err := <-done
	if err != nil && l.ctx.Err() != nil {
		return l.whyEnded()
	}
	return err
}

// keep serves a sandbox until it ends, the server stops, or it sleeps with nobody asking for it.
func (h *Host) keep(l *live) {
	// A call can only bring this nearer, or a steady stream of them would put it off for ever.
	var due time.Time
	for l.ctx.Err() == nil {
		if h.dismiss(l, false) {
			close(l.gone)
			return
		}
		if next := time.Now().Add(l.untilDue()); due.IsZero() || next.Before(due) {
			due = next
		}
		var machineEnded <-chan struct{}
		if l.run != nil {
			machineEnded = l.run.ctx.Done()
		}
		select {
		case <-l.ctx.Done():
		case <-l.rethink:
		case <-machineEnded:
			h.noticeCrash(l)
		case work := <-l.requests:
			h.noticeCrash(l)
			work()
		case <-time.After(time.Until(due)):
			due = time.Time{}
			h.noticeCrash(l)
			h.doWhatIsDue(l)
		}
	}
	h.tearDown(l)
	if l.retryRemoval == nil {
		h.dismiss(l, true)
		close(l.gone)
		return
	}
	// Callers do not wait for the retries. The keeper stays on the list, so that nothing can wake the sandbox meanwhile.
	close(l.gone)
	h.finishRemoval(l)
	h.dismiss(l, true)
}

// dismiss takes the keeper off the host's list if it has finished or is not needed.
func (h *Host) dismiss(l *live, finished bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	asleep := l.storedAs == core.Hibernated && l.schedule.revive.IsZero() && !l.schedule.unstored
	if !finished && (!asleep || l.holders > 0 || l.ctx.Err() != nil) {
		return false
	}
	l.cancel(core.Errorf(core.CodeConflict, "sandbox %s is hibernated", l.id))
	delete(h.live, l.liveKey)
	return true
}

// commit stores a change to the sandbox, and only then makes it known.
func (h *Host) commit(l *live, change store.Change) error {
	change.From = l.storedAs
	change.Events = slices.Concat(l.schedule.unstoredEvents, change.Events)
	if err := h.Store.Apply(l.ctx, change); err != nil {
		// A drain gives up those that sleep without asking their keepers.
		if h.Fleet != nil && l.run == nil && core.CodeOf(err) == core.CodeConflict {
			if stored, readErr := h.Store.Sandbox(l.ctx, l.tenant, l.id); readErr == nil && !h.has(stored) {
				err = moved(l.id)
				l.cancel(err)
				l.storedAs = "" // the record is no longer this keeper's
			}
		}
		return err
	}
	if change.Taken != nil || len(change.Sandbox.Volumes) > 0 {
		h.uploads.ring()
	}
	l.storedAs = change.Sandbox.Status
	l.schedule.unstored, l.schedule.unstoredEvents = false, nil
	l.setRecord(change.Sandbox)
	h.publish(l.tenant, l.id, change.Events...)
	return nil
}

// note stores what has already happened to the sandbox. If it cannot, the keeper tries again.
func (h *Host) note(l *live, record core.Sandbox, events ...core.Event) {
	if err := h.commit(l, store.Change{Sandbox: record, Events: events}); err != nil {
		l.setRecord(record)
		l.schedule.unstored = true
		events = slices.Concat(l.schedule.unstoredEvents, events)
		l.schedule.unstoredEvents = events[max(0, len(events)-maxUnstoredEvents):]
		h.Logger.Error("could not save a sandbox's record", "sandbox", l.id, "error", err)
	}
}
