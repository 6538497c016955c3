package fleet

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/storage/store"
	"cubby/internal/sys/syncx"
)

// Rebalancer recovers the sandboxes that have no host. While this host is being drained, it moves this host's off.
type Rebalancer struct {
	Member *Member
	Needs  Needs
	Host   *host.Host
}

// Run takes a step at each renewal of the lease, until ctx ends.
func (r Rebalancer) Run(ctx context.Context) {
	for syncx.Sleep(ctx, r.Member.Interval()) == nil {
		step := r.recoverOrphans
		if r.Member.Draining() {
			step = r.drain
		}
		err := step(ctx)
		if err != nil && ctx.Err() == nil && core.CodeOf(err) != core.CodeNotReady {
			r.Member.Logger.Error("could not move sandboxes between hosts", "error", err)
		}
	}
}

// recoverOrphans takes the hostless sandboxes that placement gives to this host. Every host does the same.
func (r Rebalancer) recoverOrphans(ctx context.Context) error {
	orphans, err := r.Member.Store.Owners.Orphans(ctx)
	if err != nil {
		return fmt.Errorf("list the sandboxes that have no host: %w", err)
	}
	for _, record := range orphans {
		chosen, err := r.Member.Place(ctx, r.Needs.OfWake(ctx, record))
		if err != nil || r.Member.Elsewhere(chosen) {
			continue
		}
		if err := r.Host.Sandboxes.RecoverOrphan(record.Tenant, record.ID); err != nil {
			return err
		}
	}
	return nil
}

func (r Rebalancer) drain(ctx context.Context) error {
	if err := r.moveSandboxesOff(ctx); err != nil {
		return err
	}
	volumesErr := r.releaseVolumes(ctx)
	hibernatedErr := r.Member.Store.Owners.ReleaseHibernated(ctx)
	return errors.Join(volumesErr, hibernatedErr)
}

func (r Rebalancer) moveSandboxesOff(ctx context.Context) error {
	records, err := r.Member.Store.Owners.SandboxesToMove(ctx)
	if err != nil {
		return fmt.Errorf("list this host's sandboxes: %w", err)
	}
	var moves errgroup.Group
	moves.SetLimit(2 * runtime.NumCPU())
	for _, record := range records {
		need := r.Needs.OfWake(ctx, record)
		need.Host = ""
		// A sandbox that could run nowhere else is left running, and so are all while the bucket takes nothing.
		if !r.Member.fitsElsewhere(need) || r.Host.Uploader.Trouble() != nil {
			continue
		}
		moves.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, r.Member.Lease)
			defer cancel()
			// A sandbox that is busy or cannot be saved is found again at the next step.
			_ = r.Host.Sandboxes.MoveOff(ctx, record.Tenant, record.ID)
			return nil
		})
	}
	return moves.Wait()
}

func (r Rebalancer) releaseVolumes(ctx context.Context) error {
	ids, err := r.Member.Store.Volumes.IDs(ctx)
	if err != nil {
		return fmt.Errorf("list this host's volumes: %w", err)
	}
	var failures []error
	for _, id := range ids {
		err := r.Host.Uploader.ReleaseVolume(ctx, id)
		// A volume that is in use or not uploaded yet is found again. One that is not found has been deleted.
		if core.CodeOf(err) != core.CodeNotReady && !errors.Is(err, store.ErrNotFound) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
