// Package replica copies a host's snapshots and volumes to the bucket, and fetches the ones that the host lacks.
// With a bucket, the host's folders are a cache. With none, the constructors return values that do nothing.
package replica

import (
	"context"
	"log/slog"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/volumes"
	"cubby/internal/storage/chunkstore"
	"cubby/internal/storage/snapshot"
	"cubby/internal/storage/store"
)

// uploadWaitLimit is how long a caller waits for an upload that it depends on.
const uploadWaitLimit = 2 * time.Minute

// Fleet says which hosts are up.
type Fleet interface {
	// Leased reports whether this host still holds its lease.
	Leased() bool
	// Elsewhere reports whether a host that a record names is another host than this.
	Elsewhere(host string) bool
	// Gone reports whether the fleet has given a host up.
	Gone(ctx context.Context, host string) bool
}

// Config is what a Fetcher and an Uploader both work with.
type Config struct {
	// Bucket is nil for a host that has none.
	Bucket    *chunkstore.Store
	Store     *store.Store
	Snapshots *snapshot.Store
	Volumes   *volumes.Files
	// TransferDir holds the files of uploads and downloads in progress.
	TransferDir string
	Fleet       Fleet
	// ReleaseVolumeOn has another host upload a volume and give it up.
	ReleaseVolumeOn func(ctx context.Context, host, volumeID string) error
	Logger          *slog.Logger
}

// Fetcher brings snapshots and volumes to this host. It is safe for concurrent use.
type Fetcher interface {
	// FetchSnapshot returns when a pinned snapshot's folder is here. If another host has yet to upload it, it waits.
	FetchSnapshot(ctx context.Context, record core.Snapshot) error
	// DiscardSnapshot removes this host's damaged copy of a snapshot, and reports whether the bucket has another copy.
	DiscardSnapshot(record core.Snapshot) bool
	// FetchVolume returns when a volume is assigned to this host, and its folder is here.
	FetchVolume(ctx context.Context, id string) error
	// ClaimVolume assigns a volume to this host, and does not fetch its data.
	ClaimVolume(ctx context.Context, record core.Volume) error
	// LockVolumes keeps volumes from moving to or from this host until unlock.
	LockVolumes(ctx context.Context, ids []string) (unlock func(), err error)
}

// Uploader puts this host's snapshots and volumes in the bucket, and bounds the cache.
type Uploader interface {
	// Run works until ctx ends.
	Run(ctx context.Context)
	// Flush uploads what it can in a limited time. It is called after Run has returned, as the server stops.
	Flush()
	// Trouble returns why the bucket is behind, if the cause is more than slowness.
	Trouble() error
	// ReleaseVolume waits for the upload of a volume that no machine here uses, and gives it up to the fleet.
	ReleaseVolume(ctx context.Context, id string) error
}

// noBucket is the Fetcher and the Uploader of a host whose own disk has everything.
type noBucket struct{}

func (noBucket) FetchSnapshot(context.Context, core.Snapshot) error    { return nil }
func (noBucket) DiscardSnapshot(core.Snapshot) bool                    { return false }
func (noBucket) FetchVolume(context.Context, string) error             { return nil }
func (noBucket) ClaimVolume(context.Context, core.Volume) error        { return nil }
func (noBucket) LockVolumes(context.Context, []string) (func(), error) { return func() {}, nil }
func (noBucket) Run(context.Context)                                   {}
func (noBucket) Flush()                                                {}
func (noBucket) Trouble() error                                        { return nil }
func (noBucket) ReleaseVolume(context.Context, string) error           { return nil }
