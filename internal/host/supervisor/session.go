package supervisor

import (
	"context"
	"errors"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/machine/agentclient"
)

// killTimeout is how long the guest has to kill an abandoned command.
const killTimeout = 15 * time.Second

// Session is a caller's access to a running sandbox's machine. Its calls do not queue for the supervisor.
type Session struct {
	ID    string
	Agent *agentclient.Client
	Size  core.Size
	// Context ends with the caller's, with the sandbox or with its machine, and then has the reason as its cause.
	Context context.Context
	// Close must be called. Calling it again is harmless.
	Close func()

	supervisor *supervisor
	vm         *vm
}

// sessionKind says whether a session keeps its sandbox from being idle.
type sessionKind bool

const (
	countsAsUse sessionKind = true
	observes    sessionKind = false
)

// Use opens a session that keeps the sandbox's TTL from running. It wakes a hibernated sandbox.
func (r *Registry) Use(ctx context.Context, tenant, id string) (*Session, error) {
	return r.openSession(ctx, tenant, id, countsAsUse)
}

// Inspect is Use for a session that does not reset the idle timer.
func (r *Registry) Inspect(ctx context.Context, tenant, id string) (*Session, error) {
	return r.openSession(ctx, tenant, id, observes)
}

func (r *Registry) openSession(ctx context.Context, tenant, id string, kind sessionKind) (*Session, error) {
	options := wakeOptions()
	s, err := r.acquire(tenant, id, (*supervisor).load)
	if err != nil {
		return nil, err
	}
	defer r.release(s)
	session := s.tryOpenSession(ctx, kind)
	// The loop repeats only if the machine is lost between the wake and the session.
	for session == nil {
		err := s.do(ctx, func() error {
			if err := s.wake(options); err != nil {
				return err
			}
			session = s.tryOpenSession(ctx, kind)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return session, nil
}

// tryOpenSession returns nil unless the sandbox takes calls just now. Any goroutine may call it.
func (s *supervisor) tryOpenSession(ctx context.Context, kind sessionKind) *Session {
	// Under the same lock as expiry and hibernation: either they count the session, or the session sees them.
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.phase != serving || s.ctx.Err() != nil || s.vm.ctx.Err() != nil {
		return nil
	}
	if kind == countsAsUse {
		s.activity.sessions++
	}
	ctx, cancel := context.WithCancelCause(ctx)
	session := &Session{ID: s.id, Agent: s.vm.Agent, Size: s.record.Size, Context: ctx, supervisor: s, vm: s.vm}
	cut := func() { cancel(session.whyCut()) }
	unwatchSandbox := context.AfterFunc(s.ctx, cut)
	unwatchMachine := context.AfterFunc(s.vm.ctx, cut)
	session.Close = sync.OnceFunc(func() {
		unwatchSandbox()
		unwatchMachine()
		cancel(nil)
		if kind == countsAsUse {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.activity.sessions--
			s.activity.lastUsed = time.Now()
		}
	})
	return session
}

// whyCut returns what took the machine from the session, or nil.
func (s *Session) whyCut() error {
	if cause := context.Cause(s.vm.ctx); cause != nil {
		return cause
	}
	return s.supervisor.whyEnded()
}

// Explain returns the error to report for a call in the session.
// It prefers the end of the sandbox or its machine to the broken call that the end caused.
func (s *Session) Explain(err error) error {
	if err == nil {
		return nil
	}
	s.supervisor.crashIfWriteLost(s.vm, err)
	if cut := s.whyCut(); cut != nil {
		return cut
	}
	return err
}

// Touch resets the idle timer once, for a session that does not count as use.
func (s *Session) Touch() { s.supervisor.touch() }

// LeaveRunning notes that a command goes on after the session. The command counts as use while it runs.
func (s *Session) LeaveRunning() { s.supervisor.noteBackgroundCommand() }

// Abandon kills a command whose caller has left.
// If it is the machine or the server that has gone, the command stays, so that the caller can follow it later.
func (s *Session) Abandon(commandID string) {
	if s.whyCut() != nil || errors.Is(context.Cause(s.Context), core.ErrStopping) {
		return
	}
	ctx, cancel := context.WithTimeout(s.vm.ctx, killTimeout)
	defer cancel()
	err := s.Agent.Kill(ctx, commandID)
	if err != nil && core.CodeOf(err) != core.CodeCommandNotFound {
		s.LeaveRunning()
	}
}
