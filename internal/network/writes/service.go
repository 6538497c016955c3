// Package writes enforces write rules. It judges each request that could change something at a site, holds some for a
// person, and records them all.
//
// Each running sandbox has a Gate, which its gateway asks. Package decode reads a request, and package rules gives the
// verdict. A write is stored in the record before it is sent, so a crash can neither hide it nor give back a
// rule's max.
package writes

import (
	"context"
	"log/slog"
	"sync"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// Observer is told what happens to writes. Its methods are called while the guest waits, and for many sandboxes
// at once.
type Observer interface {
	// Recorded is told of each write, once it has been sent or refused.
	Recorded(sandboxID string, write core.Write)
	// Asked and Answered are told when a wait for a person begins, and when it ends.
	Asked(approval core.Approval)
	Answered(approval core.Approval, outcome core.ApprovalOutcome)
}

// Service has the gates of one host's sandboxes. It is safe for concurrent use.
type Service struct {
	// Approvals has the requests that wait for a person.
	Approvals *Approvals

	store  *store.Store
	logger *slog.Logger

	mu       sync.Mutex
	gates    map[string]*Gate
	observer Observer
}

// New returns a service that has no gates yet.
func New(records *store.Store, logger *slog.Logger) *Service {
	return &Service{Approvals: &Approvals{}, store: records, logger: logger, gates: map[string]*Gate{}}
}

// Observe sets the observer. Sandboxes that were adopted run before it can be set, and it is told what they wait for.
func (s *Service) Observe(observer Observer) {
	s.mu.Lock()
	s.observer = observer
	s.mu.Unlock()
	for _, waiting := range s.Approvals.list(func(core.Approval) bool { return true }) {
		observer.Asked(waiting)
	}
}

func (s *Service) tell(event func(Observer)) {
	s.mu.Lock()
	observer := s.observer
	s.mu.Unlock()
	if observer != nil {
		event(observer)
	}
}

// Open returns the gate of a sandbox that is about to run. It has no rules until SetRules. Close must follow.
func (s *Service) Open(record core.Sandbox) *Gate {
	gate := newGate(s, record)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gates[record.ID] = gate
	return gate
}

func (s *Service) remove(gate *Gate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gates[gate.sandboxID] == gate {
		delete(s.gates, gate.sandboxID)
	}
}

// ruledGate returns the gate of a sandbox that runs on this host and has write rules, or nil.
func (s *Service) ruledGate(sandboxID string) *Gate {
	s.mu.Lock()
	defer s.mu.Unlock()
	if gate := s.gates[sandboxID]; gate != nil && gate.rules.Load() != nil {
		return gate
	}
	return nil
}

// List returns up to limit entries of a sandbox's record, oldest first, from after the given number.
func (s *Service) List(ctx context.Context, tenant, sandboxID string, after int64, limit int) ([]core.Write, error) {
	if gate := s.ruledGate(sandboxID); gate != nil {
		if err := gate.journal.save(); err != nil {
			return nil, err
		}
	}
	return s.store.Writes.List(ctx, tenant, sandboxID, after, limit)
}

// Suggest returns the rules that allow the kinds of write which a sandbox has sent, and no others.
func (s *Service) Suggest(ctx context.Context, tenant, sandboxID string) (core.Writes, error) {
	const pageSize = 1000
	suggestion := core.Writes{Default: core.DenyWrite, Allow: []core.WriteRule{}}
	for after := int64(0); ; {
		page, err := s.List(ctx, tenant, sandboxID, after, pageSize)
		if err != nil || len(page) == 0 {
			return suggestion, err
		}
		for _, write := range page {
			if write.Allowed && write.Rule.URL != "" {
				suggestion = suggestion.With(core.AllowWrite, write.Rule)
			}
		}
		if len(suggestion.Allow) > core.MaxWriteRules {
			return core.Writes{}, core.Errorf(core.CodeTooLarge, "the sandbox has made over %d kinds of write; "+
				"list its writes, and put a * in the part of their URLs that differs", core.MaxWriteRules)
		}
		after = page[len(page)-1].Number
	}
}
