package host

import (
	"context"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/storage/store"
)

func errPaused(id string) error {
	return core.Errorf(core.CodeConflict, "sandbox %s is paused; resume it first", id)
}

// Pause stops a running sandbox's processors.
func (h *Host) Pause(ctx context.Context, tenant, id string) error {
	return h.do(ctx, tenant, id, func(l *live) error {
		if l.record.Status != core.Running {
			return core.Errorf(core.CodeConflict,
				"sandbox %s is %s, and only a running one can be paused", id, l.record.ShownStatus())
		}
		return h.pause(l)
	})
}

func (h *Host) pause(l *live) error {
	ctx, stop := l.working(l.ctx)
	defer stop()
	l.setOpen(false)
	h.writeBack(l, l.record)
	// As for its last capture, since it cannot be asked anything while it is paused.
	err := l.halt(ctx, wire.Freeze{Checkpoint: true, Volumes: true, HoldPages: hasLogin(l.record)})
	if err == nil {
		record := l.record
		record.Status = core.Paused
		event := core.Event{Time: now(), Type: core.EventPaused, Reason: "it was asked to"}
		err = h.commit(l, store.Change{Sandbox: record, Events: []core.Event{event}})
	}
	if err != nil {
		h.carryOn(l)
		l.setOpen(true)
	}
	return err
}

// Resume lets a paused sandbox run again, and starts its TTL afresh.
func (h *Host) Resume(ctx context.Context, tenant, id string) error {
	asked := time.Now()
	return h.do(ctx, tenant, id, func(l *live) error {
		if !l.record.IsPaused() {
			return core.Errorf(core.CodeConflict,
				"sandbox %s is %s, and only a paused one can be resumed", id, l.record.Status)
		}
		if l.run == nil {
			return h.resumeOnNewMachine(l, asked)
		}
		record := l.record
		record.Status, record.Saved = core.Running, false
		if err := h.commit(l, store.Change{Sandbox: record, Events: []core.Event{resumedEvent()}}); err != nil {
			return err
		}
		defer l.setOpen(true)
		defer l.touch()
		return h.proceed(l)
	})
}

// resumeOnNewMachine restores a paused sandbox that has lost its machine. If no machine starts, it stays paused.
func (h *Host) resumeOnNewMachine(l *live, asked time.Time) error {
	l.reviving = true
	err := h.start(l, waking, asked)
	l.reviving = false
	if !l.record.IsPaused() && l.ctx.Err() == nil {
		h.note(l, l.record, resumedEvent())
	}
	return err
}

func resumedEvent() core.Event {
	return core.Event{Time: now(), Type: core.EventResumed, Reason: "it was asked to"}
}
