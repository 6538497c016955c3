package host

import (
	"context"
	"errors"
	"sync"
	"time"

	"cubby/internal/agent"
	"cubby/internal/gateway"
	"cubby/internal/sandbox"
)

// Session is a caller's hold on a running sandbox.
type Session struct {
	Agent *agent.Client
	Size  sandbox.Size
	// Context ends with the caller's, or with the sandbox, and then has the reason as its cause.
	Context context.Context
	// Close must be called. It can be repeated.
	Close func()
	live  *live
}

// running returns a sandbox once it can take calls.
func (h *Host) running(ctx context.Context, tenant, id string) (*live, error) {
	l := h.find(tenant, id)
	if l == nil {
		record, err := h.Get(ctx, tenant, id)
		if err != nil {
			return nil, err
		}
		if h.ctx.Err() != nil {
			return nil, ErrStopping
		}
		return nil, sandbox.Errorf(sandbox.CodeSandboxEnded, "sandbox %s has failed: %s; delete it and create another", id, record.Failure)
	}
	select {
	case <-l.ready:
		return l, nil
	case <-l.ctx.Done():
		return nil, l.whyEnded()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Use opens a session that keeps the sandbox's TTL from running.
func (h *Host) Use(ctx context.Context, tenant, id string) (*Session, error) {
	return h.open(ctx, tenant, id, 1)
}

// Inspect opens a session that does not count as use.
func (h *Host) Inspect(ctx context.Context, tenant, id string) (*Session, error) {
	return h.open(ctx, tenant, id, 0)
}

func (h *Host) open(ctx context.Context, tenant, id string, uses int) (*Session, error) {
	l, err := h.running(ctx, tenant, id)
	if err != nil {
		return nil, err
	}
	// Under the same lock as expiry: either the use is counted, or it sees the end.
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return nil, l.whyEnded()
	}
	l.uses += uses
	ctx, cancel := context.WithCancelCause(ctx)
	unwatch := context.AfterFunc(l.ctx, func() { cancel(l.whyEnded()) })
	return &Session{Agent: l.instance.Agent, Size: l.record.Size, Context: ctx, live: l, Close: sync.OnceFunc(func() {
		unwatch()
		cancel(nil)
		if uses > 0 {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.uses, l.lastUsed = l.uses-uses, time.Now()
		}
	})}, nil
}

// Explain prefers the sandbox's end to the broken call that it caused.
func (s *Session) Explain(err error) error {
	if err != nil && s.live.ctx.Err() != nil {
		return s.live.whyEnded()
	}
	return err
}

// LeaveRunning notes that a command goes on after the session, and is use while it does.
func (s *Session) LeaveRunning() {
	s.live.mu.Lock()
	defer s.live.mu.Unlock()
	s.live.unwatched++
}

// Abandon kills a command whose caller has left. A server that is stopping leaves it to be followed later.
func (s *Session) Abandon(commandID string) {
	if errors.Is(context.Cause(s.Context), ErrStopping) {
		return
	}
	ctx, cancel := context.WithTimeout(s.live.ctx, 15*time.Second)
	defer cancel()
	if err := s.Agent.Kill(ctx, commandID); err != nil && sandbox.CodeOf(err) != sandbox.CodeCommandNotFound {
		s.LeaveRunning()
	}
}

// Egress returns the gateway's latest verdicts for a sandbox.
func (h *Host) Egress(ctx context.Context, tenant, id string) ([]gateway.Entry, error) {
	l, err := h.running(ctx, tenant, id)
	if err != nil {
		return nil, err
	}
	return l.instance.Gateway.Log(), nil
}
