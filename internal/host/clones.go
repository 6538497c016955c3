package host

import (
	"context"
	"fmt"
	"slices"

	"cubby/internal/core"
	"cubby/internal/host/snapshots"
	"cubby/internal/host/supervisor"
	"cubby/internal/host/volumes"
	"cubby/internal/storage/volume"
)

// planVolumes gives a blueprint a volume for each drive that its snapshot's memory has mounted, and then the spec's
// other volumes. A drive gets the spec's volume for that path, or else a clone, or else the same read-only volume.
func (h *Host) planVolumes(ctx context.Context, spec Spec, b *blueprint) error {
	given, err := h.Volumes.Resolve(ctx, spec.Tenant, spec.Volumes)
	if err != nil {
		return err
	}
	for drive, saved := range b.From.Volumes {
		attachment := saved.Attachment
		at := slices.IndexFunc(given, func(a core.Attachment) bool { return a.MountPath == saved.MountPath })
		switch {
		case at >= 0:
			attachment = given[at]
			given = slices.Delete(given, at, at+1)
		case saved.Included:
			clone := h.cloneFromSnapshot(b.From, drive, b.Record.ID)
			b.Clones = append(b.Clones, clone)
			attachment.VolumeID, attachment.Name = clone.ID, clone.Name
		case !h.canShare(ctx, spec.Tenant, saved):
			return core.Errorf(core.CodeConflict, "snapshot %s does not hold volume %s, which its memory has mounted; "+
				"create the sandbox with that volume, or another, at %s", b.From.ID, saved.Name, saved.MountPath)
		}
		b.Record.Volumes = append(b.Record.Volumes, attachment)
	}
	b.Record.Volumes = append(b.Record.Volumes, given...)
	return nil
}

// canShare reports whether a snapshot's volume was read-only, and still exists under its name.
func (h *Host) canShare(ctx context.Context, tenant string, saved core.SavedVolume) bool {
	current, err := h.config.Store.Volumes.Get(ctx, tenant, saved.Name)
	return saved.ReadOnly && err == nil && current.ID == saved.VolumeID
}

// newClone plans a volume for a sandbox's drive. Its name starts as the original's does, and is unique.
func newClone(original string, sizeMB int, sandboxID string, drive int) supervisor.Clone {
	name := fmt.Sprintf("%.40s-%s%d", original, sandboxID[len(sandboxID)-12:], drive)
	return supervisor.Clone{Volume: core.Volume{ID: core.NewID("vol"), Name: name, SizeMB: sizeMB}}
}

func (h *Host) cloneFromSnapshot(from core.Snapshot, drive int, sandboxID string) supervisor.Clone {
	saved := from.Volumes[drive]
	clone := newClone(saved.Name, saved.SizeMB, sandboxID, drive)
	clone.Fill = func(ctx context.Context, into volume.Volume) error {
		opened, err := h.Snapshots.Open(ctx, from)
		if err != nil {
			return snapshots.ExplainDamage(from.ID, err)
		}
		defer opened.Close()
		err = volumes.Load(ctx, opened, drive, saved, into)
		return snapshots.ExplainDamage(from.ID, err)
	}
	return clone
}
