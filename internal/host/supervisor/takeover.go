package supervisor

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/machine"
	"cubby/internal/sys/syncx"
)

const adoptTimeout = 30 * time.Second

// takeOverAll starts a supervisor for each sandbox that an earlier server left awake or half done.
// It runs at every start, since any stop may have been a crash.
func (r *Registry) takeOverAll(ctx context.Context) error {
	awake, err := r.config.Store.Sandboxes.Awake(ctx)
	if err != nil {
		return fmt.Errorf("list the sandboxes that were awake: %w", err)
	}
	interrupted, err := r.config.Store.Sandboxes.Interrupted(ctx)
	if err != nil {
		return fmt.Errorf("list the sandboxes that were interrupted: %w", err)
	}
	var settled sync.WaitGroup
	slots := syncx.NewSemaphore(4 * runtime.NumCPU())
	for _, record := range slices.Concat(awake, interrupted) {
		settled.Add(1)
		s, err := r.acquire(record.Tenant, record.ID, func(s *supervisor) {
			s.own(record)
			releaseSlot, _ := slots.Acquire(context.Background()) // it fails only when its context ends
			s.settleMachine()
			releaseSlot()
			settled.Done()
			s.continueAfterTakeover()
		})
		if err != nil {
			return err
		}
		r.release(s)
	}
	settled.Wait()
	return nil
}

// settleMachine adopts or removes the machine that an earlier server left. It asks nothing of the guest.
func (s *supervisor) settleMachine() {
	switch status := s.record.Status; {
	case s.record.ForLogin:
		s.endNow(core.EventDeleted, "the server stopped")
		return
	case status == core.Creating || status == core.Stopping:
		s.endNow(core.EventDeleted, "the server stopped while creating or deleting it")
		return
	case status == core.Hibernated:
		return
	}
	err := s.adopt()
	if err == nil {
		return
	}
	reason := "a new server could not take it over: " + err.Error()
	if errors.Is(err, machine.ErrGone) {
		reason = "its machine stopped while the server was down"
	}
	if !s.record.Recoverable() {
		s.endNow(core.EventFailed, reason)
		return
	}
	s.recordLoss(reason, err)
}

// endNow destroys the sandbox before it returns.
func (s *supervisor) endNow(how core.EventType, reason string) {
	s.end(how, reason)
	s.tearDown()
}

// adopt attaches the machine that an earlier server left. The guest stays halted.
func (s *supervisor) adopt() error {
	if !s.record.Isolation.AtLeast(s.MinIsolation) {
		return fmt.Errorf("its isolation is %s, and the server's --min-isolation is %s", s.record.Isolation, s.MinIsolation)
	}
	// Not the start-up's context: an interrupt now must not pass for a lost machine.
	ctx, cancel := context.WithTimeout(s.registry.ctx, adoptTimeout)
	defer cancel()
	rules, err := s.watchRules(ctx)
	if err != nil {
		return err
	}
	adopted, err := s.Launcher.Adopt(ctx, s.record, rules)
	if err != nil {
		return err
	}
	s.enter(starting)
	s.claim = s.Ledger.Assume(capacity.Request{Tenant: core.Tenant{Name: s.tenant}, Size: s.record.Size})
	s.attach(adopted)
	s.vm.setState(guestUncertain)
	s.vm.volumesFlushed = true
	s.tryProfileLock()
	return nil
}

// tryProfileLock takes an adopted sandbox's profile lock if it is free. The sandbox runs either way,
// because a profile may have become exclusive while several of its sandboxes ran.
func (s *supervisor) tryProfileLock() {
	ctx, cancel := context.WithTimeout(s.ctx, time.Second)
	defer cancel()
	unlock, err := s.registry.lockProfileIfExclusive(ctx, s.record)
	if err == nil {
		s.profile.unlock = unlock
	}
}

// continueAfterTakeover does the part that needs the guest, which may be hung or slow. Start-up does not wait for it.
func (s *supervisor) continueAfterTakeover() {
	switch s.phase {
	case asleep:
		s.recover()
	case starting:
		s.reconnect()
	}
}

// reconnect lets an adopted guest run on, unless its owner has paused it.
func (s *supervisor) reconnect() {
	record := s.record
	if record.CleanSinceSnapshot {
		record.StartedAt = core.Now() // the guest has been halted since the last server stopped
	}
	s.noteBackgroundCommand(s.vm, false)
	defer s.watchForLogout()
	event := newEvent(core.EventAdopted, "a new server took it over; its network connections were reset")
	if record.Status == core.Paused {
		s.commitOrRetry(record, event)
		s.enter(paused)
		return
	}
	record.CleanSinceSnapshot = false
	s.commitOrRetry(record, event)
	s.unhaltOrLog()
	s.touch()
	s.enter(serving)
}
