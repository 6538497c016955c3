package supervisor

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
)

// displacedFor is how long a sandbox that was hibernated to make room keeps its right to wait for room.
const displacedFor = time.Hour

// reportActivity tells the ledger what the machine is doing. The ledger's goroutine calls it.
func (s *supervisor) reportActivity() capacity.Activity {
	s.mu.Lock()
	defer s.mu.Unlock()
	report := capacity.Activity{
		Working:   s.activity.sessions > 0 || s.activity.commandRuns || s.record.ForLogin,
		Settling:  s.phase == starting || s.activity.background > 0,
		Connected: s.activity.connections > 0,
	}
	if !report.Working && s.phase != starting {
		report.Idle = s.unusedTimeLocked()
	}
	return report
}

// beginWaiting keeps the sandbox from expiring while a call waits to reach it. Any goroutine may call it.
func (s *supervisor) beginWaiting() (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.activity.waiting++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.activity.waiting--
		s.activity.lastUsed = time.Now()
	}
}

func (s *supervisor) hasWaitingCall() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.activity.waiting > 0
}

// awaitHeadroom returns once a running sandbox's machine has room to grow, or has gone. The caller must hold no lock,
// because the room may have to come from hibernating this very sandbox. Any goroutine but the supervisor's may call it.
func (s *supervisor) awaitHeadroom(ctx context.Context, askedAt time.Time) error {
	s.mu.Lock()
	v, status := s.vm, s.record.Status
	s.mu.Unlock()
	if v == nil || status != core.Running || v.claim.KeepHeadroom() {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	unwatch := context.AfterFunc(s.ctx, func() { cancel(s.whyEnded()) })
	defer unwatch()
	return v.claim.AwaitHeadroom(ctx, askedAt)
}

// mayWaitLonger reports whether a wake that found no room is to be tried again. The wake waits in short turns,
// so that the supervisor serves other requests in between, and notices when the caller has left.
func (s *supervisor) mayWaitLonger(askedAt time.Time, err error) bool {
	_, timedOut := errors.AsType[capacity.TimeoutError](err)
	lacksRoom := timedOut && core.CodeOf(err) == core.CodeHostBusy
	return lacksRoom && s.registry.displaced.has(s.key) && time.Since(askedAt) < capacity.MaxWait
}

// displacedSandboxes are those that were hibernated to make room. Their owners did not ask for that, so a call on one
// waits for room as a call on a running sandbox does.
type displacedSandboxes struct {
	mu    sync.Mutex
	since map[key]time.Time
}

func (d *displacedSandboxes) add(sandbox key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.since == nil {
		d.since = map[key]time.Time{}
	}
	maps.DeleteFunc(d.since, func(_ key, at time.Time) bool { return time.Since(at) >= displacedFor })
	d.since[sandbox] = time.Now()
}

func (d *displacedSandboxes) remove(sandbox key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.since, sandbox)
}

func (d *displacedSandboxes) has(sandbox key) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Since(d.since[sandbox]) < displacedFor
}
