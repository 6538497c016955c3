package host

import (
	"context"
	"io"
	"time"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/host/template"
	"cubby/internal/machine/agentclient"
	"cubby/internal/storage/volume"
	"cubby/internal/sys/disk"
	"cubby/internal/sys/tail"
)

// CloneVolume copies a volume as it is at one instant.
func (h *Host) CloneVolume(ctx context.Context, tenant, name, newName, reason string) error {
	return h.withVolume(ctx, tenant, name, func(entry VolumeEntry) error {
		record := core.Volume{Tenant: tenant, Name: newName, SizeMB: entry.SizeMB, Reason: reason}
		return h.addVolume(ctx, record, func(into volume.Volume) error { return h.cloneVolume(ctx, entry, into) })
	})
}

func (h *Host) cloneVolume(ctx context.Context, entry VolumeEntry, into volume.Volume) error {
	err := h.fetchVolume(ctx, entry.ID)
	if err == nil {
		_, err = h.copyVolume(ctx, entry, into)
	}
	return err
}

// copyVolume has a writer that is running write out the volume, and stand still for the copy. It returns the stamp that the original had then.
func (h *Host) copyVolume(ctx context.Context, entry VolumeEntry, into volume.Volume) (stamp int64, err error) {
	if err := h.Ledger.RoomOnDisk(entry.SizeBytes); err != nil {
		return 0, err
	}
	original := h.volumeFolder(entry.ID)
	err = into.Fill(func(path string) (bool, error) {
		clone := func() (err error) {
			if stamp, err = original.Stamp(); err != nil {
				return err
			}
			return disk.Clone(original.Path(), path)
		}
		copied, err := h.withWriter(ctx, entry, func(l *live) error {
			if l.record.Status != core.Running {
				return clone()
			}
			ctx, stop := l.working(l.ctx)
			defer stop()
			err := l.halt(ctx, wire.Freeze{Checkpoint: true, Volumes: true})
			if err == nil {
				err = clone()
			}
			h.carryOn(l)
			return err
		})
		if !copied && err == nil {
			err = clone()
		}
		// Asked only now, since a VM may have begun to write while this waited.
		return original.Trusted(), err
	})
	return stamp, err
}

// ExportVolume writes a volume's files as a tar archive. A sandbox of its own
// makes that from a clone, because the host never reads a file system that a guest has written.
func (h *Host) ExportVolume(ctx context.Context, tenant, name string, sink io.Writer) (err error) {
	original, err := h.findVolume(ctx, tenant, name)
	if err != nil {
		return err
	}
	const mountPath = "/mnt/export"
	spec := Spec{
		Tenant: tenant, Template: core.BaseTemplate, Lifecycle: core.Lifecycle{TTL: time.Minute, MaxLifetime: 24 * time.Hour},
		Network: &core.Network{Allow: []string{}}, Metadata: map[string]string{"exporting_volume": name},
	}
	// Any will do that need not be built first, and the smaller is within more quotas.
	for _, name := range []string{core.BrowserTemplate, core.BaseTemplate} {
		if entry, err := h.Templates.Get(ctx, tenant, name); err == nil && entry.Status == template.Ready {
			spec.Template = name
		}
	}
	exporter, err := h.create(ctx, spec, func(b *blueprint) {
		copied := clone{Volume: core.Volume{ID: core.NewID("vol"), Name: cloneName(name, b.ID, 0), SizeMB: original.SizeMB}}
		copied.fill = func(ctx context.Context, into volume.Volume) error {
			return h.withVolume(ctx, tenant, name, func(entry VolumeEntry) error { return h.cloneVolume(ctx, entry, into) })
		}
		b.beyondQuota = true // an export is how a tenant that is out of room makes some
		b.clones, b.Volumes = []clone{copied}, []core.Attachment{{VolumeID: copied.ID, Name: copied.Name, MountPath: mountPath}}
	})
	if err != nil {
		return err
	}
	// If that fails, its TTL is left.
	defer func() { _ = h.delete(h.ctx, tenant, exporter.ID, "its export has ended") }()
	session, err := h.Use(ctx, tenant, exporter.ID)
	if err != nil {
		return err
	}
	defer session.Close()
	output, err := session.Agent.Stream(session.Context, agentclient.NewCommandID(), wire.Start{Cmd: "tar --create --numeric-owner --sparse --blocking-factor 128 .", Cwd: mountPath}, nil)
	if err != nil {
		return session.Explain(err)
	}
	defer output.Close()
	var complaints tail.Buffer
	exit, err := output.Wait(func(chunk agentclient.Chunk) error {
		to := sink
		if chunk.Stderr {
			to = &complaints
		}
		_, err := to.Write(chunk.Data)
		return err
	})
	if err == nil && (exit.Code != 0 || exit.Truncated) {
		err = core.Errorf(core.CodeGuestFailed, "volume %s could not be read: %s", name, complaints.Last(3))
	}
	return session.Explain(err)
}
