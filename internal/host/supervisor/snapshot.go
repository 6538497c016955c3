package supervisor

import (
	"cmp"
	"context"
	"errors"

	"cubby/internal/core"
	"cubby/internal/host/snapshots"
	"cubby/internal/host/volumes"
	"cubby/internal/storage/snapshot"
	"cubby/internal/storage/store"
)

// errNeedsMachine says that a hibernated sandbox has to be woken in order to be captured.
var errNeedsMachine = errors.New("only a machine can bring the save point and the volumes together")

// TakeSnapshot saves a sandbox as a manual snapshot. The sandbox stays as it is.
func (r *Registry) TakeSnapshot(
	ctx context.Context, tenant, id string, retention snapshots.Retention,
) (taken core.Snapshot, err error) {
	if err := r.config.Snapshots.Validate(retention.Name, retention.Reason); err != nil {
		return core.Snapshot{}, err
	}
	err = r.do(ctx, tenant, id, func(s *supervisor) (err error) {
		// The store would refuse the name too, but only after all the work.
		if _, err := s.Store.Snapshots.Get(s.ctx, tenant, retention.Name); err == nil {
			return store.NameTaken(retention.Name)
		}
		if err := s.Retention.CheckQuota(s.ctx, tenant, 0); err != nil {
			return err
		}
		options := captureAs(core.ManualSnapshot)
		options.snapshot.Name = retention.Name
		options.snapshot.Reason = retention.Reason
		options.snapshot.ExpiresAt = core.ExpiryAfter(retention.TTL)
		reason := "it was saved as snapshot " + cmp.Or(retention.Name, options.snapshot.ID)
		taken, err = s.captureInAnyPhase(options, core.EventSnapshotted, reason)
		return err
	})
	return taken, err
}

// SnapshotForFork saves a sandbox for its forks to start from. The snapshot is pinned until unpin.
// Check sees the sandbox's record as it is at the capture, and may refuse the fork.
func (r *Registry) SnapshotForFork(
	ctx context.Context, tenant, id string, check func(parent core.Sandbox) error,
) (taken core.Snapshot, unpin func(), err error) {
	options := captureAs(core.ForkSnapshot)
	unpin = r.config.Snapshots.Pin(options.snapshot.ID)
	err = r.do(ctx, tenant, id, func(s *supervisor) (err error) {
		if err := check(s.record); err != nil {
			return err
		}
		taken, err = s.captureInAnyPhase(options, core.EventForked, "it was forked from snapshot "+options.snapshot.ID)
		return err
	})
	if err != nil {
		unpin()
		return core.Snapshot{}, nil, err
	}
	return taken, unpin, nil
}

// SnapshotForProfile saves the session's machine as a profile's snapshot.
// The snapshot is collected after unpin, unless a generation of the profile refers to it by then.
func (s *Session) SnapshotForProfile() (taken core.Snapshot, unpin func(), err error) {
	owner := s.supervisor
	options := captureAs(core.ProfileSnapshot)
	unpin = owner.Snapshots.Pin(options.snapshot.ID)
	err = owner.do(s.Context, func() (err error) {
		if err := owner.Retention.CheckQuota(owner.ctx, owner.tenant, 0); err != nil {
			return err
		}
		if owner.vm != s.vm {
			return s.whyCut()
		}
		taken, err = owner.capture(owner.ctx, options)
		if err != nil {
			return err
		}
		return s.whyCut()
	})
	return taken, unpin, err
}

// captureInAnyPhase saves a running, paused or hibernated sandbox, with an event. It wakes the sandbox only if it must.
func (s *supervisor) captureInAnyPhase(
	options captureOptions, what core.EventType, reason string,
) (core.Snapshot, error) {
	options.amend = func(change *store.Change) {
		event := newEvent(what, reason)
		event.SnapshotID = change.Taken.ID
		change.Events = []core.Event{event}
	}
	if s.record.Status == core.Hibernated {
		taken, err := s.captureAsleep(options)
		if !errors.Is(err, errNeedsMachine) {
			return taken, err
		}
		if s.record.IsPaused() {
			return core.Snapshot{}, core.Errorf(core.CodeConflict, "sandbox %s is paused, has lost its machine, "+
				"and has no whole save point that matches its volumes; resume it first", s.id)
		}
		if err := s.wake(wakeOptions()); err != nil {
			return core.Snapshot{}, err
		}
	}
	defer s.touch()
	return s.capture(s.ctx, options)
}

// captureAsleep makes a snapshot of a hibernated sandbox from its save point and its volumes.
func (s *supervisor) captureAsleep(options captureOptions) (core.Snapshot, error) {
	point, err := s.currentSavePoint()
	if err != nil {
		return core.Snapshot{}, err
	}
	if len(point.Volumes) != len(s.record.Volumes) {
		return core.Snapshot{}, errNeedsMachine
	}
	unlock, err := s.lockVolumesHere()
	if err != nil {
		return core.Snapshot{}, err
	}
	defer unlock()
	mismatch, err := s.Volumes.Mismatch(s.record, point)
	if err != nil {
		return core.Snapshot{}, err
	}
	if mismatch != "" {
		return core.Snapshot{}, errNeedsMachine
	}

	unpin := s.Snapshots.Pin(options.snapshot.ID)
	defer unpin()
	taken, err := s.copySavePoint(point, options.snapshot)
	if snapshots.IsDamage(err) {
		return core.Snapshot{}, errNeedsMachine // a wake falls back to an older save point, and says so
	}
	if err != nil {
		return core.Snapshot{}, err
	}
	return taken, s.commitSnapshot(s.ctx, taken, options)
}

// currentSavePoint returns the snapshot that has the state of a sandbox with no machine, or errNeedsMachine.
func (s *supervisor) currentSavePoint() (core.Snapshot, error) {
	if !s.record.CleanSinceSnapshot {
		return core.Snapshot{}, errNeedsMachine // it has crashed, and a wake or a resume reports the time lost
	}
	if !s.record.IsPaused() {
		head, err := s.Store.Snapshots.GetIncludingDeleted(s.ctx, s.record.HeadID)
		if errors.Is(err, store.ErrNotFound) {
			return core.Snapshot{}, errNeedsMachine
		}
		return head, err
	}
	// A paused sandbox's head may be a snapshot that has since been deleted. A resume uses the newest save point.
	points, err := s.Store.Snapshots.SavePoints(s.ctx, s.id)
	if err != nil {
		return core.Snapshot{}, err
	}
	if len(points) == 0 {
		return core.Snapshot{}, errNeedsMachine
	}
	return points[len(points)-1], nil
}

// lockVolumesHere fetches a hibernated sandbox's volumes, and keeps them from moving to another host until unlock.
func (s *supervisor) lockVolumesHere() (unlock func(), err error) {
	if err := s.Launcher.FetchVolumes(s.ctx, s.record); err != nil {
		return nil, err
	}
	ids := volumes.IDs(s.record)
	unlock, err = s.Fetcher.LockVolumes(s.ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		// Another host may have taken the volume before the lock was held.
		if s.Volumes.Cached && !s.Volumes.Has(id) {
			unlock()
			return nil, core.Errorf(core.CodeNotReady, "a volume of sandbox %s is moving between hosts; try again", s.id)
		}
	}
	return unlock, nil
}

// copySavePoint writes a snapshot that has all of a save point, and the sandbox's volumes as they are.
func (s *supervisor) copySavePoint(point, record core.Snapshot) (core.Snapshot, error) {
	parent, err := s.Snapshots.Open(s.ctx, point)
	if err != nil {
		return core.Snapshot{}, err
	}
	defer parent.Close()
	files := snapshot.Options{Parent: parent, Inherit: true}
	return s.Snapshots.Write(s.ctx, s.record, record, files, func(w *snapshot.Writer, taken *core.Snapshot) error {
		taken.CreatedAt = core.Now()
		taken.ParentID = point.ID
		taken.Hosts, taken.Platform, taken.AgentToken = point.Hosts, point.Platform, point.AgentToken
		return s.Volumes.Save(s.ctx, s.record, w, taken)
	})
}
