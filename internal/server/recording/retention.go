package recording

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

const (
	expiryInterval = time.Minute
	// maxPerTenant keeps a tenant's list of recordings short.
	maxPerTenant = 10_000
)

// ExpiresAt returns when a recording will be deleted, or zero if it is still in progress.
func (r *Recorder) ExpiresAt(record core.Recording) time.Time {
	if record.EndedAt.IsZero() {
		return time.Time{}
	}
	return record.EndedAt.Add(r.Retention)
}

// Delete stops a recording if it is in progress, and removes it.
func (r *Recorder) Delete(ctx context.Context, tenant, id string) error {
	if _, err := r.Stop(ctx, tenant, id); err != nil {
		return err
	}
	return r.remove(id)
}

// remove deletes a recording's record, and then its files.
func (r *Recorder) remove(id string) error {
	err := r.Store.Recordings.Delete(r.ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return os.RemoveAll(r.folder(id))
}

// removeAll tries to remove every one of the recordings, even after a failure.
func (r *Recorder) removeAll(ids []string) error {
	var failures []error
	for _, id := range ids {
		failures = append(failures, r.remove(id))
	}
	return errors.Join(failures...)
}

func (r *Recorder) expiryLoop() {
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-time.After(expiryInterval):
			r.removeExpired()
		}
	}
}

// removeExpired removes the recordings that have expired, and orphaned folders.
func (r *Recorder) removeExpired() {
	expired, err := r.Store.Recordings.EndedBefore(r.ctx, time.Now().Add(-r.Retention))
	r.logError(err)
	r.logError(r.removeAll(expired))
	r.logError(r.removeOrphans())
}

// removeOrphans removes the folders that have no record, after a crash or because another host deleted the record.
// A record is created before its folder, so listing the folders first never mistakes a new recording for an orphan.
func (r *Recorder) removeOrphans() error {
	folders, _ := os.ReadDir(r.Dir) // the folder does not exist before the first recording
	ids, err := r.Store.Recordings.IDs(r.ctx)
	if err != nil {
		return err
	}
	slices.Sort(ids)
	var failures []error
	for _, folder := range folders {
		if _, known := slices.BinarySearch(ids, folder.Name()); !known {
			failures = append(failures, os.RemoveAll(r.folder(folder.Name())))
		}
	}
	return errors.Join(failures...)
}

// evictOldest removes a tenant's oldest recordings, until the tenant's limits leave room for one more.
func (r *Recorder) evictOldest(ctx context.Context, tenant string) error {
	records, err := r.List(ctx, tenant)
	if err != nil {
		return err
	}
	return r.removeAll(chooseEvictions(records, r.TenantBytes))
}

// chooseEvictions takes a tenant's recordings, oldest first, and returns the ids of those to remove. It never chooses
// a recording in progress: the tenant's quota of sandboxes limits their number.
func chooseEvictions(records []core.Recording, maxBytes int64) (ids []string) {
	var total int64
	for _, record := range records {
		total += record.SizeBytes
	}
	for _, record := range records {
		full := total >= maxBytes || len(records)-len(ids) >= maxPerTenant
		if full && !record.EndedAt.IsZero() {
			ids = append(ids, record.ID)
			total -= record.SizeBytes
		}
	}
	return ids
}
