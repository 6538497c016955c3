package records

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// loggedWithReason lists the events whose reasons are the server's own words. Other reasons may quote a guest or a
// page, and the server's log is not encrypted.
var loggedWithReason = []core.EventType{
	core.EventAdopted, core.EventHibernated, core.EventDamaged, core.EventExpired, core.EventEvicted,
}

// Publish wakes a sandbox's subscribers after a change has been stored, and logs and counts the change's events.
func (s *Service) Publish(tenant, id string, events ...core.Event) {
	s.subscribers.notify(id)
	for _, event := range events {
		s.config.OnEvent(event.Type)
		details := []any{"sandbox", id, "tenant", tenant}
		if slices.Contains(loggedWithReason, event.Type) {
			details = append(details, "reason", event.Reason)
		}
		s.config.Logger.Info("sandbox "+string(event.Type), details...)
	}
}

// Report adds an event that changes nothing else about a sandbox. A sandbox that has ended gets no more events.
func (s *Service) Report(tenant, id string, what core.EventType, reason string) {
	event := core.Event{Time: core.Now(), Type: what, Reason: reason}
	err := s.config.Store.Events.Add(s.ctx, id, event)
	switch {
	case err == nil:
		s.Publish(tenant, id, event)
	case !errors.Is(err, store.ErrNotFound) && s.ctx.Err() == nil:
		s.config.Logger.Error("could not save a sandbox's event", "sandbox", id, "error", err)
	}
}

// Events passes a sandbox's events so far to use. With wait, it goes on passing new events until the sandbox ends.
// Events can be read for a day after that.
func (s *Service) Events(ctx context.Context, tenant, id string, wait bool, use func([]core.Event) error) error {
	subscription := s.Subscribe(id)
	defer subscription.Close()
	var next int64
	for {
		// The record is read first, so the events of a sandbox that has ended are complete.
		record, err := s.Stored(ctx, tenant, id)
		if err != nil {
			return err
		}
		events, err := s.config.Store.Events.List(ctx, id, next)
		if err != nil {
			return fmt.Errorf("read the sandbox's events: %w", err)
		}
		if err := use(events); err != nil {
			return err
		}
		if !wait || record.Status == core.Deleted || record.Status == core.Failed {
			return nil
		}
		if len(events) > 0 {
			next = events[len(events)-1].Number + 1
		}
		if err := subscription.Wait(ctx); err != nil {
			return err
		}
	}
}
