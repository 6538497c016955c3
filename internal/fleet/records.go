package fleet

import (
	"context"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// Records is all that routing and placement ask of the database, so that their tests need none.
type Records struct {
	HostName                 func() string
	Sandbox                  func(ctx context.Context, id string) (core.Sandbox, error)
	AssignSandbox            func(ctx context.Context, sandboxID, host string) error
	Snapshot                 func(ctx context.Context, tenant, idOrName string) (core.Snapshot, error)
	SnapshotIncludingDeleted func(ctx context.Context, id string) (core.Snapshot, error)
	Profile                  func(ctx context.Context, tenant, name string) (core.Profile, error)
	ProfileByID              func(ctx context.Context, id string) (core.Profile, error)
	Volume                   func(ctx context.Context, tenant, name string) (core.Volume, error)
	VolumeByID               func(ctx context.Context, id string) (core.Volume, error)
	VolumeHolders            func(ctx context.Context, volumeID string) ([]store.Holder, error)
	SharedVolumeHost         func(ctx context.Context, sandboxID string) (string, error)
	RecordingHost            func(ctx context.Context, tenant, id string) (string, error)
	LockHolder               func(ctx context.Context, name string) (string, error)
}

// RecordsIn returns the Records of a store.
func RecordsIn(db *store.Store) Records {
	return Records{
		HostName:                 db.HostName,
		Sandbox:                  db.Sandboxes.Locate,
		AssignSandbox:            db.Owners.AssignSandbox,
		Snapshot:                 db.Snapshots.Get,
		SnapshotIncludingDeleted: db.Snapshots.GetIncludingDeleted,
		Profile:                  db.Profiles.Get,
		ProfileByID:              db.Profiles.ByID,
		Volume:                   db.Volumes.Get,
		VolumeByID:               db.Volumes.ByID,
		VolumeHolders:            db.Volumes.Holders,
		SharedVolumeHost:         db.Owners.SharedVolumeHost,
		RecordingHost:            db.Recordings.Host,
		LockHolder:               db.Locks.Holder,
	}
}
