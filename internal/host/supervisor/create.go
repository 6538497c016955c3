package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/host/launch"
	"cubby/internal/machine"
	"cubby/internal/storage/volume"
)

// Blueprint is a sandbox that has been checked, and has no stored record yet.
type Blueprint struct {
	Record core.Sandbox
	// From is the snapshot to start from, which the caller has pinned. It is the zero value for a template.
	From   core.Snapshot
	Clones []Clone
}

// Clone is a volume that is made for a new sandbox, and ends with that sandbox.
type Clone struct {
	core.Volume
	Fill func(ctx context.Context, into volume.Volume) error
}

// Create waits for the sandbox's profile and for room, stores its record and starts its machine.
// If it fails, or ctx ends first, nothing is left.
func (r *Registry) Create(ctx context.Context, b Blueprint) (core.Sandbox, error) {
	unlock, err := r.lockProfileIfExclusive(ctx, b.Record)
	if err != nil {
		return core.Sandbox{}, err
	}
	profile := profileLock{unlock: unlock}
	claim, err := r.config.admit(ctx, b.Record, b.From, time.Time{})
	if err != nil {
		profile.release()
		return core.Sandbox{}, err
	}
	b.Record.CreatedAt = core.Now()
	b.Record.Host = r.config.Store.HostName()
	pooled := r.config.Pool.Take(b.Record, b.From)
	if pooled != nil {
		b.Record.ID = pooled.ID
	}

	started := make(chan error, 1)
	s, err := r.acquire(b.Record.Tenant, b.Record.ID, func(s *supervisor) {
		s.claim, s.profile, s.pooled = claim, profile, pooled
		started <- s.create(b)
	})
	if err != nil {
		if pooled != nil {
			pooled.Discard()
		}
		claim.Release()
		profile.release()
		return core.Sandbox{}, err
	}
	defer r.release(s)
	select {
	case err = <-started:
	case <-ctx.Done():
		err = context.Cause(ctx)
		s.end(core.EventDeleted, "its creator left before it was ready")
	}
	if err != nil {
		<-s.gone
		return core.Sandbox{}, err
	}
	return s.currentRecord(), nil
}

// admit waits a short while for room on the host, for a machine that starts from the given snapshot.
// For returningSince, see capacity.Request.
func (c *Config) admit(
	ctx context.Context, record core.Sandbox, from core.Snapshot, returningSince time.Time,
) (*capacity.Claim, error) {
	tenant, err := c.Store.Tenants.Get(ctx, record.Tenant)
	if err != nil {
		return nil, fmt.Errorf("read the tenant's quota: %w", err)
	}
	return c.Ledger.Admit(ctx, capacity.Request{
		Tenant:         tenant,
		Size:           record.Size,
		Loads:          machine.Usage{Memory: from.MemoryBytes, Disk: from.DiskBytes},
		ForLogin:       record.ForLogin,
		ReturningSince: returningSince,
	})
}

// create is the first step of a new sandbox's supervisor. If it fails, the sandbox ends.
func (s *supervisor) create(b Blueprint) error {
	options := startOptions{reason: launch.Create, askedAt: b.Record.CreatedAt}
	if b.From.ID != "" {
		options.reason = launch.Fork
	}
	s.setRecord(b.Record)
	// The record comes first, so that no machine is ever without a record.
	err := s.insertRecord(b)
	if err == nil {
		err = s.start(options)
	}
	s.discardPooled()
	if err == nil {
		return nil
	}
	if s.ctx.Err() != nil {
		return s.whyEnded()
	}
	s.end(core.EventFailed, "it could not start: "+err.Error())
	return err
}

// insertRecord makes the sandbox's cloned volumes, and stores their records together with the sandbox's.
func (s *supervisor) insertRecord(b Blueprint) (err error) {
	var made []core.Volume
	defer func() {
		if err == nil {
			return
		}
		for _, clone := range made {
			err = errors.Join(err, s.Volumes.Remove(clone.ID))
		}
	}()
	for _, clone := range b.Clones {
		clone.Tenant, clone.OwnerID = s.tenant, s.id
		clone.CreatedAt, clone.LastUsedAt = b.Record.CreatedAt, b.Record.CreatedAt
		made = append(made, clone.Volume)
		if err := clone.Fill(s.ctx, s.Volumes.Folder(clone.ID)); err != nil {
			return err
		}
	}
	unlock, err := s.Volumes.LockToAttach(s.ctx, b.Record)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.Store.Sandboxes.Add(s.ctx, b.Record, made...); err != nil {
		return err
	}
	s.own(b.Record)
	return nil
}
