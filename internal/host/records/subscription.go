package records

import (
	"context"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/sys/syncx"
)

// Subscription tells one reader when a sandbox's record or events may have changed.
type Subscription struct {
	service *Service
	id      string
	changed syncx.Signal
}

// Subscribe must be called before the first read of the record, so that no change is missed. Close must follow.
func (s *Service) Subscribe(id string) *Subscription {
	subscription := &Subscription{service: s, id: id, changed: syncx.NewSignal()}
	s.subscribers.add(subscription)
	return subscription
}

// Wait returns nil when the reader should read again. It fails if ctx ends or the server stops.
func (s *Subscription) Wait(ctx context.Context) error {
	select {
	case <-s.changed:
		return nil
	case <-time.After(s.service.config.PollInterval):
		return nil
	case <-s.service.ctx.Done():
		return core.ErrStopping
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Wake ends the current or the next Wait, for a reader that has its own reason to read again.
func (s *Subscription) Wake() { s.changed.Notify() }

// Close ends the subscription.
func (s *Subscription) Close() { s.service.subscribers.remove(s) }

// subscribers has the open subscriptions, by sandbox.
type subscribers struct {
	mu   sync.Mutex
	byID map[string]map[*Subscription]bool
}

func (s *subscribers) add(subscription *Subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID = map[string]map[*Subscription]bool{}
	}
	if s.byID[subscription.id] == nil {
		s.byID[subscription.id] = map[*Subscription]bool{}
	}
	s.byID[subscription.id][subscription] = true
}

func (s *subscribers) remove(subscription *Subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID[subscription.id], subscription)
	if len(s.byID[subscription.id]) == 0 {
		delete(s.byID, subscription.id)
	}
}

func (s *subscribers) notify(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for subscription := range s.byID[id] {
		subscription.Wake()
	}
}
