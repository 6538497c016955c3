package supervisor

import (
	"context"
	"errors"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/host/pool"
	"cubby/internal/network/egress"
	"cubby/internal/sys/syncx"
)

// supervisor owns one sandbox's machine and record.
type supervisor struct {
	*Config
	key
	registry *Registry
	// ctx ends with the supervisor. Its cause is an *endReason, core.ErrStopping, or why the sandbox takes no requests.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	requests chan *request
	// wakeup makes the supervisor check again whether it is still needed.
	wakeup syncx.Signal
	// gone is closed when the supervisor has exited, or stays only to retry the sandbox's removal.
	gone chan struct{}
	// references counts the callers that have acquired the supervisor. The registry's lock guards it.
	references int

	// Only the supervisor's goroutine uses these.
	stored   storedState
	schedule schedule
	profile  profileLock
	// claim is the sandbox's place on the host, and watch its network rules. Both last as long as a machine.
	claim *capacity.Claim
	watch *egress.Watch
	// pooled, unless nil, is to be the sandbox's first machine.
	pooled *pool.Machine
	// failedWake lets the requests that queued behind a wake share its failure.
	failedWake struct {
		at  time.Time
		err error
	}
	// retryRemoval is set while a sandbox that has ended still has its machine's folder, or a record that says otherwise.
	retryRemoval func() error

	// mu guards the fields below. Only the supervisor's goroutine writes phase, record and vm,
	// so it may read those three without the lock.
	mu       sync.Mutex
	phase    phase
	record   core.Sandbox
	vm       *vm
	activity activity
}

func newSupervisor(r *Registry, key key) *supervisor {
	s := &supervisor{
		Config:   r.config,
		key:      key,
		registry: r,
		requests: make(chan *request),
		wakeup:   syncx.NewSignal(),
		gone:     make(chan struct{}),
		phase:    unowned,
	}
	s.ctx, s.cancel = context.WithCancelCause(r.ctx)
	return s
}

// request is work for the supervisor's goroutine.
type request struct {
	// ctx is the caller's. It bounds the waits before the work, and not the work itself.
	ctx  context.Context
	work func() error
	done chan error
}

// do queues work for the supervisor's goroutine, and waits for the result. Work that has begun is finished, even if ctx
// ends. Work that returns errAwaitingProfile is run again later. Any goroutine but the supervisor's may call do.
func (s *supervisor) do(ctx context.Context, work func() error) error {
	request := &request{ctx: ctx, work: work, done: make(chan error, 1)}
	select {
	case s.requests <- request:
	case <-s.ctx.Done():
		return s.whyEnded()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	err := <-request.done
	if err != nil && s.ctx.Err() != nil {
		return s.whyEnded()
	}
	return err
}

// run is the supervisor's goroutine.
func (s *supervisor) run() {
	exitedIdle := s.serve()
	if exitedIdle {
		close(s.gone)
		return
	}
	s.tearDown()
	if s.retryRemoval == nil {
		s.registry.remove(s)
		close(s.gone)
		return
	}
	// Callers do not wait for the retries. The supervisor stays on the list, so nothing can wake the sandbox meanwhile.
	close(s.gone)
	s.finishRemoval()
	s.registry.remove(s)
}

// serve handles requests, crashes and timers until the supervisor's context ends.
// It reports true if it stopped because the sandbox is asleep and nobody is asking for it.
func (s *supervisor) serve() (exitedIdle bool) {
	// Requests may move this deadline earlier, never later. Otherwise a steady stream of them would put it off for ever.
	var due time.Time
	for s.ctx.Err() == nil {
		s.releaseProfileIfUnneeded()
		if s.hasNothingToDo() && s.registry.removeIfUnreferenced(s) {
			return true
		}
		next := time.Now().Add(s.untilDue())
		if due.IsZero() || next.Before(due) {
			due = next
		}
		var machineEnded <-chan struct{}
		if s.vm != nil {
			machineEnded = s.vm.ctx.Done()
		}
		select {
		case <-s.ctx.Done():
		case <-s.wakeup:
		case <-machineEnded:
			s.recoverIfCrashed()
		case request := <-s.requests:
			s.handle(request)
		case outcome := <-s.profile.outcome:
			s.finishProfileWait(outcome)
		case <-time.After(time.Until(due)):
			due = time.Time{}
			s.recoverIfCrashed()
			s.doWhatIsDue()
		}
	}
	return false
}

func (s *supervisor) hasNothingToDo() bool {
	return s.phase == asleep && !s.stored.lags && s.schedule.recoverAt.IsZero() && !s.profile.wantedForRecovery
}

func (s *supervisor) handle(request *request) {
	s.recoverIfCrashed()
	if s.ctx.Err() != nil {
		request.done <- s.whyEnded()
		return
	}
	err := request.work()
	if errors.Is(err, errAwaitingProfile) {
		s.profile.park(request, s.wakeup)
		return
	}
	request.done <- err
}

// endReason is why a sandbox ends.
type endReason struct {
	how    core.EventType
	reason string
}

func (e *endReason) Error() string { return e.reason }

// end asks the supervisor to destroy the sandbox. The first reason stands. Any goroutine may call it.
func (s *supervisor) end(how core.EventType, reason string) { s.cancel(&endReason{how, reason}) }

// whyEnded is the error for a caller that the end of s.ctx has cut short, or nil. Any goroutine may call it.
func (s *supervisor) whyEnded() error {
	cause := context.Cause(s.ctx)
	if end, ok := errors.AsType[*endReason](cause); ok {
		return core.Errorf(core.CodeSandboxEnded, "sandbox %s has ended: %s", s.id, end.reason)
	}
	return cause
}

// currentRecord returns the supervisor's copy of the record. Any goroutine may call it.
func (s *supervisor) currentRecord() core.Sandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}
