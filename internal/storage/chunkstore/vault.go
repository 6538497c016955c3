// Package chunkstore keeps folders in a bucket, as parcels of chunks.
//
// A chunk is a block of a file, compressed, encrypted, and named by a keyed hash of its content, so one that the bucket has is not sent again.
// The store has each parcel's manifest, and which chunks it needs. That is written before a chunk is sent or counted on, so collection can run at any time.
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
	Get(ctx context.Context, name string) ([]byte, error)
	Delete(ctx context.Context, name string) error
}

// Vault is safe for concurrent use.
type Vault struct {
	Objects Objects
	Store   *store.Store
	Key     seal.Key
	// Room refuses a download that the disk could not hold.
	Room func(bytes int64) error
	// Sent and Received count the bytes of chunks.
	Sent, Received atomic.Int64
}

// mark is the one object that is not encrypted. It keeps a second installation from collecting the first one's chunks.
type mark struct {
	Version      int    `json:"version"`
	Installation string `json:"installation"`
	KeyID        string `json:"key_id"`
}

const markName, markVersion = "cubby.json", 1

// Owner returns the installation whose bucket it is, if any, once it is known that its key is ours.
func Owner(ctx context.Context, objects Objects, key seal.Key) (installation string, err error) {
	text, err := objects.Get(ctx, markName)
	var found mark
	switch {
	case errors.Is(err, bucket.ErrMissing):
		return "", nil
	case err != nil:
		return "", err
	case json.Unmarshal(text, &found) != nil || found.Version != markVersion:
		return "", fmt.Errorf("its %s is damaged, or is that of a newer Cubby", markName)
	case found.KeyID != key.ID():
		return "", errors.New("it is encrypted with another key than this server's; give it the same --key-file as wrote it")
	}
	return found.Installation, nil
}

// Claim makes sure that the bucket can be written, and is this installation's.
func (v *Vault) Claim(ctx context.Context) error {
	ours, err := v.Store.Installation(ctx)
	if err != nil {
		return err
	}
	theirs, err := Owner(ctx, v.Objects, v.Key)
	if err != nil {
		return err
	}
	if theirs != "" && theirs != ours {
		return errors.New("it belongs to another Cubby, with another database; give this one a prefix of its own")
	}
	if used, err := v.Store.HasChunks(ctx); err != nil {
		return err
	} else if used && theirs == "" {
		return errors.New("the records name objects in a bucket, and this is not that one; check the URL, or copy all the objects here")
	}
	text, err := json.Marshal(mark{markVersion, ours, v.Key.ID()})
	if err != nil {
		return err
	}
	return v.Objects.Put(ctx, markName, text)
}

// Reachable returns why the bucket is not.
func (v *Vault) Reachable(ctx context.Context) error {
	_, err := v.Objects.Get(ctx, markName)
	return err
}

// Collect makes garbage of what no record needs, and deletes what has been garbage since before a time.
func (v *Vault) Collect(ctx context.Context, before time.Time) error {
	if err := v.Store.CollectParcels(ctx); err != nil {
		return err
	}
	for {
		objects, err := v.Store.Garbage(ctx, before)
		if err != nil || len(objects) == 0 {
			return err
		}
		if err := each(ctx, len(objects), func(ctx context.Context, i int) error { return v.Objects.Delete(ctx, chunkFolder+objects[i]) }); err != nil {
			return err
		}
		if err := v.Store.ForgetGarbage(ctx, objects); err != nil {
			return err
		}
	}
}
