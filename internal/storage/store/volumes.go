package store

import (
	"context"
	"database/sql"
	"errors"

	"cubby/internal/core"
)

const (
	volumeColumns = "id, tenant, name, size_mb, reason, owner_id, created_at, last_used_at, host, changes, uploaded, parcel_id, stamp"
	selectVolumes = "SELECT " + volumeColumns + " FROM volumes "
)

func volumeFields(v *core.Volume) []any {
	return []any{&v.ID, &v.Tenant, &v.Name, &v.SizeMB, &v.Reason, &v.OwnerID, asTime{&v.CreatedAt}, asTime{&v.LastUsedAt}, &v.Host, &v.Changes, &v.Uploaded, &v.ParcelID, &v.Stamp}
}

// VolumeExists is the error for a second volume of one name.
func VolumeExists(name string) error {
	return core.Errorf(core.CodeConflict, "there is a volume named %q already", name)
}

func (s *Store) addVolume(ctx context.Context, tx *sql.Tx, volume core.Volume) error {
	volume.Host, volume.Changes = s.host, 1
	_, err := tx.ExecContext(ctx, insert("volumes", volumeColumns), volumeFields(&volume)...)
	return ifDuplicate(err, VolumeExists(volume.Name))
}

// AddVolume records a new volume.
func (s *Store) AddVolume(ctx context.Context, volume core.Volume) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error { return s.addVolume(ctx, tx, volume) })
}

// Volume returns one of a tenant's volumes.
func (s *Store) Volume(ctx context.Context, tenant, name string) (core.Volume, error) {
	return one(ctx, s.db, volumeFields, selectVolumes+"WHERE tenant = $1 AND name = $2", tenant, name)
}

// VolumeByID returns the volume that a record names.
func (s *Store) VolumeByID(ctx context.Context, id string) (core.Volume, error) {
	return one(ctx, s.db, volumeFields, selectVolumes+"WHERE id = $1", id)
}

// Volumes returns a tenant's volumes by name.
func (s *Store) Volumes(ctx context.Context, tenant string) ([]core.Volume, error) {
	return all(ctx, s.db, volumeFields, selectVolumes+"WHERE tenant = $1 ORDER BY name", tenant)
}

// UpdateVolume saves a volume's size, reason and owner.
func (s *Store) UpdateVolume(ctx context.Context, volume core.Volume) error {
	return s.exec(ctx, update("volumes", "size_mb, reason, owner_id", "id"), volume.SizeMB, volume.Reason, volume.OwnerID, volume.ID)
}

// DeleteVolume removes the record of a volume that no sandbox holds.
func (s *Store) DeleteVolume(ctx context.Context, id string) error {
	return s.exec(ctx, "DELETE FROM volumes WHERE id = $1", id)
}

// Holder is a sandbox that has a volume attached.
type Holder struct {
	SandboxID string
	ReadOnly  bool
}

// Holders returns a volume's one writer, or its readers.
func (s *Store) Holders(ctx context.Context, volumeID string) ([]Holder, error) {
	return holders(ctx, s.db, volumeID)
}

func holders(ctx context.Context, from querier, volumeID string) ([]Holder, error) {
	return all(ctx, from, func(h *Holder) []any { return []any{&h.SandboxID, &h.ReadOnly} },
		"SELECT sandbox_id, read_only FROM attachments WHERE volume_id = $1 ORDER BY sandbox_id", volumeID)
}

func attach(ctx context.Context, tx *sql.Tx, sandboxID string, a core.Attachment) error {
	others, err := holders(ctx, tx, a.VolumeID)
	if err != nil {
		return err
	}
	if len(others) > 0 && (!a.ReadOnly || !others[0].ReadOnly) {
		return core.Errorf(core.CodeConflict, "volume %q is attached to sandbox %s, and has one writer or else only readers; delete that sandbox, or clone the volume",
			a.Name, others[0].SandboxID)
	}
	err = requireRow(tx.ExecContext(ctx, "INSERT INTO attachments (volume_id, sandbox_id, read_only) SELECT id, $2, $3 FROM volumes WHERE id = $1", a.VolumeID, sandboxID, a.ReadOnly))
	if errors.Is(err, ErrNotFound) {
		return core.Errorf(core.CodeVolumeNotFound, "volume %q has been deleted", a.Name)
	}
	return err
}

// DeleteOrphanedVolumes removes the records of clones whose fork is gone, and returns their ids.
func (s *Store) DeleteOrphanedVolumes(ctx context.Context) (ids []string, err error) {
	const orphaned = ` FROM volumes WHERE owner_id <> ''
		AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE id = volumes.owner_id AND status <> 'deleted')
		AND NOT EXISTS (SELECT 1 FROM attachments WHERE volume_id = volumes.id)`
	// Most often there are none, and a read takes no lock on the file.
	if ids, err = all(ctx, s.db, asID, "SELECT id"+orphaned); len(ids) == 0 {
		return nil, err
	}
	err = s.write(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		ids, err = all(ctx, tx, asID, "DELETE"+orphaned+" RETURNING id")
		return err
	})
	if err != nil {
		return nil, err
	}
	return ids, nil
}

// VolumeIDs returns those of this host's.
func (s *Store) VolumeIDs(ctx context.Context) ([]string, error) {
	return all(ctx, s.db, asID, "SELECT id FROM volumes WHERE host = $1", s.host)
}
