package store

// This file tracks which snapshots, volumes and templates the bucket still lacks.

import (
	"context"

	"cubby/internal/core"
)

// needsUpload holds of a snapshot of host $1 that the bucket lacks. That includes a fork snapshot with no fork yet,
// since another host may be waiting to start one.
const needsUpload = "host = $1 AND NOT durable AND NOT (released AND " + isUnusedSnapshot + ")"

// UploadStore tracks what the bucket still lacks.
type UploadStore struct{ *database }

// PendingSnapshots returns the oldest of this host's snapshots that the bucket lacks.
func (s UploadStore) PendingSnapshots(ctx context.Context) ([]core.Snapshot, error) {
	return snapshotTable.list(ctx, s.reader(), "WHERE "+needsUpload+" ORDER BY number LIMIT 1000", s.host)
}

// MarkDurable records that the bucket has all that a snapshot needs.
func (s UploadStore) MarkDurable(ctx context.Context, id string) error {
	return s.execOne(ctx, "UPDATE snapshots SET durable = TRUE WHERE id = $1", id)
}

// PendingVolumes returns this host's volumes that may have changed since they were last uploaded.
func (s UploadStore) PendingVolumes(ctx context.Context) ([]core.Volume, error) {
	return volumeTable.list(ctx, s.reader(), "WHERE host = $1 AND uploaded < changes", s.host)
}

// SetVolumeArchive records the archive that was made of one of this host's volumes, as of record's count of changes.
// If the volume has been deleted, has moved or has a newer archive, the error is ErrConflict.
func (s UploadStore) SetVolumeArchive(ctx context.Context, record core.Volume, archiveID string, stamp int64) error {
	return s.execIf(ctx, `UPDATE volumes SET uploaded = $1, parcel_id = $2, stamp = $3
		WHERE id = $4 AND host = $5 AND uploaded < $1`, record.Changes, archiveID, stamp, record.ID, s.host)
}

// TouchVolume records that one of this host's volumes may have changed. An empty id means all of them.
func (s UploadStore) TouchVolume(ctx context.Context, id string) error {
	return s.exec(ctx, "UPDATE volumes SET changes = changes + 1 WHERE host = $1 AND $2 IN ('', id)", s.host, id)
}

// PendingFolders returns the ids of the images and generations that the bucket lacks.
func (s UploadStore) PendingFolders(ctx context.Context) ([]string, error) {
	return list[string](ctx, s.reader(), `SELECT id
		FROM (SELECT id FROM generations UNION SELECT image_id FROM generations) AS folders
		WHERE NOT EXISTS (SELECT 1 FROM parcels WHERE id = folders.id AND sealed_manifest IS NOT NULL)`)
}
