package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/launch"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/store"
)

// cleanStopTimeout bounds a guest's clean stop. After it, the volumes are as after a power cut.
const cleanStopTimeout = 90 * time.Second

// stopCleanly has the guest write out the volumes that will outlive its machine.
// Record is the sandbox's record from before the delete or the reset.
func (s *supervisor) stopCleanly(record core.Sandbox) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), cleanStopTimeout)
	defer cancel()
	if err := s.flushSurvivingVolumes(ctx, record); err != nil {
		s.Logger.Warn("a sandbox did not stop cleanly; its volumes may lack its last writes", "sandbox", s.id, "error", err)
	}
}

func (s *supervisor) flushSurvivingVolumes(ctx context.Context, record core.Sandbox) error {
	surviving := s.survivingVolumes(ctx, record)
	// A sandbox that its owner has paused must not act again. The pause has written out its volumes and its cookies.
	if len(surviving) == 0 || record.IsPaused() {
		return nil
	}
	// A hibernation has written out all else, but a browser keeps its last changes in memory.
	if record.Status == core.Hibernated && record.CleanSinceSnapshot && egress.HasBrowserVolume(surviving) {
		if err := s.restoreToStop(ctx, record); err != nil {
			return fmt.Errorf("restore the browser: %w", err)
		}
	}
	if s.vm == nil {
		return nil
	}
	ctx, unbind := s.vm.bind(ctx)
	defer unbind()
	if s.vm.state() != guestRunning {
		if err := s.vm.Proceed(ctx); err != nil {
			return fmt.Errorf("let the guest run: %w", err)
		}
		s.vm.setState(guestRunning)
	}
	return s.halt(ctx, wire.Freeze{Checkpoint: true, Final: true, Volumes: true})
}

// survivingVolumes returns the writable volumes that outlive the machine. A sandbox's own clones end with the sandbox.
func (s *supervisor) survivingVolumes(ctx context.Context, record core.Sandbox) []core.Attachment {
	return slices.DeleteFunc(slices.Clone(record.Volumes), func(attachment core.Attachment) bool {
		if attachment.ReadOnly {
			return true
		}
		volume, err := s.Store.Volumes.Get(ctx, record.Tenant, attachment.Name)
		isOwnClone := err == nil && volume.OwnerID == record.ID
		return isOwnClone && s.ctx.Err() != nil
	})
}

// restoreToStop gives a hibernated sandbox a last machine, with no network and no hooks.
func (s *supervisor) restoreToStop(ctx context.Context, record core.Sandbox) error {
	point, err := s.Store.Snapshots.GetIncludingDeleted(ctx, record.HeadID)
	if errors.Is(err, store.ErrNotFound) {
		return nil // the sandbox has been reset, and has not run since
	}
	if err != nil {
		return err
	}
	generation, err := s.Templates.OpenGeneration(ctx, record.GenerationID)
	if err != nil {
		return err
	}
	s.claim, err = s.admit(ctx, record, point, time.Time{})
	if err != nil {
		return err
	}
	result, err := s.Launcher.Launch(ctx, launch.Request{
		Record: record, Generation: generation, From: point, Rules: gateway.Policy{}, Reason: launch.Internal,
	})
	if result.Instance != nil {
		s.attach(result.Instance)
	}
	return err
}
