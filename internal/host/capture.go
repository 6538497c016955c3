package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/storage/snapshot"
	"cubby/internal/storage/store"
	"cubby/internal/sys/fault"
)

// capture says how a sandbox is saved.
type capture struct {
	// taken has the new snapshot's id, kind, name, reason and expiry.
	taken core.Snapshot
	// last leaves the guest halted: this may be all that remains of it.
	last bool
	// sleeps is set if its machine ends afterwards, and it is expected to stay away for long.
	sleeps bool
}

func newCapture(kind core.SnapshotKind) capture {
	return capture{taken: core.Snapshot{ID: core.NewID(core.SnapshotPrefix), Kind: kind}}
}

func lastCapture() capture {
	c := newCapture(core.SavePoint)
	c.last = true
	return c
}

// A save point leaves out the volumes, which are never rewound. Other snapshots are for forks, which clone them.
func (c capture) includes(attachment core.Attachment) bool {
	return c.taken.Kind != core.SavePoint && !attachment.ReadOnly
}

func volumePart(drive int) string { return fmt.Sprint("volume-", drive) }

// capture saves a sandbox that has a machine, and stores the change that amend makes of
// that. If it fails, the sandbox is as it was, and nothing new is left.
func (h *Host) capture(ctx context.Context, l *live, c capture, amend func(*store.Change)) (taken core.Snapshot, err error) {
	defer h.pins.add(c.taken.ID)()
	ctx, stop := l.working(ctx)
	defer stop()
	defer func() {
		if err == nil {
			return
		}
		// Not every VMM says that it ran out of room.
		if l.loseIfBroken(l.run, err); core.CodeOf(err) == core.CodeInternal {
			err = cmp.Or(h.Ledger.RoomOnDisk(1), err)
		}
		if l.run.halted && l.record.Status == core.Running && l.run.ctx.Err() == nil {
			h.carryOn(l)
		}
		err = cmp.Or(context.Cause(l.run.ctx), context.Cause(ctx), err)
	}()
	options := snapshot.Options{
		Parent: h.openParent(ctx, l.record), Distrust: c.last || c.taken.Kind == core.ManualSnapshot,
		Hurried: !c.last && l.record.Status == core.Running,
	}
	if options.Parent != nil {
		defer options.Parent.Close()
	}
	taken, err = h.writeSnapshot(ctx, l.record, c, options, func(w *snapshot.Writer, taken *core.Snapshot) error {
		return h.copyMachine(ctx, l, c, w, taken)
	})
	if err != nil {
		return taken, err
	}
	if c.last {
		l.run.volumesAtRest, err = true, h.endWriting(l.record)
	}
	return taken, h.keepSnapshot(ctx, l, taken, err, amend)
}

// openParent returns the snapshot that is likeliest to have the machine's pages. Any will do, or none.
func (h *Host) openParent(ctx context.Context, record core.Sandbox) *snapshot.Snapshot {
	parent, err := h.Store.HeldSnapshot(ctx, record.HeadID)
	if err != nil && record.HeadID != "" {
		if points, _ := h.Store.SavePoints(ctx, record.ID); len(points) > 0 { // a failure costs only space
			parent, err = points[len(points)-1], nil
		} else {
			parent, err = h.Store.HeldSnapshot(ctx, record.BaselineID)
		}
	}
	if err != nil {
		return nil
	}
	opened, err := h.snapshots.Open(parent.ID, parent.Checksum)
	if err != nil {
		h.Logger.Warn("a capture cannot build on the last one, and starts afresh", "sandbox", record.ID, "snapshot", parent.ID, "error", err)
	}
	return opened
}

// writeSnapshot makes a snapshot's folder of what fill saves, and returns its record.
func (h *Host) writeSnapshot(ctx context.Context, of core.Sandbox, c capture, options snapshot.Options,
	fill func(*snapshot.Writer, *core.Snapshot) error,
) (taken core.Snapshot, err error) {
	taken = c.taken
	taken.Tenant, taken.SandboxID, taken.ParentID = of.Tenant, of.ID, of.HeadID
	taken.Template, taken.GenerationID, taken.Secrets, taken.SealedEnv = of.Template, of.GenerationID, of.Secrets, of.SealedEnv
	taken.Platform, taken.AgentToken, taken.Browser, taken.Binding = of.Platform, of.AgentToken, of.Browser, of.Binding
	if err := h.Ledger.RoomOnDisk(1); err != nil {
		return taken, err
	}
	options.Guard, options.Room = h.Ledger.GuardWriter, h.Ledger.RoomOnDisk
	w, err := h.snapshots.Begin(ctx, taken.ID, options)
	if err != nil {
		return taken, err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	if err := fill(w, &taken); err != nil {
		return taken, err
	}
	// As late as can be, since these change without the keeper.
	current, err := h.Store.Sandbox(ctx, of.Tenant, of.ID)
	if err != nil {
		return taken, err
	}
	taken.Network, taken.Proxy = current.Network, current.Proxy
	summary, err := w.Commit(ctx)
	taken.Checksum, taken.LastUsedAt = summary.Checksum, taken.CreatedAt
	for part, bytes := range summary.Held {
		if part == machine.MemoryPart {
			taken.MemoryBytes = bytes
		} else {
			taken.DiskBytes += bytes
		}
	}
	for _, layer := range summary.Layers {
		taken.Layers = append(taken.Layers, core.Layer(layer))
	}
	return taken, err
}

// copyMachine is the part of a capture for which the guest stands still.
func (h *Host) copyMachine(ctx context.Context, l *live, c capture, w *snapshot.Writer, taken *core.Snapshot) error {
	wasRunning := l.record.Status == core.Running
	if wasRunning {
		// A fork is in a hurry, and has its parent's memory.
		freeze := wire.Freeze{
			Checkpoint: c.taken.Kind != core.ForkSnapshot, Volumes: c.last, Capture: true,
			HoldPages: hasLogin(l.record), StopRequests: c.sleeps,
		}
		if err := l.halt(ctx, freeze); err != nil {
			return err
		}
	}
	halted := time.Now()
	taken.CreatedAt, taken.Hosts = now(), l.run.Gateway.Contacts()
	if err := l.run.Capture(ctx, w); err != nil {
		// Asked first, since room may come free while blame waits.
		full := h.Ledger.RoomOnDisk(1)
		if err = l.blame(ctx, err); core.CodeOf(err) == core.CodeInternal {
			return cmp.Or(full, err)
		}
		return err
	}
	if err := h.copyVolumes(ctx, l.record, c, w, taken); err != nil {
		return err
	}
	fault.At(fault.Copied)
	if wasRunning && !c.last {
		if err := h.proceed(l); err != nil {
			return err
		}
		fault.At(fault.Resumed)
	}
	taken.Pause = time.Since(halted)
	return nil
}

func (l *live) halt(ctx context.Context, freeze wire.Freeze) error {
	l.run.halted = true
	err := l.run.Halt(ctx, freeze)
	l.run.still.Store(err == nil)
	return l.blame(ctx, err)
}

func (h *Host) copyVolumes(ctx context.Context, record core.Sandbox, c capture, w *snapshot.Writer, taken *core.Snapshot) error {
	volumes, err := h.guestVolumes(record)
	if err != nil {
		return err
	}
	for drive, attachment := range record.Volumes {
		saved, folder := core.SavedVolume{Attachment: attachment, Included: c.includes(attachment)}, h.volumeFolder(attachment.VolumeID)
		saved.SizeMB, saved.Trusted = int(volumes[drive].Size>>20), folder.Trusted()
		if attachment.ReadOnly {
			saved.Stamp, err = folder.Stamp()
		} else {
			saved.Stamp, err = folder.Mark()
		}
		if err == nil && saved.Included {
			err = w.SaveFile(ctx, volumePart(drive), folder.Path())
		}
		if err != nil {
			return err
		}
		taken.Volumes = append(taken.Volumes, saved)
	}
	return nil
}

// keepSnapshot records a snapshot that has been written. After an error, its own or an earlier one, it removes it.
func (h *Host) keepSnapshot(ctx context.Context, l *live, taken core.Snapshot, err error, amend func(*store.Change)) error {
	change := store.Change{Sandbox: l.record, Taken: &taken}
	if l.run != nil {
		change.Sandbox.HeadID = taken.ID
	}
	if taken.Kind == core.SavePoint && err == nil {
		var points []core.Snapshot
		points, err = h.Store.SavePoints(ctx, l.id)
		change.Sandbox.SavedAt, change.Superseded = taken.CreatedAt, core.SupersededSavePoints(append(slices.Clip(points), taken))
	}
	if amend(&change); err == nil {
		err = h.commit(l, change)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(h.snapshots.Folder(taken.ID)))
	}
	fault.At(fault.Recorded)
	h.Observer.Captured(taken.Kind, taken.Pause, taken.Layers[len(taken.Layers)-1].Bytes)
	if len(change.Superseded) > 0 {
		h.collectSoon()
	}
	return nil
}

// captureAsleep makes a snapshot of a hibernated sandbox from its save point and
// its volumes. It reports false if only a machine could bring those together.
func (h *Host) captureAsleep(l *live, c capture, amend func(*store.Change)) (taken core.Snapshot, done bool, err error) {
	point, err := h.sleepingPoint(l)
	if errors.Is(err, store.ErrNotFound) || (err == nil && len(point.Volumes) != len(l.record.Volumes)) {
		return taken, false, nil
	}
	if err != nil {
		return taken, false, err
	}
	release, err := h.holdVolumes(l.ctx, l.record)
	if err != nil {
		return taken, false, err
	}
	defer release()
	defer h.pins.add(c.taken.ID)()
	if moved, err := h.whichVolumeMoved(l.record, point); moved != "" || err != nil {
		return taken, false, err
	}
	parent, err := h.openSnapshot(l.ctx, point)
	if err == nil {
		defer parent.Close()
		taken, err = h.writeSnapshot(l.ctx, l.record, c, snapshot.Options{Parent: parent, Inherit: true}, func(w *snapshot.Writer, taken *core.Snapshot) error {
			taken.CreatedAt, taken.Hosts, taken.Platform, taken.AgentToken = now(), point.Hosts, point.Platform, point.AgentToken
			taken.ParentID = point.ID
			return h.copyVolumes(l.ctx, l.record, c, w, taken)
		})
	}
	if _, damaged := errors.AsType[*snapshot.DamageError](err); damaged {
		return taken, false, nil // a wake falls back, and says so
	}
	if err != nil {
		return taken, false, err
	}
	return taken, true, h.keepSnapshot(l.ctx, l, taken, nil, amend)
}

// sleepingPoint returns the snapshot that has the state of a sandbox with no machine, or store.ErrNotFound.
func (h *Host) sleepingPoint(l *live) (core.Snapshot, error) {
	if !l.record.Saved {
		return core.Snapshot{}, store.ErrNotFound // it has crashed, and a wake or a resume reports the time that was lost
	}
	if !l.record.IsPaused() {
		return h.Store.HeldSnapshot(l.ctx, l.record.HeadID)
	}
	// A paused sandbox's head may be a snapshot that has since been deleted. A resume starts from its newest save point.
	points, err := h.Store.SavePoints(l.ctx, l.id)
	if err != nil {
		return core.Snapshot{}, err
	}
	if len(points) == 0 {
		return core.Snapshot{}, store.ErrNotFound
	}
	return points[len(points)-1], nil
}

// captureAnyway saves a sandbox in any status, and wakes it only if it must.
func (h *Host) captureAnyway(l *live, c capture, event core.Event) (core.Snapshot, error) {
	event.SnapshotID = c.taken.ID
	amend := func(change *store.Change) {
		event.Time = now()
		change.Events = []core.Event{event}
	}
	if l.record.Status == core.Hibernated {
		if taken, done, err := h.captureAsleep(l, c, amend); done || err != nil {
			return taken, err
		}
		if l.record.IsPaused() {
			return core.Snapshot{}, core.Errorf(core.CodeConflict,
				"sandbox %s is paused, has lost its machine, and has no whole save point that matches its volumes; resume it first", l.id)
		}
		if err := h.wake(l, time.Now()); err != nil {
			return core.Snapshot{}, err
		}
	}
	defer l.touch()
	return h.capture(l.ctx, l, c, amend)
}
