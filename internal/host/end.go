package host

import (
	"context"
	"errors"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/store"
)

// stopLimit bounds a guest's clean stop, after which its volumes are as after a power cut.
const stopLimit = 90 * time.Second

// tearDown runs when the sandbox's context has ended. A second call does nothing.
func (h *Host) tearDown(l *live) {
	if l.tornDown {
		return
	}
	l.tornDown = true
	e, ended := errors.AsType[*ending](context.Cause(l.ctx))
	switch {
	case l.storedAs == "":
		l.releaseClaim()
	case ended:
		h.destroy(l, e)
	case l.record.Status == core.Creating:
		h.destroy(l, &ending{core.EventDeleted, "the server stopped while creating it"})
	case l.record.Errand:
		h.destroy(l, &ending{core.EventDeleted, "the server stopped"})
	case l.run != nil:
		h.leaveForNextServer(l)
	}
}

// leaveForNextServer saves a sandbox, and leaves its machine paused. Whether or not that outlives the server, nothing is lost.
func (h *Host) leaveForNextServer(l *live) {
	// Without its lease a guest cannot be reached, and what it has would be of use to nobody.
	if !l.record.Saved && h.Fleet.Leased() {
		h.writeBack(l, l.record)
		if _, err := h.capture(context.WithoutCancel(l.ctx), l, lastCapture(), func(change *store.Change) {
			record, at := &change.Sandbox, change.Taken.CreatedAt
			record.Saved, record.AwakeBefore, record.StartedAt, record.StoppedAt = true, record.Awake(at), at, at
		}); err != nil {
			h.Logger.Error("could not save a sandbox; it runs on, and is lost if the host stops", "sandbox", l.id, "error", err)
		}
	}
	if lost, crashed := errors.AsType[*crash](context.Cause(l.run.ctx)); crashed {
		h.loseMachine(l, lost.reason, lost)
		return
	}
	l.run.cancel(ErrStopping)
	if err := l.run.Release(); err != nil {
		h.Logger.Warn("could not close a sandbox's link", "sandbox", l.id, "error", err)
	}
	l.unwatchEgress()
	l.releaseClaim()
}

// destroy ends a sandbox, whatever the state of its machine. The machine goes
// even if its record cannot be saved, as on a full disk: that is how room is made.
func (h *Host) destroy(l *live, e *ending) {
	before, record := l.record, l.record
	// One that never ran has nobody to be shown to as failed: its creator got the error.
	if record.Status != core.Creating && !record.Errand && (e.how == core.EventFailed || e.how == core.EventEvicted) {
		record.Failure = e.reason
	}
	event := core.Event{Time: now(), Type: e.how, Reason: e.reason}
	markStopping := func() error {
		if l.storedAs == core.Stopping {
			return nil
		}
		record.Status = core.Stopping
		return h.commit(l, store.Change{Sandbox: record, Events: []core.Event{event}})
	}
	_ = markStopping() // tried again below
	if record.Failure == "" {
		h.writeBack(l, before)
		h.stopCleanly(l, before)
	}
	remove := func() error {
		// While a machine may be left, the record keeps its volumes from another writer.
		if err := errors.Join(h.dropMachine(l, l.whyEnded()), markStopping()); err != nil {
			return err
		}
		record.Status = core.Deleted
		if record.Failure != "" {
			record.Status = core.Failed
		}
		return h.commit(l, store.Change{Sandbox: record})
	}
	if err := remove(); err != nil {
		h.Logger.Error("could not clean up after a sandbox, and will try again", "sandbox", l.id, "error", err)
		l.retryRemoval = remove
	}
	h.Collect()
	h.Observer.Ended(e.how)
}

// finishRemoval retries a sandbox's removal until it is stored. If the server stops first, the next start takes over.
func (h *Host) finishRemoval(l *live) {
	for delay := minNap; ; delay = min(2*delay, mendRetry) {
		select {
		case <-h.ctx.Done():
			return
		case <-time.After(delay):
		}
		// In a conflict, another host has taken the record.
		if err := l.retryRemoval(); err == nil || core.CodeOf(err) == core.CodeConflict {
			h.collectSoon()
			return
		}
	}
}

// stopCleanly has the guest write out the volumes that will outlive its machine.
func (h *Host) stopCleanly(l *live, record core.Sandbox) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), stopLimit)
	defer cancel()
	kept := slices.DeleteFunc(slices.Clone(record.Volumes), func(attachment core.Attachment) bool {
		volume, err := h.Store.Volume(ctx, record.Tenant, attachment.Name)
		return attachment.ReadOnly || (err == nil && volume.OwnerID == record.ID && l.ctx.Err() != nil)
	})
	var err error
	// A hibernation has written out all else, but a browser keeps its last changes in memory.
	if record.ShownStatus() == core.Hibernated && record.Saved && egress.HasBrowserVolume(kept) {
		err = h.wakeToStop(ctx, l, record)
	}
	// One that its owner has paused must not act again. The pause has written out its volumes and its cookies.
	if l.run != nil && len(kept) > 0 && !record.IsPaused() {
		ctx, stop := l.working(ctx)
		defer stop()
		if l.run.halted {
			err = l.run.Proceed(ctx)
		}
		if err == nil {
			err = l.halt(ctx, wire.Freeze{Checkpoint: true, Final: true, Volumes: true})
		}
	}
	if err != nil {
		h.Logger.Warn("a sandbox did not stop cleanly; its volumes may lack its last writes", "sandbox", l.id, "error", err)
	}
}

// wakeToStop gives a hibernated sandbox a last machine, with no network and no hooks.
func (h *Host) wakeToStop(ctx context.Context, l *live, record core.Sandbox) (err error) {
	generation, generationErr := h.Templates.Held(ctx, record.GenerationID)
	point, err := h.Store.HeldSnapshot(ctx, record.HeadID)
	if errors.Is(err, store.ErrNotFound) {
		return nil // it has been reset, and has not run since
	}
	if err = errors.Join(err, generationErr); err != nil {
		return err
	}
	if l.claim, err = h.admit(ctx, record, point); err != nil {
		return err
	}
	launched, err := h.launch(ctx, record, gateway.Policy{}, generation, point, unasked)
	if launched.Instance != nil {
		h.watch(l, launched.Instance)
	}
	return err
}

// Delete destroys a sandbox, and returns when nothing is left of it but its events and its egress log.
func (h *Host) Delete(ctx context.Context, tenant, id string) error {
	return h.delete(ctx, tenant, id, "it was deleted on request")
}

func (h *Host) delete(ctx context.Context, tenant, id, reason string) error {
	if h.Fleet != nil {
		if record, err := h.Get(ctx, tenant, id); err == nil && h.Fleet.Elsewhere(record.Host) && record.Status != core.Failed {
			_, err = fleet.Call[struct{}](ctx, h.Fleet, record.Host, deleteCall, deletion{tenant, id, reason})
			return err
		}
	}
	return h.deleteHere(ctx, tenant, id, reason)
}

func (h *Host) deleteHere(ctx context.Context, tenant, id, reason string) error {
	if _, err := h.Get(ctx, tenant, id); err != nil {
		return err
	}
	l, err := h.hold(tenant, id, h.load)
	if err != nil {
		return err
	}
	l.end(core.EventDeleted, reason)
	h.letGo(l)
	select {
	case <-l.gone:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	record, err := h.Get(ctx, tenant, id)
	switch {
	case core.CodeOf(err) == core.CodeNotFound:
		return nil
	case err != nil:
		return err
	case h.ctx.Err() != nil:
		return ErrStopping
	case record.Status != core.Failed && !h.has(record):
		return moved(id)
	case record.Status != core.Failed:
		return core.Errorf(core.CodeNotReady,
			"sandbox %s is not removed yet, and the server keeps trying; see the server's log for the cause", id)
	}
	record.Status = core.Deleted
	// In a conflict, another delete came first.
	if err := h.Store.Apply(ctx, store.Change{From: core.Failed, Sandbox: record}); err != nil && core.CodeOf(err) != core.CodeConflict {
		return err
	}
	h.Collect()
	return nil
}
