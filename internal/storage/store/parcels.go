package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"cubby/internal/core"
)

// BeginParcel adds one with no manifest, unless it exists.
func (s *Store) BeginParcel(ctx context.Context, id string) error {
	return s.exec(ctx, insert("parcels", "id, created_at")+" ON CONFLICT (id) DO UPDATE SET created_at = $2", id, time.Now().UnixMilli())
}

// Chunk is a piece of content in the bucket.
type Chunk struct {
	Hash, Object string
	Stored       bool
}

// KeepChunks keeps chunks from collection for as long as a parcel lasts, and returns each as it is known.
// For one that is new, that is as it was given. If the parcel has been collected, the error is ErrNotFound.
func (s *Store) KeepChunks(ctx context.Context, parcelID string, chunks []Chunk) (known []Chunk, err error) {
	err = s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		known = make([]Chunk, len(chunks))
		_, err := one(ctx, tx, asID, "SELECT id FROM parcels WHERE id = $1", parcelID)
		for i := 0; i < len(chunks) && err == nil; i++ {
			known[i], err = one(ctx, tx, func(c *Chunk) []any { return []any{&c.Hash, &c.Object, &c.Stored} },
				"INSERT INTO chunks VALUES ($1, $2, FALSE) ON CONFLICT (hash) DO UPDATE SET stored = chunks.stored RETURNING hash, object, stored", chunks[i].Hash, chunks[i].Object)
			if err == nil {
				_, err = tx.ExecContext(ctx, "INSERT INTO parcel_chunks VALUES ($1, $2) ON CONFLICT DO NOTHING", parcelID, chunks[i].Hash)
			}
		}
		return err
	})
	return known, err
}

// NoteChunks records that the bucket has some objects, or no longer has them whole.
func (s *Store) NoteChunks(ctx context.Context, chunks []Chunk, stored bool) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		for _, chunk := range chunks {
			if _, err := tx.ExecContext(ctx, update("chunks", "stored", "hash", "object"), stored, chunk.Hash, chunk.Object); err != nil {
				return err
			}
		}
		return nil
	})
}

// FinishParcel gives one its manifest.
func (s *Store) FinishParcel(ctx context.Context, id string, sealedManifest []byte) error {
	return s.exec(ctx, update("parcels", "sealed_manifest", "id"), sealedManifest, id)
}

// Manifest returns that of a parcel which is whole.
func (s *Store) Manifest(ctx context.Context, id string) ([]byte, error) {
	return one(ctx, s.db, asBlob, "SELECT sealed_manifest FROM parcels WHERE id = $1 AND sealed_manifest IS NOT NULL", id)
}

// HasParcel reports whether one is whole.
func (s *Store) HasParcel(ctx context.Context, id string) (bool, error) {
	_, err := one(ctx, s.db, asID, "SELECT id FROM parcels WHERE id = $1 AND sealed_manifest IS NOT NULL", id)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// A volume's next parcel is named for it, and for the count of its changes.
const unusedParcel = `NOT EXISTS (SELECT 1 FROM snapshots WHERE id = parcels.id)
	AND NOT EXISTS (SELECT 1 FROM generations WHERE parcels.id IN (id, image_id))
	AND NOT EXISTS (SELECT 1 FROM templates WHERE image_id = parcels.id)
	AND NOT EXISTS (SELECT 1 FROM volumes WHERE parcel_id = parcels.id)
	AND NOT EXISTS (SELECT 1 FROM volumes WHERE id = substr(parcels.id, 1, 24) AND CASE WHEN parcels.id LIKE 'vol-%' THEN CAST(substr(parcels.id, 26) AS BIGINT) END > uploaded)`

const unusedChunk = "NOT EXISTS (SELECT 1 FROM parcel_chunks WHERE hash = chunks.hash)"

// CollectParcels removes those that no record names, and makes garbage of the chunks that were only theirs.
// Each is found with no lock, and looked at again as it is removed.
func (s *Store) CollectParcels(ctx context.Context) error {
	parcels, err := all(ctx, s.db, asID, "SELECT id FROM parcels WHERE "+unusedParcel)
	if err == nil {
		err = s.inBatches(ctx, parcels, "DELETE FROM parcels WHERE id = $1 AND "+unusedParcel)
	}
	chunks, chunksErr := all(ctx, s.db, asID, "SELECT hash FROM chunks WHERE "+unusedChunk)
	if err := errors.Join(err, chunksErr); err != nil {
		return err
	}
	return s.inBatches(ctx, chunks, "INSERT INTO garbage SELECT object, "+sqlTime(time.Now())+" FROM chunks WHERE hash = $1 AND "+unusedChunk, "DELETE FROM chunks WHERE hash = $1 AND "+unusedChunk)
}

// Garbage returns objects that have been garbage since before a time.
func (s *Store) Garbage(ctx context.Context, before time.Time) ([]string, error) {
	return all(ctx, s.db, asID, "SELECT object FROM garbage WHERE created_at < $1 LIMIT 1000", asTime{&before})
}

// ForgetGarbage is told of objects that have been deleted.
func (s *Store) ForgetGarbage(ctx context.Context, objects []string) error {
	return s.inBatches(ctx, objects, "DELETE FROM garbage WHERE object = $1")
}

// toUpload has a fork's snapshot before that has a fork, which another host may be waiting to start.
const toUpload = "host = $1 AND NOT durable AND NOT (released AND " + unusedSnapshot + ")"

// SnapshotsToUpload returns the oldest of this host's that the bucket lacks.
func (s *Store) SnapshotsToUpload(ctx context.Context) ([]core.Snapshot, error) {
	return all(ctx, s.db, s.key.snapshotFields, selectSnapshots+"WHERE "+toUpload+" ORDER BY number LIMIT 1000", s.host)
}

// NoteDurable records that the bucket has all that a snapshot needs.
func (s *Store) NoteDurable(ctx context.Context, id string) error {
	return s.exec(ctx, "UPDATE snapshots SET durable = TRUE WHERE id = $1", id)
}

// VolumesToUpload returns those of this host's that may have changed since their copies were made.
func (s *Store) VolumesToUpload(ctx context.Context) ([]core.Volume, error) {
	return all(ctx, s.db, volumeFields, selectVolumes+"WHERE host = $1 AND uploaded < changes", s.host)
}

// NoteVolumeCopy records a parcel that was made of a volume of this host's, as record has it.
func (s *Store) NoteVolumeCopy(ctx context.Context, record core.Volume, parcelID string, stamp int64) error {
	return s.exec(ctx, update("volumes", "uploaded, parcel_id, stamp", "id", "host")+" AND uploaded < $1", record.Changes, parcelID, stamp, record.ID, s.host)
}

// TouchVolume notes that a volume of this host's may have changed. With no id, all may have.
func (s *Store) TouchVolume(ctx context.Context, id string) error {
	if err := s.exec(ctx, "UPDATE volumes SET changes = changes + 1 WHERE host = $1 AND $2 IN ('', id)", s.host, id); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

// HasChunks reports whether anything has been put in a bucket.
func (s *Store) HasChunks(ctx context.Context) (bool, error) {
	return one(ctx, s.db, func(found *bool) []any { return []any{found} }, "SELECT EXISTS (SELECT 1 FROM chunks WHERE stored)")
}
