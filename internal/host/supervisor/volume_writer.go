package supervisor

import (
	"context"
	"errors"
	"slices"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/launch"
	"cubby/internal/host/volumes"
	"cubby/internal/machine/agentclient"
)

// Quiesce implements volumes.Writers.
func (r *Registry) Quiesce(ctx context.Context, entry volumes.Entry, work func() error) (hadWriter bool, err error) {
	return r.doOnWriter(ctx, entry, func(s *supervisor) error {
		if s.record.Status != core.Running {
			return work()
		}
		ctx, unbind := s.vm.bind(s.ctx)
		defer unbind()
		defer s.unhaltOrLog()
		if err := s.halt(ctx, wire.Freeze{Checkpoint: true, Volumes: true}); err != nil {
			return err
		}
		return work()
	})
}

// GrowVolume implements volumes.Writers.
func (r *Registry) GrowVolume(ctx context.Context, entry volumes.Entry, sizeMB int) (hadWriter bool, err error) {
	return r.doOnWriter(ctx, entry, func(s *supervisor) error { return s.growVolume(entry.Volume, sizeMB) })
}

// doOnWriter runs work on the supervisor of a volume's writer. It reports false if the volume has no writer here.
func (r *Registry) doOnWriter(
	ctx context.Context, entry volumes.Entry, work func(*supervisor) error,
) (hadWriter bool, err error) {
	if entry.Writer() == "" {
		return false, nil
	}
	writer, err := r.config.Store.Sandboxes.Get(ctx, entry.Tenant, entry.Writer())
	// Another host's sandbox cannot run while the volume is here. Nor can a sandbox that was saved at the server's stop.
	if err == nil && (!r.config.Records.Owns(writer) || (writer.CleanSinceSnapshot && r.stopped.Load())) {
		return false, nil
	}
	s, err := r.acquire(entry.Tenant, entry.Writer(), (*supervisor).load)
	if err != nil {
		return false, err
	}
	defer r.release(s)
	err = s.do(ctx, func() error { return work(s) })
	if err == nil || s.ctx.Err() == nil {
		return true, err
	}
	// The writer is ending. Once it has let go of the volume, the caller can do the work alone.
	<-s.gone
	holders, holdersErr := r.config.Store.Volumes.Holders(ctx, entry.ID)
	if holdersErr != nil || len(holders) > 0 {
		return true, err
	}
	return false, nil
}

func (s *supervisor) growVolume(volume core.Volume, sizeMB int) error {
	if err := s.wake(wakeOptions()); err != nil {
		return err
	}
	ctx, unbind := s.vm.bind(s.ctx)
	defer unbind()
	ctx, cancel := context.WithTimeout(ctx, launch.Timeout)
	defer cancel()
	drive := slices.Index(volumes.IDs(s.record), volume.ID)
	err := s.vm.Machine.GrowVolume(ctx, drive, int64(sizeMB)<<20)
	if errors.Is(err, errors.ErrUnsupported) {
		return s.restart("its volume " + volume.Name + " could not grow while it ran")
	}
	if err != nil {
		return s.attributeError(ctx, err)
	}
	mounts, err := s.Volumes.Mounts(s.record)
	if err != nil {
		return err
	}
	_, err = s.vm.Agent.Refresh(ctx, agentclient.Renewal{Token: s.vm.Agent.Token(), Volumes: mounts})
	return err
}

// restart gives a running sandbox a new machine, with all its state.
func (s *supervisor) restart(reason string) error {
	// A sandbox that began before its profile became exclusive has no lock. It keeps running while it waits for one.
	if err := s.requireProfileLock(); err != nil {
		return err
	}
	if err := s.hibernate(reason, func(record *core.Sandbox) { record.RecoverTo = core.Running }); err != nil {
		return err
	}
	return s.wake(wakeOptions())
}
