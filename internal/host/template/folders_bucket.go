package template

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"cubby/internal/core"
	"cubby/internal/machine/image"
	"cubby/internal/storage/bucket"
	"cubby/internal/storage/chunkstore"
	"cubby/internal/storage/store"
	"cubby/internal/sys/syncx"
)

// A fetch polls while the host that has baked a template uploads it.
const (
	uploadWaitLimit    = 15 * time.Minute
	uploadPollInterval = 200 * time.Millisecond
)

func isOnDisk(dir string) bool {
	_, err := os.Stat(dir)
	return err == nil
}

// fetch gets an image's or a generation's folder from the bucket, if there is a bucket and this host lacks the folder.
// The download may take minutes, so it goes on if the caller leaves.
func (f *folderStore) fetch(ctx context.Context, dir string) error {
	if f.config.Bucket == nil || isOnDisk(dir) {
		return nil
	}
	id := filepath.Base(dir)
	done := f.fetches.DoChan(id, func() (any, error) { return nil, f.download(f.lifetime, id, dir) })
	select {
	case outcome := <-done:
		return outcome.Err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// fetchImage fetches an image if need be, and opens it.
func (f *folderStore) fetchImage(ctx context.Context, id string) (image.Image, error) {
	if err := f.fetch(ctx, f.imageDir(id)); err != nil {
		return image.Image{}, err
	}
	return image.Open(f.imageDir(id))
}

// download fetches a folder. If another host has yet to upload that, it waits.
func (f *folderStore) download(ctx context.Context, id, dir string) error {
	began := time.Now()
	for !isOnDisk(dir) {
		err := f.config.Bucket.Fetch(ctx, id, dir, f.workDir("fetch-"+id), chunkstore.NoSeed)
		switch {
		case errors.Is(err, bucket.ErrUnreachable):
			return core.Errorf(core.CodeNotReady,
				"this host needs a template from the bucket, which does not answer; try again")
		case errors.Is(err, chunkstore.ErrDamaged):
			return core.Errorf(core.CodeSnapshotDamaged, "this host needs a template, and %v", err)
		case !errors.Is(err, store.ErrNotFound):
			return err
		}
		willBeUploaded, err := f.config.Store.Templates.IsUploadPending(ctx, id)
		if err != nil || !willBeUploaded || time.Since(began) > uploadWaitLimit {
			return errors.Join(err, core.Errorf(core.CodeConflict, "this host needs a template that was never "+
				"uploaded; bring back the host that built it, or build it again"))
		}
		if err := syncx.Sleep(ctx, uploadPollInterval); err != nil {
			return err
		}
	}
	return nil
}

// uploadAll uploads the folders that the bucket lacks. It goes on after an error, unless the bucket is unreachable.
func (f *folderStore) uploadAll(ctx context.Context) error {
	ids, err := f.config.Store.Uploads.PendingFolders(ctx)
	if err != nil {
		return fmt.Errorf("list the templates to upload: %w", err)
	}
	var failures []error
	for _, id := range ids {
		err := f.upload(ctx, id)
		failures = append(failures, err)
		if errors.Is(err, bucket.ErrUnreachable) {
			break
		}
	}
	return errors.Join(failures...)
}

// upload puts an image or a generation in the bucket, if this host has it.
func (f *folderStore) upload(ctx context.Context, id string) error {
	unpin := f.pin(id)
	defer unpin()
	for _, dir := range []string{f.imageDir(id), f.generationDir(id)} {
		if !isOnDisk(dir) {
			continue
		}
		err := f.config.Bucket.Put(ctx, id, dir)
		wasDeleted := errors.Is(err, store.ErrNotFound) || errors.Is(err, os.ErrNotExist)
		if err != nil && !wasDeleted {
			return err
		}
	}
	return nil
}

func (f *folderStore) isDurable(ctx context.Context, generationID string) (bool, error) {
	generation, err := f.config.Store.Templates.Generation(ctx, generationID)
	if err != nil {
		return false, err
	}
	hasImage, err := f.config.Store.Archives.Has(ctx, generation.ImageID)
	if err != nil || !hasImage {
		return false, err
	}
	return f.config.Store.Archives.Has(ctx, generation.ID)
}
