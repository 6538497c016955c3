package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/capacity"
	"cubby/internal/machine"
	"cubby/internal/machine/instance"
)

const (
	// unhaltTimeout is how long a halted guest has to run again.
	unhaltTimeout = 45 * time.Second
	// exitGrace is how long after a VMM's sockets have broken its exit may be seen.
	exitGrace = time.Second
	// stopGrace is how long a server that is stopping waits for a guest to start or to run again.
	stopGrace = time.Minute
)

// vm is one machine in a sandbox's life.
type vm struct {
	*instance.Instance
	claim *capacity.Claim
	// ctx ends with the machine. Its cause is what the calls in progress are told.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// guest holds a guestState. Only the supervisor writes it, and an eviction reads it.
	guest atomic.Int32
	// volumesFlushed is set while the machine's volumes may not be marked as having a writer.
	volumesFlushed bool
	// commandsWatched is set while watchCommands runs. The supervisor's lock guards it.
	commandsWatched bool
	// loginLock is held while a logout is dealt with.
	loginLock sync.Mutex
}

// guestState says whether a guest's processes run.
type guestState int32

const (
	guestRunning guestState = iota
	// guestUncertain is the state during a halt or an unhalt, after one that failed, and after an adoption.
	guestUncertain
	guestHalted
)

func (v *vm) state() guestState         { return guestState(v.guest.Load()) }
func (v *vm) setState(state guestState) { v.guest.Store(int32(state)) }

// bind returns a context for work on the machine, which ends with its parent or with the machine.
func (v *vm) bind(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	unwatch := context.AfterFunc(v.ctx, func() { cancel(context.Cause(v.ctx)) })
	return ctx, func() {
		unwatch()
		cancel(nil)
	}
}

// attach makes a machine the sandbox's, and begins to watch and measure it. The phase does not change.
func (s *supervisor) attach(started *instance.Instance) {
	v := &vm{Instance: started, claim: s.claim}
	v.ctx, v.cancel = context.WithCancelCause(context.Background())
	s.mu.Lock()
	s.vm = v
	s.activity.lastUsed = time.Now()
	s.activity.background, s.activity.commandRuns = 0, false
	s.mu.Unlock()
	go func() {
		cause := started.Machine.Wait(v.ctx)
		if v.ctx.Err() == nil {
			s.markCrashed(v, core.EventFailed, cause.Error())
		}
	}()
	s.claim.Track(s.meter(v), func(reason string) { go s.evict(v, reason) })
	s.claim.OfferHibernation(s.reportActivity, s.hibernateForRoom)
	s.schedule.lastSave = time.Now()
}

// meter measures a machine together with what it has added to its volumes.
// So the sandbox that fills the host's disk is the sandbox that is evicted.
func (s *supervisor) meter(v *vm) func() (machine.Usage, error) {
	record := s.record
	atStart := s.Volumes.UsedBytes(record)
	return func() (machine.Usage, error) {
		usage, err := v.Machine.Usage()
		usage.Disk += max(0, s.Volumes.UsedBytes(record)-atStart)
		s.crashIfWriteLost(v, err)
		return usage, err
	}
}

// dropMachine ends the sandbox's machine in whatever state it is, and gives up the sandbox's place on the host.
// The calls in progress fail with why.
func (s *supervisor) dropMachine(why error) error {
	v := s.vm
	if v != nil {
		v.cancel(why)
	}
	s.mu.Lock()
	s.vm = nil
	if s.phase != ending && s.phase != unowned {
		s.enterLocked(asleep)
	}
	s.mu.Unlock()
	if v != nil {
		if err := v.Destroy(); err != nil {
			s.Logger.Warn("could not end a machine at the first try", "sandbox", s.id, "error", err)
		}
	}
	s.discardPooled()
	s.closeWatch()
	defer s.releaseClaim()
	if err := s.Launcher.Remove(s.id); err != nil {
		return err
	}
	if err := s.Volumes.EndWriting(s.record); err != nil {
		s.Logger.Error("could not write out a sandbox's volumes", "sandbox", s.id, "error", err)
	}
	return nil
}

func (s *supervisor) releaseClaim() {
	if s.claim != nil {
		s.claim.Release()
		s.claim = nil
	}
}

func (s *supervisor) closeWatch() {
	if s.watch != nil {
		s.watch.Close()
		s.watch = nil
	}
}

// halt freezes the guest's processes and pauses its machine. Even if it fails, unhalt must follow.
func (s *supervisor) halt(ctx context.Context, freeze wire.Freeze) error {
	// A machine that is still paused would never answer the freeze, and the agent's timeouts do not count a pause.
	if s.leftHalted() {
		if err := s.unhalt(); err != nil {
			return err
		}
	}
	s.vm.setState(guestUncertain)
	if err := s.vm.Halt(ctx, freeze); err != nil {
		return s.attributeError(ctx, err)
	}
	s.vm.setState(guestHalted)
	return nil
}

// unhalt lets a halted guest run on. If it fails, the supervisor tries again later.
func (s *supervisor) unhalt() error {
	// Even a server that is stopping must not leave a guest frozen with no save point.
	ctx, stop := s.outlastStop()
	defer stop()
	ctx, unbind := s.vm.bind(ctx)
	defer unbind()
	tooSlow := core.Errorf(core.CodeGuestFailed, "sandbox %s did not go on within %v", s.id, unhaltTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, unhaltTimeout, tooSlow)
	defer cancel()

	if s.vm.volumesFlushed {
		if err := s.Volumes.BeginWriting(s.record, false); err != nil {
			return fmt.Errorf("mark the volumes as being written: %w", err)
		}
		s.vm.volumesFlushed = false
	}
	s.vm.setState(guestUncertain)
	if err := s.vm.Proceed(ctx); err != nil {
		return s.attributeError(ctx, err)
	}
	s.vm.setState(guestRunning)
	return nil
}

// unhaltOrLog is unhalt for a caller that has an outcome of its own to report.
func (s *supervisor) unhaltOrLog() {
	err := s.unhalt()
	if err != nil && s.ctx.Err() == nil {
		s.Logger.Warn("a sandbox did not go on, and will be asked again", "sandbox", s.id, "error", err)
	}
}

// leftHalted reports whether a guest that should be running may still be halted.
func (s *supervisor) leftHalted() bool {
	return s.vm != nil && s.vm.state() != guestRunning && s.record.Status == core.Running
}

// attributeError returns what to report for a failed call on the machine, whose context must be bound to the machine.
// A VMM that dies fails its calls before its exit is seen, so an internal error waits briefly for that better reason.
func (s *supervisor) attributeError(ctx context.Context, err error) error {
	s.crashIfWriteLost(s.vm, err)
	if core.CodeOf(err) == core.CodeInternal && !errors.Is(err, syscall.ENOSPC) {
		select {
		case <-ctx.Done():
		case <-time.After(exitGrace):
		}
	}
	return cmp.Or(context.Cause(s.vm.ctx), err)
}

// outlastStop returns a context that ends with the sandbox, but only stopGrace after the server begins to stop.
func (s *supervisor) outlastStop() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(s.ctx))
	unwatch := context.AfterFunc(s.ctx, func() {
		if errors.Is(context.Cause(s.ctx), core.ErrStopping) {
			select {
			case <-ctx.Done():
			case <-time.After(stopGrace):
			}
		}
		cancel(s.whyEnded())
	})
	return ctx, func() {
		unwatch()
		cancel(nil)
	}
}
