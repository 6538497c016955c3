// Package chunkstore keeps folders in a bucket, as archives of chunks.
//
// A chunk is a block of a file. It is compressed, encrypted, and named by a keyed hash of its content, so a chunk that
// the bucket has is not sent again. An archive is a manifest that lists a folder's files and their chunks.
//
// The database has each archive's manifest, and which chunks it needs. A chunk is recorded there before it is sent or
// reused, so collection can run at any time.
package chunkstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"cubby/internal/storage/bucket"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// Objects is a bucket.
type Objects interface {
	Put(ctx context.Context, name string, content []byte) error
	// Get returns bucket.ErrMissing if there is no such object.
	Get(ctx context.Context, name string) ([]byte, error)
	// Delete succeeds if there is no such object.
	Delete(ctx context.Context, name string) error
}

// Store uploads folders to a bucket, and fetches them back. It is safe for concurrent use.
type Store struct {
	Objects Objects
	// Records is the database. It is nil only for Restore.
	Records *store.Store
	Key     seal.Key
	// Room refuses a download that the disk could not hold.
	Room func(bytes int64) error
	// Sent and Received count the bytes of chunks.
	Sent, Received atomic.Int64
}

// ownerMarker says which installation a bucket belongs to, so that a second one does not collect the first one's
// chunks. It is the only object that is not encrypted.
type ownerMarker struct {
	Version      int    `json:"version"`
	Installation string `json:"installation"`
	KeyID        string `json:"key_id"`
}

const (
	markerName    = "cubby.json"
	markerVersion = 1
)

// Owner returns the id of the installation that a bucket belongs to, or "" if it is unclaimed.
// It fails if the bucket was written with another key.
func Owner(ctx context.Context, objects Objects, key seal.Key) (installation string, err error) {
	text, err := objects.Get(ctx, markerName)
	if errors.Is(err, bucket.ErrMissing) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	var marker ownerMarker
	if err := json.Unmarshal(text, &marker); err != nil || marker.Version != markerVersion {
		return "", fmt.Errorf("its %s is damaged, or is that of a newer Cubby", markerName)
	}
	if marker.KeyID != key.ID() {
		return "", errors.New("it is encrypted with another key than this server's; " +
			"give it the same --key-file as wrote it")
	}
	return marker.Installation, nil
}

// Claim checks that the bucket can be written and belongs to no other installation, and marks it as this one's.
func (s *Store) Claim(ctx context.Context) error {
	installation, err := s.Records.Settings.Installation(ctx)
	if err != nil {
		return err
	}
	owner, err := Owner(ctx, s.Objects, s.Key)
	if err != nil {
		return err
	}
	if owner != "" && owner != installation {
		return errors.New("it belongs to another Cubby, with another database; give this one a prefix of its own")
	}
	hasUploaded, err := s.Records.Archives.HasChunks(ctx)
	if err != nil {
		return err
	}
	if hasUploaded && owner == "" {
		return errors.New("the records name objects in a bucket, and this is not that one; " +
			"check the URL, or copy all the objects here")
	}
	text, err := json.Marshal(ownerMarker{Version: markerVersion, Installation: installation, KeyID: s.Key.ID()})
	if err != nil {
		return err
	}
	return s.Objects.Put(ctx, markerName, text)
}

// Reachable returns an error if the bucket cannot be read.
func (s *Store) Reachable(ctx context.Context) error {
	_, err := s.Objects.Get(ctx, markerName)
	return err
}

// Collect lists as garbage the chunks that no record needs, and deletes those that were listed before the given time.
func (s *Store) Collect(ctx context.Context, before time.Time) error {
	if err := s.Records.Archives.Collect(ctx); err != nil {
		return fmt.Errorf("find the unused chunks: %w", err)
	}
	for {
		objects, err := s.Records.Archives.Garbage(ctx, before)
		if err != nil || len(objects) == 0 {
			return err
		}
		err = inParallel(ctx, len(objects), func(ctx context.Context, i int) error {
			return s.Objects.Delete(ctx, chunkFolder+objects[i])
		})
		if err != nil {
			return fmt.Errorf("delete the unused chunks: %w", err)
		}
		if err := s.Records.Archives.ForgetGarbage(ctx, objects); err != nil {
			return err
		}
	}
}
