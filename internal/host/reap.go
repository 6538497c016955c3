package host

import (
	"context"
	"time"

	"cubby/internal/sandbox"
)

const (
	// askLimit is how long the reaper waits to hear whether a command is running.
	askLimit = 15 * time.Second
	// minNap keeps a sandbox with a tiny TTL from spinning its keeper.
	minNap = 100 * time.Millisecond
)

func (l *live) touch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastUsed = time.Now()
}

// idle is called with the lock held.
func (l *live) idle() time.Duration {
	if l.uses > 0 {
		return 0
	}
	return time.Since(l.lastUsed)
}

// reap ends the sandbox when its time is up, and returns when it has ended for any reason.
func (l *live) reap() {
	for l.ctx.Err() == nil {
		select {
		case <-l.ctx.Done():
		case <-l.rethink:
		case <-time.After(l.untilDue()):
			l.noticeCommands(l.ctx)
			l.expireIfDue()
		}
	}
}

// untilDue is the least time before the sandbox can expire.
func (l *live) untilDue() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	lifecycle, nap := l.record.Lifecycle, time.Hour
	if !lifecycle.Persistent {
		nap = min(nap, lifecycle.EffectiveTTL()-l.idle())
	}
	if limit := lifecycle.EffectiveMaxLifetime(); limit > 0 {
		nap = min(nap, limit-time.Since(l.record.CreatedAt))
	}
	return max(nap, minNap)
}

func (l *live) expireIfDue() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if reason := l.record.Lifecycle.Expiry(time.Since(l.record.CreatedAt), l.idle()); reason != "" {
		l.end(sandbox.EventExpired, reason)
	}
}

// noticeCommands counts background commands as use. A guest that does not answer is idle.
func (l *live) noticeCommands(ctx context.Context) {
	l.mu.Lock()
	unwatched := l.unwatched
	l.mu.Unlock()
	if unwatched == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	commands, err := l.instance.Agent.Commands(ctx)
	if err != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	running := false
	for _, command := range commands {
		running = running || command.Exit == nil
		if used := time.Now().Add(-max(command.Idle, 0)); used.After(l.lastUsed) {
			l.lastUsed = used
		}
	}
	if !running && l.unwatched == unwatched {
		l.unwatched = 0
	}
}

// Lifecycle returns when a sandbox ends, and how long it has been unused.
func (h *Host) Lifecycle(ctx context.Context, tenant, id string) (sandbox.Lifecycle, time.Duration, error) {
	l, err := h.running(ctx, tenant, id)
	if err != nil {
		return sandbox.Lifecycle{}, 0, err
	}
	l.noticeCommands(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.record.Lifecycle, l.idle(), nil
}

// ChangeLifecycle alters when a sandbox ends, and starts its TTL afresh.
func (h *Host) ChangeLifecycle(ctx context.Context, tenant, id string, change func(*sandbox.Lifecycle)) (sandbox.Lifecycle, error) {
	l, err := h.running(ctx, tenant, id)
	if err != nil {
		return sandbox.Lifecycle{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return sandbox.Lifecycle{}, l.whyEnded()
	}
	lifecycle := l.record.Lifecycle
	change(&lifecycle)
	if err := h.Store.SetLifecycle(ctx, id, lifecycle); err != nil {
		return sandbox.Lifecycle{}, err
	}
	l.record.Lifecycle, l.lastUsed = lifecycle, time.Now()
	select {
	case l.rethink <- struct{}{}:
	default:
	}
	return lifecycle, nil
}
