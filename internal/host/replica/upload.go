package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/snapshots"
	"cubby/internal/host/template"
	"cubby/internal/host/volumes"
	"cubby/internal/storage/bucket"
	"cubby/internal/storage/store"
	"cubby/internal/sys/syncx"
)

const (
	uploadInterval = 2 * time.Second
	// uploadRetry is how long a failed upload is left alone, so that it does not hold up the others.
	uploadRetry = 30 * time.Second
	// flushLimit is how long a server that is stopping goes on uploading.
	flushLimit = time.Minute
)

// Sources is what an Uploader reads, beside its Config.
type Sources struct {
	Catalog   *snapshots.Catalog
	Manager   *volumes.Manager
	Templates *template.Catalog
	Fetcher   Fetcher
	// Wanted is notified when there may be something new to upload.
	Wanted syncx.Signal
	// CacheBytes bounds the snapshots on this host's disk that the bucket also has.
	CacheBytes int64
	// InUse returns the ids of the snapshots that the cache must not evict.
	InUse func() map[string]bool
}

type uploader struct {
	Config
	Sources
	// failed has the uploads that are not to be retried yet, by id. Only the goroutine that uploads uses it.
	failed map[string]failedUpload

	mu      sync.Mutex
	trouble error
}

type failedUpload struct {
	at  time.Time
	err error
}

// NewUploader returns the uploader for config's bucket.
func NewUploader(config Config, sources Sources) Uploader {
	if config.Bucket == nil {
		return noBucket{}
	}
	return &uploader{Config: config, Sources: sources, failed: map[string]failedUpload{}}
}

func (u *uploader) Run(ctx context.Context) {
	var trimming sync.WaitGroup
	defer trimming.Wait()
	trimming.Go(func() { u.trimLoop(ctx) })
	// A crash may have come between a write to a volume and the note of that write, so all volumes are compared.
	if err := u.Store.Uploads.TouchVolume(ctx, ""); err != nil && ctx.Err() == nil {
		u.Logger.Error("could not mark the volumes for upload", "error", err)
	}
	for {
		err := u.uploadIfReachable(ctx)
		if ctx.Err() != nil {
			return
		}
		u.setTrouble(err)
		select {
		case <-ctx.Done():
			return
		case <-u.Wanted:
		case <-time.After(uploadInterval):
		}
	}
}

// uploadIfReachable probes a bucket that was down before it uploads, since each copy of a volume halts its writer.
func (u *uploader) uploadIfReachable(ctx context.Context) error {
	if errors.Is(u.Trouble(), bucket.ErrUnreachable) {
		if err := u.Bucket.Reachable(ctx); err != nil {
			return err
		}
	}
	return u.uploadAll(ctx)
}

func (u *uploader) Trouble() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.trouble
}

// setTrouble logs only the start and the end of a run of failures.
func (u *uploader) setTrouble(err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case err != nil && u.trouble == nil:
		u.Logger.Error("could not upload; what is saved from now on is only on this host until that passes", "error", err)
	case err == nil && u.trouble != nil:
		u.Logger.Info("uploads go on")
	}
	u.trouble = err
}

func (u *uploader) Flush() {
	if !u.Fleet.Leased() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushLimit)
	defer cancel()
	clear(u.failed) // among them is the upload that the stop cut short
	if err := u.uploadAll(ctx); err != nil {
		u.Logger.Warn("not all is in the bucket; the next start goes on with it", "error", err)
	}
}

// round is the outcome so far of one pass over everything that the bucket lacks.
type round struct{ err error }

// note keeps the first error, unless a later error says that the bucket is down.
func (r *round) note(err error) {
	if r.err == nil || errors.Is(err, bucket.ErrUnreachable) {
		r.err = err
	}
}

func (r *round) isOver(ctx context.Context) bool {
	return ctx.Err() != nil || errors.Is(r.err, bucket.ErrUnreachable)
}

// uploadAll lists the snapshots before the volumes, and uploads them after the volumes.
// So no snapshot becomes durable before the bucket has its volumes in a state at least as new.
func (u *uploader) uploadAll(ctx context.Context) error {
	maps.DeleteFunc(u.failed, func(_ string, last failedUpload) bool { return time.Since(last.at) > uploadRetry })
	pendingSnapshots, err := u.Store.Uploads.PendingSnapshots(ctx)
	if err != nil {
		return fmt.Errorf("list the snapshots to upload: %w", err)
	}
	pendingVolumes, err := u.Store.Uploads.PendingVolumes(ctx)
	if err != nil {
		return fmt.Errorf("list the volumes to upload: %w", err)
	}
	var outcome round
	outcome.note(u.Templates.Upload(ctx))
	failedVolumes := map[string]bool{}
	for _, record := range pendingVolumes {
		if outcome.isOver(ctx) {
			break
		}
		err := u.try(record.ID, func() error { return u.uploadVolume(ctx, record) })
		outcome.note(err)
		failedVolumes[record.ID] = err != nil
	}
	for _, record := range pendingSnapshots {
		if outcome.isOver(ctx) {
			break
		}
		if slices.ContainsFunc(record.Volumes, func(v core.SavedVolume) bool { return failedVolumes[v.VolumeID] }) {
			continue
		}
		err := u.try(record.ID, func() error { return u.uploadSnapshot(ctx, record) })
		outcome.note(err)
	}
	return errors.Join(outcome.err, ctx.Err())
}

// try calls upload, unless that failed not long ago: then it returns the same error again.
func (u *uploader) try(id string, upload func() error) error {
	if last, found := u.failed[id]; found {
		return last.err
	}
	err := upload()
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrConflict) {
		return nil // the snapshot or volume has been deleted or has moved meanwhile
	}
	if err != nil && !errors.Is(err, bucket.ErrUnreachable) && !errors.Is(err, context.Canceled) {
		u.failed[id] = failedUpload{time.Now(), err}
	}
	return err
}

func (u *uploader) uploadSnapshot(ctx context.Context, record core.Snapshot) error {
	unpin := u.Catalog.Pin(record.ID)
	defer unpin()
	// The snapshot may have been collected just before the pin.
	if _, err := u.Store.Snapshots.GetIncludingDeleted(ctx, record.ID); err != nil {
		return err
	}
	// A snapshot cannot start without its template's generation, so that goes first.
	generationIsDurable, err := u.Templates.IsDurable(ctx, record.GenerationID)
	if err != nil || !generationIsDurable {
		return err
	}
	// Without this check, a damaged snapshot would pass for a safe copy.
	if err := u.Catalog.VerifyRecord(ctx, record); err != nil {
		return err
	}
	if err := u.Bucket.Put(ctx, record.ID, u.Snapshots.Folder(record.ID)); err != nil {
		return err
	}
	return u.Store.Uploads.MarkDurable(ctx, record.ID)
}
