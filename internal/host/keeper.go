package host

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"cubby/internal/capacity"
	"cubby/internal/instance"
	"cubby/internal/sandbox"
)

// live is a sandbox that has a keeper.
type live struct {
	id, tenant string
	claim      *capacity.Claim
	// ctx ends with the sandbox. Its cause is an *ending, or ErrStopping.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// ready closes when instance can be used, and gone when the keeper has finished.
	ready, gone chan struct{}
	instance    *instance.Instance
	// rethink wakes the keeper when the time to expire may have come nearer.
	rethink chan struct{}

	mu       sync.Mutex
	record   sandbox.Sandbox
	uses     int
	lastUsed time.Time
	// unwatched counts the times that a command was left running with no call waiting for it.
	unwatched int
}

// ending is why a sandbox ends.
type ending struct {
	how    sandbox.EventType
	reason string
}

func (e *ending) Error() string { return e.reason }

// end asks the keeper to destroy the sandbox. The first reason stands.
func (l *live) end(how sandbox.EventType, reason string) { l.cancel(&ending{how, reason}) }

// whyEnded words the end of l.ctx for a caller whom it cut short.
func (l *live) whyEnded() error {
	if e, ok := errors.AsType[*ending](context.Cause(l.ctx)); ok {
		return sandbox.Errorf(sandbox.CodeSandboxEnded, "sandbox %s has ended: %s", l.id, e.reason)
	}
	return ErrStopping
}

func (l *live) snapshot() sandbox.Sandbox {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.record
}

// keep gives a sandbox its keeper, which calls start, and then watches the sandbox to its end.
func (h *Host) keep(record sandbox.Sandbox, claim *capacity.Claim, start func(*live) error) (*live, error) {
	l := &live{
		id: record.ID, tenant: record.Tenant, claim: claim, record: record,
		ready: make(chan struct{}), gone: make(chan struct{}), rethink: make(chan struct{}, 1),
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() != nil {
		claim.Release()
		return nil, ErrStopping
	}
	l.ctx, l.cancel = context.WithCancelCause(h.ctx)
	h.live[l.id] = l
	h.keepers.Go(func() {
		if err := start(l); err != nil {
			l.end(sandbox.EventFailed, "it could not start: "+err.Error())
		} else {
			h.watch(l)
		}
		h.tearDown(l)
		claim.Release()
		h.mu.Lock()
		delete(h.live, l.id)
		h.mu.Unlock()
		close(l.gone)
	})
	return l, nil
}

// watch returns once the sandbox's context has ended.
func (h *Host) watch(l *live) {
	l.claim.Track(l.instance.Machine.Usage, func(reason string) { l.end(sandbox.EventEvicted, reason) })
	go func() {
		cause := l.instance.Machine.Wait(l.ctx)
		l.end(sandbox.EventFailed, cause.Error())
	}()
	l.touch()
	close(l.ready)
	l.reap()
}

func (h *Host) tearDown(l *live) {
	record := l.snapshot()
	e, ended := errors.AsType[*ending](context.Cause(l.ctx))
	if !ended && record.Status == sandbox.Running && l.instance != nil {
		if err := l.instance.Release(); err != nil {
			h.Logger.Warn("could not close a sandbox's link", "sandbox", l.id, "error", err)
		}
		return
	}
	if !ended {
		e = &ending{sandbox.EventDeleted, "the server stopped while creating it"}
	}
	h.destroy(record, e, l.instance)
}

// destroy ends a sandbox, whatever the state of its machine. The machine goes
// even if its record cannot be saved, as on a full disk: that is how room is made.
func (h *Host) destroy(record sandbox.Sandbox, e *ending, running *instance.Instance) {
	ctx := context.WithoutCancel(h.ctx)
	// One that never ran has nobody to be shown to as failed: its creator got the error.
	if record.Status == sandbox.Running && (e.how == sandbox.EventFailed || e.how == sandbox.EventEvicted) {
		record.Failure = e.reason
	}
	markStopping := func() error {
		if record.Status == sandbox.Stopping {
			return nil
		}
		stopping := record
		stopping.Status = sandbox.Stopping
		err := h.Store.Transition(ctx, stopping, sandbox.Event{Time: time.Now(), Type: e.how, Reason: e.reason})
		if err == nil {
			record = stopping
		}
		return err
	}
	_ = markStopping() // tried again below
	var err error
	if running != nil {
		err = running.Destroy()
	}
	err = errors.Join(err, h.Launcher.Driver.Remove(h.machineDir(record.ID)), markStopping())
	if record.Status = sandbox.Deleted; record.Failure != "" {
		record.Status = sandbox.Failed
	}
	if err = errors.Join(err, h.Store.Transition(ctx, record), h.Templates.Collect(ctx)); err != nil {
		h.Logger.Error("could not clean up after a sandbox; the next start will", "sandbox", record.ID, "error", err)
	}
	h.Observer.Ended(e.how)
	h.Logger.Info("sandbox ended", "sandbox", record.ID, "tenant", record.Tenant, "type", e.how, "reason", e.reason)
}

// Delete destroys a sandbox, and returns when nothing is left of it but its events.
func (h *Host) Delete(ctx context.Context, tenant, id string) error {
	l := h.find(tenant, id)
	if l != nil {
		l.end(sandbox.EventDeleted, "it was deleted on request")
		select {
		case <-l.gone:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	record, err := h.Get(ctx, tenant, id)
	switch {
	case l != nil && sandbox.CodeOf(err) == sandbox.CodeNotFound:
		return nil
	case err != nil:
		return err
	case h.ctx.Err() != nil:
		return ErrStopping
	case record.Status != sandbox.Failed:
		return fmt.Errorf("the machine of sandbox %s is gone, but its record could not be saved; see the server's log", id)
	}
	record.Status = sandbox.Deleted
	if err := h.Store.Transition(ctx, record); sandbox.CodeOf(err) != sandbox.CodeConflict {
		return err
	}
	return nil // another delete came first
}
