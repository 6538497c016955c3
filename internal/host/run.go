package host

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/machine"
	"cubby/internal/machine/instance"
)

const (
	proceedLimit = 45 * time.Second
	// deathGrace is how long after a VMM's sockets have broken its end may be seen.
	deathGrace = time.Second
	// stopGrace is how long a server that is stopping waits for a guest to start or to go on.
	stopGrace = time.Minute
)

// run is one machine in a sandbox's life.
type run struct {
	*instance.Instance
	claim *capacity.Claim
	// ctx ends with the machine. Its cause is what the calls in progress are told.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// open is set while it takes new calls. The sandbox's lock guards it.
	open bool
	// halted is set while its guest may be frozen or paused.
	halted bool
	// still is set while it certainly is.
	still atomic.Bool
	// volumesAtRest is set while its volumes may not be marked as having a writer.
	volumesAtRest bool
	// settling is held while a logout is dealt with.
	settling sync.Mutex
}

// crash is the end of a machine that a sandbox can come back from.
type crash struct {
	error
	reason string
}

func (c *crash) Unwrap() error { return c.error }

// watch makes a machine the sandbox's, though not yet open to calls.
func (h *Host) watch(l *live, started *instance.Instance) {
	r := &run{Instance: started, claim: l.claim}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	l.mu.Lock()
	l.run, l.lastUsed = r, time.Now()
	l.mu.Unlock()
	go func() {
		if cause := started.Machine.Wait(r.ctx); r.ctx.Err() == nil {
			l.lose(r, core.EventFailed, cause.Error())
		}
	}()
	meter := h.meter(l.record, started.Machine)
	l.claim.Track(func() (machine.Usage, error) {
		usage, err := meter()
		l.loseIfBroken(r, err)
		return usage, err
	}, func(reason string) { go h.evict(l, r, reason) })
	l.claim.OfferSleep(l.idleNow, func(reason string) { h.sleepForRoom(l, reason) })
	l.schedule.lastSave = time.Now()
}

// lose gives a machine up for lost, and with it the sandbox, unless that can come back.
func (l *live) lose(r *run, how core.EventType, reason string) {
	if l.current().Recoverable() {
		r.cancel(&crash{core.Errorf(core.CodeGuestFailed, "sandbox %s crashed (%s), and comes back from its newest save point; see its events", l.id, reason), reason})
		return
	}
	l.end(how, reason)
	r.cancel(l.whyEnded())
}

// loseIfBroken counts a lost write as a crash, so that what the guest has become never replaces a save point.
func (l *live) loseIfBroken(r *run, err error) {
	if errors.Is(err, machine.ErrWriteLost) && r.ctx.Err() == nil {
		l.lose(r, core.EventFailed, machine.ErrWriteLost.Error())
	}
}

// blame returns what to report of a call on the machine, whose context ends with that. A VMM that dies fails its calls before its end is seen.
func (l *live) blame(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if l.loseIfBroken(l.run, err); core.CodeOf(err) == core.CodeInternal && !errors.Is(err, syscall.ENOSPC) {
		select {
		case <-ctx.Done():
		case <-time.After(deathGrace):
		}
	}
	return cmp.Or(context.Cause(l.run.ctx), err)
}

func (l *live) setOpen(open bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.run.open = open
}

// working returns a context for work on the machine, which ends with that or with the sandbox.
func (l *live) working(parent context.Context) (context.Context, func()) {
	r := l.run
	ctx, cancel := context.WithCancelCause(parent)
	unwatch := context.AfterFunc(r.ctx, func() { cancel(context.Cause(r.ctx)) })
	return ctx, func() { unwatch(); cancel(nil) }
}

// dropMachine ends the sandbox's machine in whatever state, tells the calls in progress why, and gives up its place.
func (h *Host) dropMachine(l *live, why error) (err error) {
	if r := l.run; r != nil {
		r.cancel(why)
		l.mu.Lock()
		l.run = nil
		l.mu.Unlock()
		if err := r.Destroy(); err != nil {
			h.Logger.Warn("could not end a machine at the first try", "sandbox", l.id, "error", err)
		}
	}
	l.discardSpare()
	l.unwatchEgress()
	if err = h.Launcher.Driver.Remove(h.machineDir(l.id)); err == nil {
		if err := h.endWriting(l.record); err != nil {
			h.Logger.Error("could not write out a sandbox's volumes", "sandbox", l.id, "error", err)
		}
	}
	l.releaseClaim()
	return err
}

// releaseClaim gives up the sandbox's place on the host, and its turn.
func (l *live) releaseClaim() {
	l.releaseTurn()
	if l.claim != nil {
		l.claim.Release()
		l.claim = nil
	}
}

// proceed lets a halted guest run on. If it fails, the keeper tries again later.
func (h *Host) proceed(l *live) error {
	// Even a server that is stopping must not leave it frozen with no save point.
	ctx, stop := l.unlessEnding()
	defer stop()
	ctx, cancel := l.working(ctx)
	defer cancel()
	ctx, cancel = context.WithTimeoutCause(ctx, proceedLimit, core.Errorf(core.CodeGuestFailed, "sandbox %s did not go on within %v", l.id, proceedLimit))
	defer cancel()
	if l.run.volumesAtRest {
		if err := h.beginWriting(l.record, false); err != nil {
			return err
		}
		l.run.volumesAtRest = false
	}
	l.run.still.Store(false)
	err := l.run.Proceed(ctx)
	l.run.halted = err != nil
	return l.blame(ctx, err)
}

// carryOn is proceed for a caller that has an outcome of its own to report.
func (h *Host) carryOn(l *live) {
	if err := h.proceed(l); err != nil && l.ctx.Err() == nil {
		h.Logger.Warn("a sandbox did not go on, and will be asked again", "sandbox", l.id, "error", err)
	}
}

// unlessEnding returns a context that ends with the sandbox, but outlasts the server's stop by a grace.
func (l *live) unlessEnding() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(l.ctx))
	unwatch := context.AfterFunc(l.ctx, func() {
		if errors.Is(context.Cause(l.ctx), ErrStopping) {
			select {
			case <-ctx.Done():
			case <-time.After(stopGrace):
			}
		}
		cancel(l.whyEnded())
	})
	return ctx, func() { unwatch(); cancel(nil) }
}
