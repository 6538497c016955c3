package store

import (
	"context"
	"errors"

	"cubby/internal/core"
)

type volumeRow struct {
	ID         column `db:"id"`
	Tenant     column `db:"tenant"`
	Name       column `db:"name"`
	SizeMB     column `db:"size_mb"`
	Reason     column `db:"reason"`
	OwnerID    column `db:"owner_id"`
	CreatedAt  column `db:"created_at"`
	LastUsedAt column `db:"last_used_at"`
	Host       column `db:"host"`
	Changes    column `db:"changes"`
	Uploaded   column `db:"uploaded"`
	ArchiveID  column `db:"parcel_id"`
	Stamp      column `db:"stamp"`
}

func bindVolume(_ columnKey, v *core.Volume) volumeRow {
	return volumeRow{
		ID:         plain(&v.ID),
		Tenant:     plain(&v.Tenant),
		Name:       plain(&v.Name),
		SizeMB:     plain(&v.SizeMB),
		Reason:     plain(&v.Reason),
		OwnerID:    plain(&v.OwnerID),
		CreatedAt:  asTime(&v.CreatedAt),
		LastUsedAt: asTime(&v.LastUsedAt),
		Host:       plain(&v.Host),
		Changes:    plain(&v.Changes),
		Uploaded:   plain(&v.Uploaded),
		ArchiveID:  plain(&v.ParcelID),
		Stamp:      plain(&v.Stamp),
	}
}

var volumeTable = newTable("volumes", bindVolume)

// VolumeExists returns the error for a second volume with the same name.
func VolumeExists(name string) error {
	return core.Errorf(core.CodeConflict, "there is a volume named %q already", name)
}

func addVolume(ctx context.Context, tx querier, host string, volume core.Volume) error {
	volume.Host = host
	// Formatting is the first change, so a new volume is uploaded.
	volume.Changes = 1
	err := tx.insert(ctx, "volumes", bindVolume(tx.key, &volume))
	if isDuplicate(err) {
		return VolumeExists(volume.Name)
	}
	return err
}

// VolumeStore keeps the records of volumes.
type VolumeStore struct{ *database }

// Add records a new volume on this host.
func (s VolumeStore) Add(ctx context.Context, volume core.Volume) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error { return addVolume(ctx, tx, s.host, volume) })
}

// Get returns one of a tenant's volumes.
func (s VolumeStore) Get(ctx context.Context, tenant, name string) (core.Volume, error) {
	return volumeTable.get(ctx, s.reader(), "WHERE tenant = $1 AND name = $2", tenant, name)
}

// ByID returns a volume of any tenant.
func (s VolumeStore) ByID(ctx context.Context, id string) (core.Volume, error) {
	return volumeTable.get(ctx, s.reader(), "WHERE id = $1", id)
}

// List returns a tenant's volumes, by name.
func (s VolumeStore) List(ctx context.Context, tenant string) ([]core.Volume, error) {
	return volumeTable.list(ctx, s.reader(), "WHERE tenant = $1 ORDER BY name", tenant)
}

// IDs returns the ids of this host's volumes.
func (s VolumeStore) IDs(ctx context.Context) ([]string, error) {
	return list[string](ctx, s.reader(), "SELECT id FROM volumes WHERE host = $1", s.host)
}

// Update saves a volume's size, reason and owner.
func (s VolumeStore) Update(ctx context.Context, volume core.Volume) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		const statement = "UPDATE volumes SET size_mb = :size_mb, reason = :reason, owner_id = :owner_id WHERE id = :id"
		return tx.execNamed(ctx, statement, bindVolume(tx.key, &volume))
	})
}

// Delete removes a volume's record. The database refuses if the volume is attached to a sandbox.
func (s VolumeStore) Delete(ctx context.Context, id string) error {
	return s.execOne(ctx, "DELETE FROM volumes WHERE id = $1", id)
}

// Holder is a sandbox that has a volume attached.
type Holder struct {
	SandboxID string `db:"sandbox_id"`
	ReadOnly  bool   `db:"read_only"`
}

// Holders returns a volume's one writer, or its readers.
func (s VolumeStore) Holders(ctx context.Context, volumeID string) ([]Holder, error) {
	return holders(ctx, s.reader(), volumeID)
}

func holders(ctx context.Context, q querier, volumeID string) ([]Holder, error) {
	const query = "SELECT sandbox_id, read_only FROM attachments WHERE volume_id = $1 ORDER BY sandbox_id"
	return list[Holder](ctx, q, query, volumeID)
}

// attach adds a sandbox to a volume's holders, which are one writer or any number of readers.
func attach(ctx context.Context, tx querier, sandboxID string, attachment core.Attachment) error {
	others, err := holders(ctx, tx, attachment.VolumeID)
	if err != nil {
		return err
	}
	if len(others) > 0 && (!attachment.ReadOnly || !others[0].ReadOnly) {
		return core.Errorf(core.CodeConflict, "volume %q is attached to sandbox %s, and has one writer or else only "+
			"readers; delete that sandbox, or clone the volume", attachment.Name, others[0].SandboxID)
	}
	err = tx.execOne(ctx, `INSERT INTO attachments (volume_id, sandbox_id, read_only)
		SELECT id, $2, $3 FROM volumes WHERE id = $1`, attachment.VolumeID, sandboxID, attachment.ReadOnly)
	if errors.Is(err, ErrNotFound) {
		return core.Errorf(core.CodeVolumeNotFound, "volume %q has been deleted", attachment.Name)
	}
	return err
}

// DeleteOrphaned removes the records of cloned volumes whose fork is gone, and returns their ids.
func (s VolumeStore) DeleteOrphaned(ctx context.Context) (ids []string, err error) {
	const orphaned = ` FROM volumes WHERE owner_id <> ''
		AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE id = volumes.owner_id AND status <> 'deleted')
		AND NOT EXISTS (SELECT 1 FROM attachments WHERE volume_id = volumes.id)`
	// Usually there are none, and a read takes no lock on the file.
	found, err := s.reader().exists(ctx, "SELECT 1"+orphaned)
	if err != nil || !found {
		return nil, err
	}
	return writeReturning(ctx, s.database, func(ctx context.Context, tx querier) ([]string, error) {
		return list[string](ctx, tx, "DELETE"+orphaned+" RETURNING id")
	})
}
