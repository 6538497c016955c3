package host

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"cubby/internal/core"
	"cubby/internal/guest/proto/wire"
	"cubby/internal/machine"
	"cubby/internal/storage/volume"
	"cubby/internal/sys/disk"
)

func (h *Host) volumeFolder(id string) volume.Volume {
	return volume.Volume{Dir: filepath.Join(h.DataDir, "volumes", id)}
}

func (h *Host) eachWritable(record core.Sandbox, do func(volume.Volume) error) (err error) {
	for _, attachment := range record.Volumes {
		// With a bucket, a sandbox that sleeps may not have its volumes here.
		if !attachment.ReadOnly && (h.Vault == nil || exists(h.volumeFolder(attachment.VolumeID).Dir)) {
			err = errors.Join(err, do(h.volumeFolder(attachment.VolumeID)))
		}
	}
	return err
}

func (h *Host) beginWriting(record core.Sandbox, raw bool) error {
	return h.eachWritable(record, func(v volume.Volume) error { return v.BeginWriting(raw) })
}

func (h *Host) endWriting(record core.Sandbox) error {
	return h.eachWritable(record, volume.Volume.EndWriting)
}

// guestVolumes tells the agent what to mount. The sizes are the files' own, which a record may lag.
func (h *Host) guestVolumes(record core.Sandbox) ([]wire.Volume, error) {
	var volumes []wire.Volume
	for _, attachment := range record.Volumes {
		info, err := os.Stat(h.volumeFolder(attachment.VolumeID).Path())
		if err != nil {
			return nil, err
		}
		volumes = append(volumes, wire.Volume{Path: attachment.MountPath, Size: info.Size(), ReadOnly: attachment.ReadOnly})
	}
	return volumes, nil
}

// meter measures a machine with what it has added to its volumes, so that the one that fills the host's disk is the one that is evicted.
func (h *Host) meter(record core.Sandbox, m machine.Machine) func() (machine.Usage, error) {
	inVolumes := func() (total int64) {
		// One that cannot be measured counts as empty.
		_ = h.eachWritable(record, func(v volume.Volume) error {
			used, err := disk.Used(v.Path())
			total += used
			return err
		})
		return total
	}
	atFirst := inVolumes()
	return func() (machine.Usage, error) {
		usage, err := m.Usage()
		usage.Disk += max(0, inVolumes()-atFirst)
		return usage, err
	}
}

// findAttachments resolves the volumes that a create names.
func (h *Host) findAttachments(ctx context.Context, spec Spec) ([]core.Attachment, error) {
	wanted := slices.Clone(spec.Volumes)
	for i := range wanted {
		found, err := h.findVolume(ctx, spec.Tenant, wanted[i].Name)
		if err != nil {
			return nil, err
		}
		wanted[i].VolumeID = found.ID
	}
	return wanted, core.CleanAttachments(wanted)
}
