package host

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/storage/store"
)

// The calls that other hosts make of this one.
const deleteCall, forkCall, releaseVolumeCall = "delete", "fork", "release volume"

type deletion struct{ Tenant, ID, Reason string }

type remoteFork struct {
	Spec               Spec
	SnapshotID, TreeID string
}

func (h *Host) answerPeers() {
	fleet.Handle(h.Fleet, deleteCall, func(ctx context.Context, d deletion) (struct{}, error) {
		return struct{}{}, h.deleteHere(ctx, d.Tenant, d.ID, d.Reason)
	})
	fleet.Handle(h.Fleet, forkCall, func(ctx context.Context, f remoteFork) (core.Sandbox, error) {
		return h.createFromHeld(ctx, f.Spec, f.SnapshotID, func(b *blueprint) { b.TreeID = f.TreeID })
	})
	fleet.Handle(h.Fleet, releaseVolumeCall, func(ctx context.Context, id string) (struct{}, error) { return struct{}{}, h.releaseVolume(ctx, id) })
}

func moved(id string) error {
	return core.Errorf(core.CodeNotReady, "sandbox %s is moving to another host; try again", id)
}

// has reports whether a stored record is this host's.
func (h *Host) has(record core.Sandbox) bool { return record.Host == h.Store.HostName() }

// homeOf returns the host on which all of a profile's sandboxes must run, if there is one.
func (h *Host) homeOf(ctx context.Context, binding core.Binding) string {
	if binding.ProfileID != "" {
		// If it cannot be read, the start says why.
		if p, err := h.Store.ProfileByID(ctx, binding.ProfileID); err == nil && p.Pinned() {
			return p.Host
		}
	}
	return ""
}

// NeedOf says what a hibernated sandbox asks of the host that is to wake it.
func (h *Host) NeedOf(ctx context.Context, record core.Sandbox) fleet.Need {
	only := h.homeOf(ctx, record.Binding)
	if only == "" && len(record.Volumes) > 0 {
		only, _ = h.Store.HostOfFellowReaders(ctx, record.ID) // if it cannot be read, the start says why
	}
	return fleet.Need{
		Host: only, Isolation: record.Isolation, Platform: core.Platform{Driver: record.Driver, CPU: record.Platform.CPU},
		Baked: h.Templates.HostsWith(ctx, record.Tenant, record.Template, record.GenerationID),
	}
}

// NeedOfFork is NeedOf for a new sandbox from a snapshot.
func (h *Host) NeedOfFork(ctx context.Context, from core.Snapshot) fleet.Need {
	return fleet.Need{
		Host: h.homeOf(ctx, from.Binding), Platform: from.Platform, Holder: cmp.Or(from.Host, h.Store.HostName()),
		Baked: h.Templates.HostsWith(ctx, from.Tenant, from.Template, from.GenerationID),
	}
}

// placeFork creates a sandbox from a snapshot that is pinned, here unless another host is asked for or has more room.
func (h *Host) placeFork(ctx context.Context, spec Spec, from core.Snapshot, treeID string) (core.Sandbox, error) {
	if h.Fleet != nil {
		need := h.NeedOfFork(ctx, from)
		// A volume that is shared is on one host, with all its readers.
		if at := slices.IndexFunc(from.Volumes, func(v core.SavedVolume) bool { return v.ReadOnly }); at >= 0 {
			if shared, err := h.Store.VolumeByID(ctx, from.Volumes[at].VolumeID); err == nil && !h.Fleet.Gone(ctx, shared.Host) {
				need.Host = cmp.Or(need.Host, shared.Host)
			}
		}
		to, err := h.Fleet.Place(ctx, need.On(spec.Host))
		if err != nil {
			return core.Sandbox{}, err
		}
		if h.Fleet.Elsewhere(to) {
			return fleet.Call[core.Sandbox](ctx, h.Fleet, to, forkCall, remoteFork{spec, from.ID, treeID})
		}
	}
	return h.createFrom(ctx, spec, from, func(b *blueprint) { b.TreeID = treeID })
}

// leave gives a hibernated sandbox up for another host to take, if the bucket has it.
func (h *Host) leave(l *live) error {
	if l.run != nil || l.storedAs != core.Hibernated || l.schedule.unstored {
		return store.ErrNotFound
	}
	err := h.Store.ReleaseSandbox(l.ctx, l.id)
	if err == nil {
		l.cancel(moved(l.id))
		h.followers.notify(l.id)
	}
	return err
}

// Release gives up a hibernated sandbox of this host's, once the bucket has it. It reports false if that has woken, or takes longer than patience.
func (h *Host) Release(ctx context.Context, tenant, id string, patience time.Duration) (released bool) {
	for began, asleep := time.Now(), true; ; time.Sleep(5 * uploadPoll) {
		err := h.do(ctx, tenant, id, func(l *live) error {
			released, asleep = h.leave(l) == nil, l.run == nil
			return nil
		})
		if released || err != nil || !asleep || time.Since(began) > patience {
			return released
		}
	}
}

// releaseVolume uploads a volume that no machine here has, and gives it up.
func (h *Host) releaseVolume(ctx context.Context, id string) error {
	record, err := h.Store.VolumeByID(ctx, id)
	if err != nil || record.Host != h.Store.HostName() {
		return err
	}
	// The uploader does the work, so that there is only ever one upload of a volume.
	for began := time.Now(); record.Uploaded < record.Changes && h.UploadTrouble() == nil && time.Since(began) < uploadPatience; time.Sleep(5 * uploadPoll) {
		h.uploads.ring()
		if record, err = h.Store.VolumeByID(ctx, id); err != nil {
			return err
		}
	}
	return h.withVolume(ctx, record.Tenant, record.Name, func(VolumeEntry) error {
		release, err := h.fetchLocks.take(ctx, id)
		if err != nil {
			return err
		}
		defer release()
		if err := h.Store.ReleaseVolume(ctx, id); errors.Is(err, store.ErrConflict) {
			return core.Errorf(core.CodeNotReady, "volume %s is on host %s, where it is in use or is not uploaded yet; try again, or use that host", record.Name, record.Host)
		} else if err != nil {
			return err
		}
		return os.RemoveAll(h.volumeFolder(id).Dir)
	})
}

// roam brings back the sandboxes that have no host, or while this one is being drained, moves its own off.
func (h *Host) roam() {
	for ticks := time.Tick(h.Fleet.Interval()); ; {
		select {
		case <-h.ctx.Done():
			return
		case <-ticks:
		}
		step := h.adoptOrphans
		if h.Fleet.Draining() {
			step = h.drain
		}
		if err := step(h.ctx); err != nil && h.ctx.Err() == nil && core.CodeOf(err) != core.CodeNotReady {
			h.Logger.Error("could not move sandboxes between hosts", "error", err)
		}
	}
}

// adoptOrphans gives each to the host that placement chooses. Every host does so, and takes only its own share.
func (h *Host) adoptOrphans(ctx context.Context) error {
	orphans, err := h.Store.Orphans(ctx)
	for _, record := range orphans {
		if to, err := h.Fleet.Place(ctx, h.NeedOf(ctx, record)); err != nil || h.Fleet.Elsewhere(to) {
			continue
		}
		l, err := h.hold(record.Tenant, record.ID, func(l *live) {
			h.load(l)
			h.revive(l)
		})
		if err != nil {
			return err
		}
		h.letGo(l)
	}
	return err
}

func (h *Host) drain(ctx context.Context) error {
	records, err := h.Store.Unsettled(ctx)
	if err != nil {
		return err
	}
	var moving sync.WaitGroup
	for _, record := range records {
		need := h.NeedOf(ctx, record)
		// One that could run nowhere else is left running, and so is all while the bucket takes nothing.
		if need.Host = ""; !h.Fleet.Fits(need) || h.UploadTrouble() != nil {
			continue
		}
		release, err := h.startSlots.take(ctx)
		if err != nil {
			break
		}
		moving.Go(func() {
			defer release()
			// One that is busy or cannot be saved is found again.
			brief, cancel := context.WithTimeout(ctx, h.Fleet.Lease)
			defer cancel()
			_ = h.do(brief, record.Tenant, record.ID, h.moveOff)
		})
	}
	moving.Wait()
	volumes, err := h.Store.VolumeIDs(ctx)
	for _, id := range volumes {
		if failure := h.releaseVolume(ctx, id); core.CodeOf(failure) != core.CodeNotReady && !errors.Is(failure, store.ErrNotFound) {
			err = errors.Join(err, failure)
		}
	}
	return errors.Join(err, h.Store.ReleaseSleepers(ctx))
}

func (h *Host) moveOff(l *live) error {
	if l.run == nil {
		return h.leave(l)
	}
	stranded := l.record.Stranded(now())
	err := h.hibernate(l, "its host is being drained", func(record *core.Sandbox) {
		record.ComeBackAs, record.ExpiresAt = stranded.ComeBackAs, stranded.ExpiresAt
	})
	h.reportSave(l, err)
	return err
}
