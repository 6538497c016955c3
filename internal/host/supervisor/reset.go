package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/launch"
	"cubby/internal/storage/store"
)

// Reset drops a sandbox's memory and disk, and starts it again. It keeps its id, its settings and its volumes.
// The caller has pinned the target. A zero target is the sandbox's origin. With newOrigin, the target becomes that.
func (r *Registry) Reset(ctx context.Context, tenant, id string, target core.Origin, newOrigin bool) error {
	return r.do(ctx, tenant, id, func(s *supervisor) error {
		return s.reset(cmp.Or(target, s.record.Origin), newOrigin)
	})
}

func (s *supervisor) reset(target core.Origin, newOrigin bool) error {
	options := startOptions{reason: launch.Reset, askedAt: time.Now(), hadPlace: s.vm != nil}
	if err := s.requireProfileLock(); err != nil {
		return err
	}
	// Every refusal comes before the old state is dropped.
	generation, err := s.checkResetTemplate(target.GenerationID)
	if err != nil {
		return err
	}
	if target.SnapshotID != "" {
		if err := s.prepareResetToSnapshot(target.SnapshotID); err != nil {
			return err
		}
	}
	change, err := s.planReset(target, generation)
	if err != nil {
		return err
	}
	if newOrigin {
		change.Sandbox.Origin = target
	}

	before := s.record
	defer s.Collector.Collect()
	unpin := s.Snapshots.Pin(before.HeadID) // a clean stop may need the save point that the sandbox is asleep in
	defer unpin()
	// Once this is stored, a crash cannot bring the old state back. If it cannot be stored, nothing has changed.
	if err := s.commit(change); err != nil {
		return err
	}
	s.enter(closed)
	s.writeLoginBack(before)
	s.stopCleanly(before)
	if err := s.dropMachine(core.Errorf(core.CodeConflict, "sandbox %s was reset during this call", s.id)); err != nil {
		return err
	}
	return s.start(options)
}

// checkResetTemplate refuses a generation that would weaken the sandbox's isolation, or that this host cannot start.
func (s *supervisor) checkResetTemplate(generationID string) (core.Generation, error) {
	lease, err := s.Templates.OpenGeneration(s.ctx, generationID)
	if err != nil {
		return core.Generation{}, fmt.Errorf("open the template: %w", err)
	}
	if err := s.Launcher.RequireIsolation(s.ctx, lease.Generation.Isolation, s.record.Isolation); err != nil {
		return core.Generation{}, err
	}
	return lease.Generation, s.Launcher.CheckHost(s.ctx, lease)
}

// prepareResetToSnapshot refuses a snapshot that is damaged or holds another profile's login.
// It then gives the sandbox the snapshot's write rules, and its allow list if the sandbox has none.
func (s *supervisor) prepareResetToSnapshot(snapshotID string) error {
	target, err := s.Store.Snapshots.GetIncludingDeleted(s.ctx, snapshotID)
	if err != nil {
		return fmt.Errorf("read snapshot %s: %w", snapshotID, err)
	}
	if target.ProfileID != "" && target.ProfileID != s.record.ProfileID {
		return core.Errorf(core.CodeConflict, "snapshot %s holds the login of profile %s, and sandbox %s is not that "+
			"profile's; create a sandbox from the snapshot instead", target.ID, target.Profile, s.id)
	}
	if err := s.Snapshots.VerifyRecord(s.ctx, target); err != nil {
		return err
	}
	if err := s.Network.InheritWrites(s.ctx, s.record, target); err != nil {
		return err
	}
	return s.Network.InheritAllowList(s.ctx, s.record, target)
}

// planReset returns the change that leaves the sandbox asleep at its target.
func (s *supervisor) planReset(target core.Origin, generation core.Generation) (store.Change, error) {
	record := s.record.AwaitingRecovery(core.Now())
	record.RecoverTo = core.Running
	if s.record.IsPaused() {
		record.ExpiresAt = time.Time{} // a reset ends the pause
	}
	launch.Rebase(&record, target, generation)

	// A recovery must not return to what the owner has left behind. Save points up to the target are the target's past.
	points, err := s.Store.Snapshots.SavePoints(s.ctx, s.id)
	if err != nil {
		return store.Change{}, fmt.Errorf("list the sandbox's save points: %w", err)
	}
	lastKept := slices.IndexFunc(points, func(point core.Snapshot) bool { return point.ID == target.SnapshotID })
	record.SavedAt = time.Time{}
	if lastKept >= 0 {
		record.SavedAt = points[lastKept].CreatedAt
	}
	change := store.Change{Sandbox: record}
	for _, point := range points[lastKept+1:] {
		change.Superseded = append(change.Superseded, point.ID)
	}
	return change, nil
}
