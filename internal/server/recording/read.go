package recording

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// Get returns one of a tenant's recordings.
func (r *Recorder) Get(ctx context.Context, tenant, id string) (core.Recording, error) {
	record, err := r.Store.Recordings.Get(ctx, tenant, id)
	if errors.Is(err, store.ErrNotFound) {
		return core.Recording{}, core.Errorf(core.CodeRecordingNotFound,
			"there is no recording %.80q, or it has expired; see yours with: cubby recording list", id)
	}
	if err != nil {
		return core.Recording{}, err
	}
	return r.withLiveStats(record), nil
}

// List returns a tenant's recordings, oldest first.
func (r *Recorder) List(ctx context.Context, tenant string) ([]core.Recording, error) {
	records, err := r.Store.Recordings.List(ctx, tenant)
	if err != nil {
		return nil, err
	}
	for i := range records {
		records[i] = r.withLiveStats(records[i])
	}
	return records, nil
}

// openForReading opens a file of one of a tenant's recordings.
func (r *Recorder) openForReading(ctx context.Context, tenant, id, name string) (*entryFile, error) {
	if _, err := r.Get(ctx, tenant, id); err != nil {
		return nil, err
	}
	f, err := openFile(r.folder(id), name, r.Key, os.O_RDONLY)
	if errors.Is(err, os.ErrNotExist) {
		return nil, core.Errorf(core.CodeRecordingNotFound, "the files of recording %s have gone", id)
	}
	return f, err
}

// Timeline returns a recording's moments so far, in order of time.
func (r *Recorder) Timeline(ctx context.Context, tenant, id string) ([]client.Moment, error) {
	timeline, err := r.openForReading(ctx, tenant, id, timelineFile)
	if err != nil {
		return nil, err
	}
	defer timeline.Close()
	stored, _, err := timeline.readMoments()
	if err != nil {
		return nil, fmt.Errorf("read the timeline: %w", err)
	}
	slices.SortStableFunc(stored, func(a, b moment) int { return a.Time.Compare(b.Time) })
	moments := make([]client.Moment, len(stored))
	for i, m := range stored {
		moments[i] = m.toAPI()
	}
	return moments, nil
}

// Frame returns the JPEG that a moment refers to.
func (r *Recorder) Frame(ctx context.Context, tenant, id string, frame int64) ([]byte, error) {
	frames, err := r.openForReading(ctx, tenant, id, framesFile)
	if err != nil {
		return nil, err
	}
	defer frames.Close()
	image, err := frames.entryAt(frame)
	if err != nil {
		return nil, core.Errorf(core.CodeNotFound,
			"recording %s has no frame %d, or that frame is damaged; the timeline lists the frames", id, frame)
	}
	return image, nil
}
