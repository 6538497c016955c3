// Package records reads the stored records and events of sandboxes, and tells subscribers when they change.
// Nothing here needs a machine, wakes a sandbox or resets its idle timer.
package records

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// Config is what a Service works with.
type Config struct {
	Store  *store.Store
	Logger *slog.Logger
	// OnEvent counts each event that has been stored.
	OnEvent func(core.EventType)
	// PollInterval is how often a subscriber looks for changes that another host has made.
	PollInterval time.Duration
}

// Service reads sandboxes' records and publishes their events. It is safe for concurrent use.
type Service struct {
	config Config
	// ctx ends when the server stops.
	ctx         context.Context
	subscribers subscribers
}

// New returns a service whose subscriptions last until ctx ends.
func New(ctx context.Context, config Config) *Service { return &Service{config: config, ctx: ctx} }

// Stored returns a sandbox in any status, even a deleted one. Another tenant's sandbox looks like none at all.
func (s *Service) Stored(ctx context.Context, tenant, id string) (core.Sandbox, error) {
	record, err := s.config.Store.Sandboxes.Get(ctx, tenant, id)
	if errors.Is(err, store.ErrNotFound) {
		return record, NotFound(id)
	}
	return record, err
}

// NotFound returns the error for a sandbox that does not exist, or that the caller may not see.
func NotFound(id string) error {
	return core.Errorf(core.CodeNotFound, "there is no sandbox %.80q; see yours with: cubby sandbox list", id)
}

// Get returns a sandbox that has not been deleted. For a deleted sandbox, the error says why it ended.
func (s *Service) Get(ctx context.Context, tenant, id string) (core.Sandbox, error) {
	record, err := s.Stored(ctx, tenant, id)
	if err != nil || record.Status != core.Deleted {
		return record, err
	}
	events, err := s.config.Store.Events.List(ctx, id, 0)
	if err != nil {
		return record, fmt.Errorf("read the sandbox's events: %w", err)
	}
	reason := "it was deleted"
	if len(events) > 0 {
		reason = events[len(events)-1].Reason
	}
	return record, core.Errorf(core.CodeNotFound, "sandbox %s has ended: %s", id, reason)
}

// Alive returns a sandbox that has neither been deleted nor failed.
func (s *Service) Alive(ctx context.Context, tenant, id string) (core.Sandbox, error) {
	record, err := s.Get(ctx, tenant, id)
	if err != nil {
		return record, err
	}
	if record.Status == core.Failed {
		return record, core.Errorf(core.CodeSandboxEnded, "sandbox %s has failed: %s", id, record.Failure)
	}
	return record, nil
}

// Page returns a tenant's sandboxes, oldest first, from after the sandbox afterID.
// That sandbox may have been deleted within the last day. A keyID that is not empty limits the list to the sandboxes
// which that key created.
func (s *Service) Page(ctx context.Context, tenant, keyID, afterID string, limit int) ([]core.Sandbox, error) {
	if afterID == "" {
		return s.config.Store.Sandboxes.ListAfter(ctx, core.Sandbox{Tenant: tenant}, keyID, limit)
	}
	last, err := s.Stored(ctx, tenant, afterID)
	if err != nil {
		return nil, err
	}
	return s.config.Store.Sandboxes.ListAfter(ctx, last, keyID, limit)
}

// Owns reports whether a stored sandbox is assigned to this host. A host with no fleet has no name, and owns them all.
func (s *Service) Owns(record core.Sandbox) bool { return record.Host == s.config.Store.HostName() }
