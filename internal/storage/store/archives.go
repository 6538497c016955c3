package store

// An archive is a folder in the bucket: a manifest, and the chunks that it names. The schema calls it a parcel.

import (
	"context"
	"fmt"
	"time"
)

// ArchiveStore is the index of the bucket: its archives, their chunks, and its garbage.
type ArchiveStore struct{ *database }

// Begin adds an archive with no manifest, unless it exists.
func (s ArchiveStore) Begin(ctx context.Context, id string) error {
	return s.exec(ctx, `INSERT INTO parcels (id, created_at) VALUES ($1, $2)
		ON CONFLICT (id) DO UPDATE SET created_at = $2`, id, millis(time.Now()))
}

// Chunk is a block of content in the bucket.
type Chunk struct {
	Hash string `db:"hash"`
	// Object is the chunk's name in the bucket.
	Object string `db:"object"`
	// Stored is set once the object has been uploaded.
	Stored bool `db:"stored"`
}

// ReferenceChunks protects chunks from collection for as long as an archive exists, and returns the record of each.
// A new chunk is recorded with the object that it was given. If the archive has been collected, the error is
// ErrNotFound.
func (s ArchiveStore) ReferenceChunks(
	ctx context.Context, archiveID string, chunks []Chunk,
) (known []Chunk, err error) {
	return writeReturning(ctx, s.database, func(ctx context.Context, tx querier) ([]Chunk, error) {
		if _, err := get[string](ctx, tx, "SELECT id FROM parcels WHERE id = $1", archiveID); err != nil {
			return nil, err
		}
		known := make([]Chunk, len(chunks))
		for i, chunk := range chunks {
			// The update changes nothing. It makes RETURNING give the row that is there already.
			record, err := get[Chunk](ctx, tx, `INSERT INTO chunks (hash, object, stored) VALUES ($1, $2, FALSE)
				ON CONFLICT (hash) DO UPDATE SET stored = chunks.stored
				RETURNING hash, object, stored`, chunk.Hash, chunk.Object)
			if err != nil {
				return nil, err
			}
			known[i] = record
			const reference = "INSERT INTO parcel_chunks (parcel_id, hash) VALUES ($1, $2) ON CONFLICT DO NOTHING"
			if err := tx.exec(ctx, reference, archiveID, chunk.Hash); err != nil {
				return nil, err
			}
		}
		return known, nil
	})
}

// SetChunksStored records that the bucket has some chunks' objects, or that those are missing or damaged.
func (s ArchiveStore) SetChunksStored(ctx context.Context, chunks []Chunk, stored bool) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		for _, chunk := range chunks {
			const statement = "UPDATE chunks SET stored = $1 WHERE hash = $2 AND object = $3"
			if err := tx.exec(ctx, statement, stored, chunk.Hash, chunk.Object); err != nil {
				return err
			}
		}
		return nil
	})
}

// HasChunks reports whether anything has been uploaded to a bucket.
func (s ArchiveStore) HasChunks(ctx context.Context) (bool, error) {
	return s.reader().exists(ctx, "SELECT 1 FROM chunks WHERE stored")
}

// Finish completes an archive by storing its manifest.
func (s ArchiveStore) Finish(ctx context.Context, id string, sealedManifest []byte) error {
	return s.execOne(ctx, "UPDATE parcels SET sealed_manifest = $1 WHERE id = $2", sealedManifest, id)
}

// Manifest returns an archive's encrypted manifest. Until the archive is complete there is none: ErrNotFound.
func (s ArchiveStore) Manifest(ctx context.Context, id string) ([]byte, error) {
	const query = "SELECT sealed_manifest FROM parcels WHERE id = $1 AND sealed_manifest IS NOT NULL"
	return get[[]byte](ctx, s.reader(), query, id)
}

// Has reports whether an archive exists and is complete.
func (s ArchiveStore) Has(ctx context.Context, id string) (bool, error) {
	return s.reader().exists(ctx, "SELECT 1 FROM parcels WHERE id = $1 AND sealed_manifest IS NOT NULL", id)
}

// isUnusedArchive holds if no record names the archive. The last condition protects an upload in progress:
// a volume's next archive is named for the volume's id (24 characters) and its count of changes.
const isUnusedArchive = `NOT EXISTS (SELECT 1 FROM snapshots WHERE id = parcels.id)
	AND NOT EXISTS (SELECT 1 FROM generations WHERE parcels.id IN (id, image_id))
	AND NOT EXISTS (SELECT 1 FROM templates WHERE image_id = parcels.id)
	AND NOT EXISTS (SELECT 1 FROM volumes WHERE parcel_id = parcels.id)
	AND NOT EXISTS (SELECT 1 FROM volumes WHERE id = substr(parcels.id, 1, 24)
		AND CASE WHEN parcels.id LIKE 'vol-%' THEN CAST(substr(parcels.id, 26) AS BIGINT) END > uploaded)`

const isUnusedChunk = "NOT EXISTS (SELECT 1 FROM parcel_chunks WHERE hash = chunks.hash)"

// Collect removes the archives that no record names, and lists as garbage the chunks that only they needed.
// It finds candidates without a lock, and checks each again as it removes it.
func (s ArchiveStore) Collect(ctx context.Context) error {
	archives, err := list[string](ctx, s.reader(), "SELECT id FROM parcels WHERE "+isUnusedArchive)
	if err != nil {
		return err
	}
	if err := s.execInBatches(ctx, archives, "DELETE FROM parcels WHERE id = $1 AND "+isUnusedArchive); err != nil {
		return err
	}
	chunks, err := list[string](ctx, s.reader(), "SELECT hash FROM chunks WHERE "+isUnusedChunk)
	if err != nil {
		return err
	}
	const unused = " FROM chunks WHERE hash = $1 AND " + isUnusedChunk
	listAsGarbage := fmt.Sprintf("INSERT INTO garbage (object, created_at) SELECT object, %d", millis(time.Now()))
	return s.execInBatches(ctx, chunks, listAsGarbage+unused, "DELETE"+unused)
}

// Garbage returns up to 1000 objects that were listed as garbage before the given time.
func (s ArchiveStore) Garbage(ctx context.Context, before time.Time) ([]string, error) {
	return list[string](ctx, s.reader(), "SELECT object FROM garbage WHERE created_at < $1 LIMIT 1000", millis(before))
}

// ForgetGarbage takes objects off the garbage list, once they have been deleted from the bucket.
func (s ArchiveStore) ForgetGarbage(ctx context.Context, objects []string) error {
	return s.execInBatches(ctx, objects, "DELETE FROM garbage WHERE object = $1")
}
