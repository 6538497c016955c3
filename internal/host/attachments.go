package host

import (
	"errors"
	"os"
	"path/filepath"

	"cubby/internal/guest/wire"
	"cubby/internal/sandbox"
	"cubby/internal/volume"
)

func (h *Host) volumeFolder(id string) volume.Volume {
	return volume.Volume{Dir: filepath.Join(h.DataDir, "volumes", id)}
}

func (h *Host) eachWritable(record sandbox.Sandbox, do func(volume.Volume) error) (err error) {
	for _, attachment := range record.Volumes {
		if !attachment.ReadOnly {
			err = errors.Join(err, do(h.volumeFolder(attachment.VolumeID)))
		}
	}
	return err
}

func (h *Host) beginWriting(record sandbox.Sandbox) error {
	return h.eachWritable(record, volume.Volume.BeginWriting)
}

func (h *Host) endWriting(record sandbox.Sandbox) error {
	return h.eachWritable(record, volume.Volume.EndWriting)
}

// guestVolumes tells the agent what to mount. The sizes are the files' own, which a record may lag.
func (h *Host) guestVolumes(record sandbox.Sandbox) ([]wire.Volume, error) {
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
