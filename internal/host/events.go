package host

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// followers are told when a sandbox's record changes.
type followers struct {
	mu   sync.Mutex
	byID map[string]map[chan struct{}]bool
}

func (f *followers) add(id string) (changed <-chan struct{}, leave func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byID == nil {
		f.byID = map[string]map[chan struct{}]bool{}
	}
	if f.byID[id] == nil {
		f.byID[id] = map[chan struct{}]bool{}
	}
	bell := make(chan struct{}, 1)
	f.byID[id][bell] = true
	return bell, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if delete(f.byID[id], bell); len(f.byID[id]) == 0 {
			delete(f.byID, id)
		}
	}
}

func (f *followers) notify(id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for bell := range f.byID[id] {
		select {
		case bell <- struct{}{}:
		default:
		}
	}
}

// unheard is when to look for changes that another host has made.
func (h *Host) unheard() <-chan time.Time {
	if h.Fleet == nil {
		return nil
	}
	return time.After(h.Fleet.Interval())
}

// loggedWithReason are the events whose reasons are the server's own words. Others may quote a guest or a page,
// and the server's log is not encrypted.
var loggedWithReason = []core.EventType{
	core.EventAdopted, core.EventHibernated, core.EventDamaged, core.EventExpired, core.EventEvicted,
}

// publish makes a stored change known.
func (h *Host) publish(tenant, id string, events ...core.Event) {
	h.followers.notify(id)
	for _, event := range events {
		h.Observer.Happened(event.Type)
		details := []any{"sandbox", id, "tenant", tenant}
		if slices.Contains(loggedWithReason, event.Type) {
			details = append(details, "reason", event.Reason)
		}
		h.Logger.Info("sandbox "+string(event.Type), details...)
	}
}

// Events hands over a sandbox's events so far, and with wait, the rest up to its end.
// They can be read for a day after that.
func (h *Host) Events(ctx context.Context, tenant, id string, wait bool, use func([]core.Event) error) error {
	changed, leave := h.followers.add(id)
	defer leave()
	for next := int64(0); ; {
		record, err := h.stored(ctx, tenant, id)
		if err != nil {
			return err
		}
		events, err := h.Store.Events(ctx, id, next)
		if err != nil {
			return err
		}
		if err := use(events); err != nil || !wait || record.Status == core.Deleted || record.Status == core.Failed {
			return err
		}
		if len(events) > 0 {
			next = events[len(events)-1].Number + 1
		}
		select {
		case <-changed:
		case <-h.unheard():
		case <-h.ctx.Done():
			return ErrStopping
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Report adds an event that changes nothing else of a sandbox, unless that has ended.
func (h *Host) Report(tenant, id string, what core.EventType, reason string) {
	event := core.Event{Time: now(), Type: what, Reason: reason}
	if err := h.Store.AddEvent(h.ctx, id, event); err == nil {
		h.publish(tenant, id, event)
	} else if !errors.Is(err, store.ErrNotFound) && h.ctx.Err() == nil {
		h.Logger.Error("could not save a sandbox's event", "sandbox", id, "error", err)
	}
}
