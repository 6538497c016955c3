package supervisor

import (
	"context"
	"time"

	"cubby/internal/core"
)

// releasePoll is how often Release looks whether the bucket has the sandbox yet.
const releasePoll = 50 * time.Millisecond

// Release gives a hibernated sandbox up for another host to take, once the bucket has it.
// It reports false if the sandbox has woken, or if the upload takes longer than timeout.
func (r *Registry) Release(ctx context.Context, tenant, id string, timeout time.Duration) (released bool) {
	deadline := time.Now().Add(timeout)
	for {
		isAsleep := false
		err := r.do(ctx, tenant, id, func(s *supervisor) error {
			isAsleep = s.phase == asleep
			released = s.releaseToFleet()
			return nil
		})
		if released || err != nil || !isAsleep || time.Now().After(deadline) {
			return released
		}
		time.Sleep(releasePoll)
	}
}

// MoveOff takes a sandbox one step off a host that is being drained.
// It hibernates a sandbox that has a machine, and gives up a hibernated sandbox that the bucket has.
func (r *Registry) MoveOff(ctx context.Context, tenant, id string) error {
	return r.do(ctx, tenant, id, func(s *supervisor) error {
		if s.vm == nil {
			s.releaseToFleet()
			return nil
		}
		// The sandbox's next host brings it back as it is now, running or paused.
		interrupted := s.record.AwaitingRecovery(core.Now())
		err := s.hibernate("its host is being drained", func(record *core.Sandbox) {
			record.RecoverTo, record.ExpiresAt = interrupted.RecoverTo, interrupted.ExpiresAt
		})
		s.reportSave(err)
		return err
	})
}

// RecoverOrphan takes a sandbox that no host has, and recovers it in the background.
func (r *Registry) RecoverOrphan(tenant, id string) error {
	s, err := r.acquire(tenant, id, func(s *supervisor) {
		s.load()
		s.recover()
	})
	if err != nil {
		return err
	}
	r.release(s)
	return nil
}

// releaseToFleet gives a hibernated sandbox up, and reports whether it could.
// The store refuses until the bucket has all of the sandbox, and always refuses a host that has no fleet.
func (s *supervisor) releaseToFleet() bool {
	if s.phase != asleep || s.stored.lags {
		return false
	}
	if err := s.Store.Owners.ReleaseSandbox(s.ctx, s.id); err != nil {
		return false
	}
	s.disown()
	s.Records.Publish(s.tenant, s.id)
	return true
}
