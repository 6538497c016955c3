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

	cancel     context.CancelCauseFunc
	supervisor *supervisor
	vm         *vm
}

// sessionKind says how a session counts towards its sandbox's activity.
type sessionKind int

const (
	countsAsUse sessionKind = iota
	// connects is for a long-lived connection, which counts as use whenever its session is touched.
	connects
	observes
)

// Use opens a session that keeps the sandbox's TTL from running. It wakes a hibernated sandbox.
// On a host that is short of memory, it waits until the machine has room to grow.
func (r *Registry) Use(ctx context.Context, tenant, id string) (*Session, error) {
	return r.openSession(ctx, tenant, id, countsAsUse)
}

// Connect is Use for a long-lived connection. The session counts as use when it opens, and whenever it is touched.
func (r *Registry) Connect(ctx context.Context, tenant, id string) (*Session, error) {
	return r.openSession(ctx, tenant, id, connects)
}

// Inspect is Use for a session that does not reset the idle timer, and starts no work in the guest.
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
	if kind != observes {
		endWaiting := s.beginWaiting()
		defer endWaiting()
		if err := s.awaitHeadroom(ctx, options.askedAt); err != nil {
			return nil, err
		}
	}
	session := s.tryOpenSession(ctx, kind)
	// The loop repeats only if the wake waits for room, or the machine is lost between the wake and the session.
	for session == nil {
		err := s.do(ctx, func() error {
			if err := s.wake(options); err != nil {
				return err
			}
			session = s.tryOpenSession(ctx, kind)
			return nil
		})
		if err != nil && !s.mayWaitLonger(options.askedAt, err) {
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
	s.activity.countSession(kind, +1)
	ctx, cancel := context.WithCancelCause(ctx)
	session := &Session{
		ID: s.id, Agent: s.vm.Agent, Size: s.record.Size, Context: ctx, cancel: cancel, supervisor: s, vm: s.vm,
	}
	cut := func() { cancel(session.whyCut()) }
	unwatchSandbox := context.AfterFunc(s.ctx, cut)
	unwatchMachine := context.AfterFunc(s.vm.ctx, cut)
	session.Close = sync.OnceFunc(func() {
		unwatchSandbox()
		unwatchMachine()
		cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.activity.countSession(kind, -1)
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

// Touch resets the idle timer once, for a session that does not count as use. Call it before data goes to the guest:
// like Use, it waits until the machine has room to grow. If no room comes free, it ends the session's context.
func (s *Session) Touch() {
	if s.vm.claim.KeepHeadroom() {
		s.supervisor.touch()
		return
	}
	endWaiting := s.supervisor.beginWaiting()
	defer endWaiting()
	if err := s.vm.claim.AwaitHeadroomForMessage(s.Context, time.Now()); err != nil {
		s.cancel(err)
	}
}

// LeaveRunning notes that a command goes on after the session. The command counts as use while it runs.
func (s *Session) LeaveRunning() { s.supervisor.noteBackgroundCommand(s.vm, true) }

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
