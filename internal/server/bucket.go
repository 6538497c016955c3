package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"cubby/internal/storage/bucket"
	"cubby/internal/storage/chunkstore"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

const (
	// bucketSetting names the stored setting that has the last bucket URL that worked.
	bucketSetting = "bucket"
	// contactTimeout limits the first request to the bucket.
	contactTimeout = 15 * time.Second
	// backupInterval is how often a single host backs up its records, if they have changed.
	backupInterval     = 10 * time.Second
	finalBackupTimeout = time.Minute
	// leasesPerCollection is the time between two garbage collections of a fleet's bucket, in leases.
	leasesPerCollection = 10
)

// bucketError says which setting an error is about. It returns nil for nil.
func (s *server) bucketError(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", s.settings.source("bucket"), err)
	}
	return nil
}

// restoreRecords restores a single host's database from the bucket, if the host has no database and the bucket is in
// use.
func (s *server) restoreRecords(ctx context.Context) error {
	if _, err := os.Stat(s.settings.databasePath()); !errors.Is(err, fs.ErrNotExist) {
		return err // nil if the database exists
	}
	path, err := s.settings.keyPath()
	if err != nil {
		return err
	}
	// Ask even if the key cannot be loaded: Owner then reports a bucket that needs a key, before a new key is created.
	key, keyErr := seal.Load(path)
	brief, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	owner, err := chunkstore.Owner(brief, s.objects, key)
	if owner == "" || keyErr != nil {
		return s.bucketError(err)
	}

	chunks := &chunkstore.Store{Objects: s.objects, Key: key, Room: func(int64) error { return nil }}
	err = chunks.Restore(ctx, s.settings.databasePath())
	if errors.Is(err, bucket.ErrMissing) {
		return s.bucketError(errors.New("it is another Cubby's, and has no backup of a single host's records; " +
			"give this one a prefix of its own, or the fleet's --database"))
	}
	if err != nil {
		return s.bucketError(err)
	}
	s.logger.Warn("this server had no records, and has taken those in the bucket; " +
		"make sure that the server which wrote them stays off")
	return nil
}

// openBucket claims the bucket, if one is set. An unreachable bucket stops the start, unless its URL has worked before.
func (s *server) openBucket(ctx context.Context) error {
	if s.objects == nil {
		return s.checkNoBucketNeeded(ctx)
	}
	s.chunks = &chunkstore.Store{Objects: s.objects, Records: s.records, Key: s.key}
	brief, cancel := context.WithTimeout(ctx, contactTimeout)
	defer cancel()
	err := s.chunks.Claim(brief)
	if errors.Is(err, bucket.ErrUnreachable) && s.bucketWorkedBefore(ctx) {
		s.logger.Warn("starting without the bucket", "error", err)
		return nil
	}
	if err != nil {
		return s.bucketError(err)
	}
	return s.records.Settings.Set(ctx, bucketSetting, s.settings.Bucket)
}

// checkNoBucketNeeded fails if the records refer to data in a bucket.
func (s *server) checkNoBucketNeeded(ctx context.Context) error {
	used, err := s.records.Archives.HasChunks(ctx)
	if err != nil {
		return err
	}
	if used {
		return errors.New("some of this server's data may be only in its bucket; give --bucket")
	}
	return nil
}

func (s *server) bucketWorkedBefore(ctx context.Context) bool {
	worked, _ := s.records.Settings.Get(ctx, bucketSetting) // the setting is missing if no bucket has ever worked
	return worked == s.settings.Bucket
}

// bucketLoop does the bucket's periodic work until ctx ends: garbage collection and, on a single host, backups.
func (s *server) bucketLoop(ctx context.Context) {
	work, interval := s.backUp, backupInterval
	if s.fleet != nil {
		work, interval = s.collectBucket, leasesPerCollection*s.fleet.Lease
	}
	wait := interval
	failing := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		began := time.Now()
		err := work(ctx)
		// Log only the first of a series of failures.
		if err != nil && ctx.Err() == nil && !failing {
			s.logger.Error("could not back up to the bucket, or collect it", "error", err)
		}
		failing = err != nil
		// Slow work runs less often, so that it takes about a tenth of the time at most.
		wait = max(interval, min(10*time.Since(began), time.Hour))
	}
}

// collectBucket removes a fleet's unused objects, if this host has the collection lock. The host that gets the lock
// never unlocks it, and so does all collections for as long as it is up.
func (s *server) collectBucket(ctx context.Context) error {
	_, err := s.fleet.TryLock(ctx, "collection")
	if errors.Is(err, store.ErrLocked) {
		return nil
	}
	if err != nil {
		return err
	}
	return s.chunks.Collect(ctx, time.Now().Add(-s.fleet.Lease))
}

// backUp copies a single host's records to the bucket if they have changed, and then removes unused objects.
func (s *server) backUp(ctx context.Context) error {
	changes, err := s.records.Changes(ctx)
	if err != nil {
		return err
	}
	if changes == s.backedUp {
		return nil
	}
	began, err := s.chunks.BackUp(ctx, filepath.Join(s.settings.DataDir, "backup"))
	if err != nil {
		return fmt.Errorf("back up the records: %w", err)
	}
	s.backedUp = changes
	return s.chunks.Collect(ctx, began)
}

// backUpLast makes the final backup of a server that is stopping.
func (s *server) backUpLast() {
	ctx, cancel := context.WithTimeout(context.Background(), finalBackupTimeout)
	defer cancel()
	if err := s.backUp(ctx); err != nil {
		s.logger.Warn("the bucket lacks the latest records", "error", err)
	}
}
