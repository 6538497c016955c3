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
	// bucketSetting has the URL that last worked.
	bucketSetting = "bucket"
	contactLimit  = 15 * time.Second
	// A single host backs its records up this soon after they change, unless that would take over a tenth of its time.
	backupInterval = 10 * time.Second
	backupLimit    = time.Minute
	// collectLeases is how many leases pass between two collections of a fleet's bucket.
	collectLeases = 10
)

func (s *server) inBucket(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", s.settings.source("bucket"), err)
	}
	return nil
}

// restoreRecords gives a single host that has no database the one in its bucket, if there is one.
func (s *server) restoreRecords(ctx context.Context) error {
	if _, err := os.Stat(s.settings.databasePath()); !errors.Is(err, fs.ErrNotExist) || s.objects == nil {
		return err
	}
	path, err := s.settings.keyPath()
	if err != nil {
		return err
	}
	key, keyErr := seal.Load(path)
	brief, cancel := context.WithTimeout(ctx, contactLimit)
	defer cancel()
	owner, err := chunkstore.Owner(brief, s.objects, key)
	if owner == "" || keyErr != nil {
		return s.inBucket(err)
	}
	err = (&chunkstore.Store{Objects: s.objects, Key: key, Room: func(int64) error { return nil }}).Restore(ctx, s.settings.databasePath())
	if errors.Is(err, bucket.ErrMissing) {
		err = errors.New("it is another Cubby's, and has no backup of a single host's records; give this one a prefix of its own, or the fleet's --database")
	} else if err == nil {
		s.logger.Warn("this server had no records, and has taken those in the bucket; make sure that the server which wrote them stays off")
	}
	return s.inBucket(err)
}

// openBucket lets a server start without its bucket only if that has worked before.
func (s *server) openBucket(ctx context.Context) error {
	if s.objects == nil {
		if used, err := s.records.HasChunks(ctx); err != nil || !used {
			return err
		}
		return errors.New("some of this server's data may be only in its bucket; give --bucket")
	}
	s.vault = &chunkstore.Store{Objects: s.objects, Records: s.records, Key: s.key}
	brief, cancel := context.WithTimeout(ctx, contactLimit)
	defer cancel()
	err := s.vault.Claim(brief)
	if err == nil {
		return s.records.SetSetting(ctx, bucketSetting, s.settings.Bucket)
	}
	if worked, _ := s.records.Setting(ctx, bucketSetting); errors.Is(err, bucket.ErrUnreachable) && worked == s.settings.Bucket { // it may never have
		s.logger.Warn("starting without the bucket", "error", err)
		return nil
	}
	return s.inBucket(err)
}

// tendBucket collects it, and backs a single host's records up, until ctx ends.
func (s *server) tendBucket(ctx context.Context) {
	tend, interval := s.backUp, backupInterval
	if s.fleet != nil {
		tend, interval = s.collectBucket, collectLeases*s.fleet.Lease
	}
	for wait, failing := interval, false; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		began := time.Now()
		err := tend(ctx)
		if err != nil && ctx.Err() == nil && !failing {
			s.logger.Error("could not back up to the bucket, or collect it", "error", err)
		}
		wait, failing = max(interval, min(10*time.Since(began), time.Hour)), err != nil
	}
}

// collectBucket is for whichever host has the lock, which keeps it for as long as it is up.
func (s *server) collectBucket(ctx context.Context) error {
	if _, err := s.fleet.TryLock(ctx, "collection"); errors.Is(err, store.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	return s.vault.Collect(ctx, time.Now().Add(-s.fleet.Lease))
}

func (s *server) backUp(ctx context.Context) error {
	changes, err := s.records.Changes(ctx)
	if err != nil || changes == s.backedUp {
		return err
	}
	began, err := s.vault.BackUp(ctx, filepath.Join(s.settings.DataDir, "backup"))
	if err != nil {
		return err
	}
	s.backedUp = changes
	return s.vault.Collect(ctx, began)
}

func (s *server) backUpLast() {
	ctx, cancel := context.WithTimeout(context.Background(), backupLimit)
	defer cancel()
	if err := s.backUp(ctx); err != nil {
		s.logger.Warn("the bucket lacks the latest records", "error", err)
	}
}
