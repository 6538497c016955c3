package recording

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// Get describes one of a tenant's recordings.
func (r *Recorder) Get(ctx context.Context, tenant, id string) (core.Recording, error) {
	record, err := r.Store.Recording(ctx, tenant, id)
	if errors.Is(err, store.ErrNotFound) {
		return record, core.Errorf(core.CodeRecordingNotFound, "there is no recording %.80q, or it has expired; see yours with: cubby recording list", id)
	}
	return r.current(record), err
}

// List describes a tenant's recordings, oldest first.
func (r *Recorder) List(ctx context.Context, tenant string) ([]core.Recording, error) {
	records, err := r.Store.Recordings(ctx, tenant)
	for i := range records {
		records[i] = r.current(records[i])
	}
	return records, err
}

// ExpiresAt is zero for a recording that has not ended.
func (r *Recorder) ExpiresAt(record core.Recording) time.Time {
	if record.EndedAt.IsZero() {
		return time.Time{}
	}
	return record.EndedAt.Add(r.Retention)
}

// Delete ends a recording, and removes it.
func (r *Recorder) Delete(ctx context.Context, tenant, id string) error {
	if _, err := r.Stop(ctx, tenant, id); err != nil {
		return err
	}
	return r.remove(id)
}

func (r *Recorder) remove(id string) error {
	if err := r.Store.DeleteRecording(r.ctx, id); err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return os.RemoveAll(r.folder(id))
}

func (r *Recorder) sweep() {
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-time.After(sweepInterval):
			r.removeExpired()
		}
	}
}

func (r *Recorder) removeExpired() {
	expired, err := r.Store.RecordingsEndedBefore(r.ctx, time.Now().Add(-r.Retention))
	for _, id := range expired {
		err = errors.Join(err, r.remove(id))
	}
	r.report(errors.Join(err, r.removeStrays()))
}

// removeStrays removes what a crash has left, or another host has deleted the record of. A record comes before its folder.
func (r *Recorder) removeStrays() error {
	folders, _ := os.ReadDir(r.Dir) // it is made with the first recording
	ids, err := r.Store.RecordingIDs(r.ctx)
	if err != nil {
		return err
	}
	slices.Sort(ids)
	for _, folder := range folders {
		if _, known := slices.BinarySearch(ids, folder.Name()); !known {
			err = errors.Join(err, os.RemoveAll(r.folder(folder.Name())))
		}
	}
	return err
}

// makeRoom removes a tenant's oldest recordings, until it is within its bounds with one more.
func (r *Recorder) makeRoom(ctx context.Context, tenant string) error {
	records, err := r.List(ctx, tenant)
	for _, id := range surplus(records, r.TenantBytes) {
		err = cmp.Or(err, r.remove(id))
	}
	return err
}

// surplus leaves those that are being made, whose number the quota of sandboxes bounds.
func surplus(records []core.Recording, maxBytes int64) (ids []string) {
	var total int64
	for _, record := range records {
		total += record.SizeBytes
	}
	for _, record := range records {
		if !record.EndedAt.IsZero() && (total >= maxBytes || len(records)-len(ids) >= maxPerTenant) {
			ids, total = append(ids, record.ID), total-record.SizeBytes
		}
	}
	return ids
}

func (r *Recorder) open(ctx context.Context, tenant, id, name string) (*file, error) {
	if _, err := r.Get(ctx, tenant, id); err != nil {
		return nil, err
	}
	f, err := openFile(r.folder(id), name, r.Key, os.O_RDONLY)
	if errors.Is(err, os.ErrNotExist) {
		err = core.Errorf(core.CodeRecordingNotFound, "the files of recording %s have gone", id)
	}
	return f, err
}

// Timeline returns a recording's moments so far, in order of time.
func (r *Recorder) Timeline(ctx context.Context, tenant, id string) ([]client.Moment, error) {
	timeline, err := r.open(ctx, tenant, id, timelineFile)
	if err != nil {
		return nil, err
	}
	defer timeline.Close()
	moments, _, err := timeline.moments()
	slices.SortStableFunc(moments, func(a, b client.Moment) int { return a.Time.Compare(b.Time) })
	return append([]client.Moment{}, moments...), err
}

// Frame returns the JPEG that a moment names.
func (r *Recorder) Frame(ctx context.Context, tenant, id string, frame int64) ([]byte, error) {
	frames, err := r.open(ctx, tenant, id, framesFile)
	if err != nil {
		return nil, err
	}
	defer frames.Close()
	picture, err := frames.at(frame)
	if err != nil {
		return nil, core.Errorf(core.CodeNotFound, "recording %s has no frame %d, or that is damaged; its timeline names those that it has", id, frame)
	}
	return picture, nil
}
