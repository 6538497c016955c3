package supervisor

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"cubby/internal/core"
	"cubby/internal/sys/syncx"
)

// followRetry is how soon Follow tries again to read a record, or to open a session on a running sandbox.
const followRetry = 100 * time.Millisecond

// IfAwake runs work in a session that does not reset the idle timer, if the sandbox takes calls just now.
// It neither waits for the sandbox nor wakes it. Work that loses its machine part-way counts as skipped.
func (r *Registry) IfAwake(ctx context.Context, tenant, id string, work func(*Session) error) error {
	record, err := r.config.Records.Alive(ctx, tenant, id)
	if err != nil || record.Status != core.Running {
		return err
	}
	session := r.tryObserve(ctx, tenant, id)
	if session == nil {
		return nil
	}
	defer session.Close()
	err = work(session)
	if session.whyCut() != nil {
		return nil
	}
	return err
}

// tryObserve returns nil unless the sandbox takes calls just now.
func (r *Registry) tryObserve(ctx context.Context, tenant, id string) *Session {
	s := r.find(tenant, id)
	if s == nil {
		return nil
	}
	return s.tryOpenSession(ctx, observes)
}

// Follow watches a sandbox until it ends or ctx does, and returns the reason. It does not wake the sandbox or reset its
// idle timer. It calls changed after each change to the record. It runs work in the background, once for each machine,
// with a session that lasts as long as that machine.
func (r *Registry) Follow(
	ctx context.Context, tenant, id string, changed func(core.Sandbox), work func(*Session),
) error {
	subscription := r.config.Records.Subscribe(id)
	defer subscription.Close()
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var working atomic.Bool
	startWork := func() {
		session := r.tryObserve(ctx, tenant, id)
		if session == nil {
			time.AfterFunc(followRetry, subscription.Wake)
			return
		}
		working.Store(true)
		workers.Go(func() {
			work(session)
			<-session.Context.Done()
			session.Close()
			working.Store(false)
			subscription.Wake()
		})
	}
	for {
		record, err := r.readThroughOutage(ctx, tenant, id)
		if err != nil {
			return err
		}
		if !r.config.Records.Owns(record) {
			return ErrMoved(id)
		}
		changed(record)
		if record.Status == core.Running && !working.Load() {
			startWork()
		}
		if err := subscription.Wait(ctx); err != nil {
			return err
		}
	}
}

// readThroughOutage reads the record of a sandbox that has not ended.
// The sandbox outlasts an outage of the database, so the read waits for the database too.
func (r *Registry) readThroughOutage(ctx context.Context, tenant, id string) (core.Sandbox, error) {
	for {
		record, err := r.config.Records.Alive(ctx, tenant, id)
		if core.CodeOf(err) != core.CodeNotReady {
			return record, err
		}
		if r.ctx.Err() != nil {
			return record, core.ErrStopping
		}
		if err := syncx.Sleep(ctx, followRetry); err != nil {
			return record, err
		}
	}
}
