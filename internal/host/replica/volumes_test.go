package replica_test

import (
	"testing"

	"cubby/internal/core"
	"cubby/internal/host/hosttest"
	"cubby/internal/host/replica"
	"cubby/internal/host/volumes"
	"cubby/internal/storage/chunkstore"
	"cubby/internal/sys/syncx"
)

func TestAReleaseGivesUpOnAVolumeThatStaysLocked(t *testing.T) {
	hosttest.Run(t, hosttest.Options{}, func(t *testing.T, r *hosttest.Rig) {
		ctx := t.Context()
		r.Check(r.Host.Volumes.Create(ctx, hosttest.Tenant, "data", core.MinVolumeMB, ""))
		// The release never gets as far as the bucket.
		config := replica.Config{Bucket: &chunkstore.Store{}, Store: r.Store}
		uploader := replica.NewUploader(config, replica.Sources{Manager: r.Host.Volumes, Wanted: syncx.NewSignal()})

		err := r.Host.Volumes.WithLock(ctx, hosttest.Tenant, "data", func(entry volumes.Entry) error {
			return uploader.ReleaseVolume(ctx, entry.ID)
		})
		r.ExpectCode(err, core.CodeNotReady)
	})
}
