package snapshot

import (
	"context"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"cubby/internal/sys/disk"
)

// SavePool adds a part for pages that lie somewhere else in each capture, and returns where in the part each of them is.
// A page whose content the parent has anywhere keeps that place, so it is not stored again. Equal pages share one.
func (w *Writer) SavePool(ctx context.Context, name string, source io.ReaderAt, pages []uint32) ([]uint32, error) {
	sums, err := w.digestAll(ctx, source, pages)
	if err != nil {
		return nil, err
	}
	known := w.pagesBelow(name)
	placeOf := make(map[digest]uint32, len(known))
	for page, at := range known {
		placeOf[at.digest()] = page
	}
	taken := map[uint32]bool{}
	for _, sum := range sums {
		if place, found := placeOf[sum]; found {
			taken[place] = true
		}
	}
	places, sourceOf := make([]uint32, len(pages)), map[uint32]uint32{}
	var fresh []uint32
	var free, end uint32
	for i, sum := range sums {
		place, found := placeOf[sum]
		if !found {
			for taken[free] {
				free++
			}
			place, placeOf[sum], sourceOf[free], taken[free], fresh = free, free, pages[i], true, append(fresh, free)
		}
		places[i], end = place, max(end, place+1)
	}
	p := newSavedPart(name, int64(end)*PageSize)
	for place := range taken {
		p.present.add(place)
	}
	return places, w.add(ctx, p, fresh, func(wanted []disk.Extent, data []byte) error {
		var from []disk.Extent
		for _, extent := range wanted {
			for offset := extent.Offset; offset < extent.Offset+extent.Length; offset += PageSize {
				from = disk.AppendExtent(from, int64(sourceOf[uint32(offset/PageSize)])*PageSize, PageSize)
			}
		}
		return InPlaces(source.ReadAt)(from, data)
	})
}

func (w *Writer) digestAll(ctx context.Context, source io.ReaderAt, pages []uint32) ([]digest, error) {
	sums := make([]digest, len(pages))
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(workers)
	rest := sums
	for batch := range slices.Chunk(pages, framePages) {
		into := rest[:len(batch)]
		rest = rest[len(batch):]
		work.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			room := scratches.Get().(*scratch)
			defer scratches.Put(room)
			var places []disk.Extent
			for _, page := range batch {
				places = disk.AppendExtent(places, int64(page)*PageSize, PageSize)
			}
			err := InPlaces(source.ReadAt)(places, room[:len(batch)*PageSize])
			for i := range into {
				w.digests.Seal(into[i][:0], digestNonce, nil, room[i*PageSize:][:PageSize])
			}
			return err
		})
	}
	return sums, work.Wait()
}
