package host

import (
	"context"
	"sync"
	"time"

	"cubby/internal/core"
)

// IfAwake runs work in a session that is not use, unless the sandbox takes no calls just now: it neither
// waits for it nor wakes it. Work that loses its machine part-way counts as skipped.
func (h *Host) IfAwake(ctx context.Context, tenant, id string, work func(*Session) error) error {
	record, err := h.unended(ctx, tenant, id)
	if err != nil || record.Status != core.Running {
		return err
	}
	session := h.peek(ctx, tenant, id)
	if session == nil {
		return nil
	}
	defer session.Close()
	if err := work(session); session.whyCut() == nil {
		return err
	}
	return nil
}

func (h *Host) unended(ctx context.Context, tenant, id string) (core.Sandbox, error) {
	record, err := h.Get(ctx, tenant, id)
	if err == nil && record.Status == core.Failed {
		err = core.Errorf(core.CodeSandboxEnded, "sandbox %s has failed: %s", id, record.Failure)
	}
	return record, err
}

func (h *Host) keeperOf(tenant, id string) *live {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.live[liveKey{tenant, id}]
}

// peek returns nil unless the sandbox takes calls just now.
func (h *Host) peek(ctx context.Context, tenant, id string) (session *Session) {
	if l := h.keeperOf(tenant, id); l != nil {
		if session = l.tryOpen(ctx, 0); session != nil {
			session.host = h
		}
	}
	return session
}

// Follow accompanies a sandbox, and returns why it has ended, unless ctx ends first. It is no use, and wakes nothing.
// Changed is told of each change to the record. Work runs beside that, once for each machine, until its session ends.
func (h *Host) Follow(ctx context.Context, tenant, id string, changed func(core.Sandbox), work func(*Session)) error {
	const retryDelay = 100 * time.Millisecond
	bell, leave := h.followers.add(id)
	defer leave()
	var working sync.WaitGroup
	defer working.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for done := (chan struct{})(nil); ; {
		record, err := h.unended(ctx, tenant, id)
		// The sandbox outlasts an outage of the database, for which each try has waited a while.
		for core.CodeOf(err) == core.CodeNotReady && ctx.Err() == nil {
			if h.ctx.Err() != nil {
				return ErrStopping
			}
			time.Sleep(retryDelay)
			record, err = h.unended(ctx, tenant, id)
		}
		if err != nil {
			return err
		}
		if !h.has(record) {
			return moved(id)
		}
		changed(record)
		var retry <-chan time.Time
		if done == nil && record.Status == core.Running {
			if session := h.peek(ctx, tenant, id); session == nil {
				retry = time.After(retryDelay)
			} else {
				ended := make(chan struct{})
				done = ended
				working.Go(func() {
					defer close(ended)
					defer session.Close()
					work(session)
					<-session.Context.Done()
				})
			}
		}
		select {
		case <-bell:
		case <-h.unheard():
		case <-retry:
		case <-done:
			done = nil
		case <-h.ctx.Done():
			return ErrStopping
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
