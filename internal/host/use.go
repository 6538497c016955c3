package host

import (
	"context"
	"errors"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/machine/agentclient"
)

// Session is a caller's hold on a running sandbox.
type Session struct {
	ID    string
	Agent *agentclient.Client
	Size  core.Size
	// Context ends with the caller's, with the sandbox or with its machine, and then has the reason as its cause.
	Context context.Context
	// Close must be called. It can be repeated.
	Close func()
	host  *Host
	live  *live
	run   *run
}

// Use opens a session that keeps the sandbox's TTL from running. It wakes a hibernated one.
func (h *Host) Use(ctx context.Context, tenant, id string) (*Session, error) {
	return h.open(ctx, tenant, id, 1)
}

// Inspect opens a session that does not count as use.
func (h *Host) Inspect(ctx context.Context, tenant, id string) (*Session, error) {
	return h.open(ctx, tenant, id, 0)
}

func (h *Host) open(ctx context.Context, tenant, id string, uses int) (*Session, error) {
	asked := time.Now()
	l, err := h.hold(tenant, id, h.load)
	if err != nil {
		return nil, err
	}
	defer h.letGo(l)
	session := l.tryOpen(ctx, uses)
	// It goes round again only if the machine is lost between the wake and the session.
	for session == nil && err == nil {
		err = l.do(ctx, func(l *live) error {
			err := h.wake(l, asked)
			if err == nil {
				session = l.tryOpen(ctx, uses)
			}
			return err
		})
	}
	if session != nil {
		session.host = h
	}
	return session, err
}

// tryOpen returns nil unless the sandbox takes calls just now.
func (l *live) tryOpen(ctx context.Context, uses int) *Session {
	// Under the same lock as expiry and hibernation: either the use is counted, or it sees them.
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.run
	if l.ctx.Err() != nil || r == nil || !r.open || r.ctx.Err() != nil {
		return nil
	}
	l.uses += uses
	s := &Session{ID: l.id, Agent: r.Agent, Size: l.record.Size, live: l, run: r}
	var cancel context.CancelCauseFunc
	s.Context, cancel = context.WithCancelCause(ctx)
	cut := func() { cancel(s.whyCut()) }
	unwatchSandbox, unwatchMachine := context.AfterFunc(l.ctx, cut), context.AfterFunc(r.ctx, cut)
	s.Close = sync.OnceFunc(func() {
		unwatchSandbox()
		unwatchMachine()
		cancel(nil)
		if uses > 0 {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.uses, l.lastUsed = l.uses-uses, time.Now()
		}
	})
	return s
}

// whyCut returns what took the machine from the session, or nil.
func (s *Session) whyCut() error {
	if cause := context.Cause(s.run.ctx); cause != nil {
		return cause
	}
	return s.live.whyEnded()
}

// Explain prefers the end of the sandbox or its machine to the broken call that it caused.
func (s *Session) Explain(err error) error {
	s.live.loseIfBroken(s.run, err)
	if cut := s.whyCut(); err != nil && cut != nil {
		return cut
	}
	return err
}

// Touch counts this instant as use, for a session that is none by itself.
func (s *Session) Touch() { s.live.touch() }

// LeaveRunning notes that a command goes on after the session, and is use while it does.
func (s *Session) LeaveRunning() {
	s.live.mu.Lock()
	defer s.live.mu.Unlock()
	s.live.unwatched++
}

// Abandon kills a command whose caller has left. If it is the machine or the
// server that has left, the command stays to be followed later.
func (s *Session) Abandon(commandID string) {
	if s.whyCut() != nil || errors.Is(context.Cause(s.Context), ErrStopping) {
		return
	}
	ctx, cancel := context.WithTimeout(s.run.ctx, 15*time.Second)
	defer cancel()
	if err := s.Agent.Kill(ctx, commandID); err != nil && core.CodeOf(err) != core.CodeCommandNotFound {
		s.LeaveRunning()
	}
}
