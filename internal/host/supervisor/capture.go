package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/storage/snapshot"
	"cubby/internal/storage/store"
	"cubby/internal/sys/fault"
)

// captureOptions say how a sandbox is saved.
type captureOptions struct {
	// snapshot has the new snapshot's id, kind, name, reason and expiry.
	snapshot core.Snapshot
	// last leaves the guest halted, because the snapshot may be all that remains of it.
	last bool
	// hibernates is set if the machine ends afterwards, and the sandbox is expected to stay away for long.
	hibernates bool
	// amend, unless nil, adds to the change that stores the snapshot.
	amend func(*store.Change)
}

func captureAs(kind core.SnapshotKind) captureOptions {
	return captureOptions{snapshot: core.Snapshot{ID: core.NewID(core.SnapshotPrefix), Kind: kind}}
}

// capture saves a sandbox that has a machine. If it fails, the sandbox is as it was, and nothing new is left.
func (s *supervisor) capture(ctx context.Context, options captureOptions) (core.Snapshot, error) {
	unpin := s.Snapshots.Pin(options.snapshot.ID)
	defer unpin()
	ctx, unbind := s.vm.bind(ctx)
	defer unbind()
	taken, err := s.writeSnapshot(ctx, options)
	if err != nil {
		return core.Snapshot{}, s.undoCapture(ctx, err)
	}
	if err := s.commitSnapshot(ctx, taken, options); err != nil {
		return core.Snapshot{}, s.undoCapture(ctx, err)
	}
	return taken, nil
}

// undoCapture lets the guest run on after a failed capture, and returns the best explanation of the failure.
func (s *supervisor) undoCapture(ctx context.Context, err error) error {
	s.crashIfWriteLost(s.vm, err)
	// Not every VMM says that it ran out of room.
	if core.CodeOf(err) == core.CodeInternal {
		if diskFull := s.Ledger.RoomOnDisk(1); diskFull != nil {
			err = diskFull
		}
	}
	if s.leftHalted() && s.vm.ctx.Err() == nil {
		s.unhaltOrLog()
	}
	return cmp.Or(context.Cause(s.vm.ctx), context.Cause(ctx), err)
}

// writeSnapshot makes the snapshot's folder from the machine.
func (s *supervisor) writeSnapshot(ctx context.Context, options captureOptions) (core.Snapshot, error) {
	files := snapshot.Options{
		Parent:   s.Snapshots.OpenParent(ctx, s.record),
		Distrust: options.last || options.snapshot.Kind == core.ManualSnapshot,
		Hurried:  !options.last && s.record.Status == core.Running,
	}
	if files.Parent != nil {
		defer files.Parent.Close()
	}
	return s.Snapshots.Write(ctx, s.record, options.snapshot, files, func(w *snapshot.Writer, taken *core.Snapshot) error {
		return s.copyMachine(ctx, options, w, taken)
	})
}

// copyMachine is the part of a capture for which the guest is halted.
func (s *supervisor) copyMachine(
	ctx context.Context, options captureOptions, w *snapshot.Writer, taken *core.Snapshot,
) error {
	wasRunning := s.record.Status == core.Running
	if wasRunning {
		err := s.halt(ctx, wire.Freeze{
			// A fork is in a hurry, and has its parent's memory.
			Checkpoint:   taken.Kind != core.ForkSnapshot,
			Volumes:      options.last,
			Capture:      true,
			HoldPages:    hasLogin(s.record),
			StopRequests: options.hibernates,
		})
		if err != nil {
			return err
		}
	}
	haltedAt := time.Now()
	taken.CreatedAt = core.Now()
	taken.Hosts = s.vm.Gateway.Contacts()
	if err := s.vm.Capture(ctx, w); err != nil {
		// Asked first, since room may come free while attributeError waits.
		diskFull := s.Ledger.RoomOnDisk(1)
		err = s.attributeError(ctx, err)
		if diskFull != nil && core.CodeOf(err) == core.CodeInternal {
			return diskFull
		}
		return err
	}
	if err := s.Volumes.Save(ctx, s.record, w, taken); err != nil {
		return err
	}
	fault.At(fault.Copied)
	if wasRunning && !options.last {
		if err := s.unhalt(); err != nil {
			return err
		}
		fault.At(fault.Resumed)
	}
	taken.Pause = time.Since(haltedAt)
	return nil
}

// commitSnapshot stores the record of a snapshot that has been written. If it fails, it removes the snapshot's folder.
func (s *supervisor) commitSnapshot(ctx context.Context, taken core.Snapshot, options captureOptions) (err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Snapshots.Discard(taken.ID))
		}
	}()
	if options.last {
		s.vm.volumesFlushed = true
		if err := s.Volumes.EndWriting(s.record); err != nil {
			return fmt.Errorf("flush the volumes: %w", err)
		}
	}
	change := store.Change{Sandbox: s.record, Taken: &taken}
	if s.vm != nil {
		change.Sandbox.HeadID = taken.ID
	}
	if taken.Kind == core.SavePoint {
		points, err := s.Store.Snapshots.SavePoints(ctx, s.id)
		if err != nil {
			return fmt.Errorf("list the sandbox's save points: %w", err)
		}
		change.Sandbox.SavedAt = taken.CreatedAt
		change.Superseded = core.SupersededSavePoints(append(points, taken))
	}
	if options.amend != nil {
		options.amend(&change)
	}
	if err := s.commit(change); err != nil {
		return err
	}
	fault.At(fault.Recorded)
	ownLayer := taken.Layers[len(taken.Layers)-1]
	s.Observer.Captured(taken.Kind, taken.Pause, ownLayer.Bytes)
	if len(change.Superseded) > 0 {
		s.Collector.CollectSoon()
	}
	return nil
}
