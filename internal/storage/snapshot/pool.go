package snapshot

import (
	"context"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"cubby/internal/sys/disk"
)

// SavePool adds a part for pages whose position in the source changes from one capture to the next.
// It returns the slot in the part at which each page is stored.
//
// A page whose content the parent has in any slot keeps that slot, and so is not stored again. Equal pages share one.
func (w *Writer) SavePool(ctx context.Context, name string, source io.ReaderAt, pages []uint32) ([]uint32, error) {
	sums, err := w.digestAll(ctx, source, pages)
	if err != nil {
		return nil, err
	}
	known := w.pagesBelow(name)
	slotOf := make(map[digest]uint32, len(known))
	for slot, at := range known {
		slotOf[at.digest()] = slot
	}
	taken := map[uint32]bool{}
	for _, sum := range sums {
		if slot, found := slotOf[sum]; found {
			taken[slot] = true
		}
	}
	slots := make([]uint32, len(pages))
	// newSlots are the slots with new content, and sourceOf has the source's page for each.
	var newSlots []uint32
	sourceOf := map[uint32]uint32{}
	var nextFree, end uint32
	for i, sum := range sums {
		slot, found := slotOf[sum]
		if !found {
			for taken[nextFree] {
				nextFree++
			}
			slot = nextFree
			taken[slot] = true
			slotOf[sum] = slot
			sourceOf[slot] = pages[i]
			newSlots = append(newSlots, slot)
		}
		slots[i] = slot
		end = max(end, slot+1)
	}
	p := newSavedPart(name, int64(end)*PageSize)
	for slot := range taken {
		p.present.add(slot)
	}
	return slots, w.add(ctx, p, newSlots, func(wanted []disk.Extent, data []byte) error {
		var from []disk.Extent
		for _, extent := range wanted {
			for offset := extent.Offset; offset < extent.Offset+extent.Length; offset += PageSize {
				from = disk.AppendExtent(from, int64(sourceOf[uint32(offset/PageSize)])*PageSize, PageSize)
			}
		}
		return InPlaces(source.ReadAt)(from, data)
	})
}

// digestAll returns the digest of each of the given pages of source.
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
			buffer := scratches.Get().(*scratch)
			defer scratches.Put(buffer)
			var places []disk.Extent
			for _, page := range batch {
				places = disk.AppendExtent(places, int64(page)*PageSize, PageSize)
			}
			if err := InPlaces(source.ReadAt)(places, buffer[:len(batch)*PageSize]); err != nil {
				return err
			}
			for i := range into {
				w.digests.Seal(into[i][:0], digestNonce, nil, buffer[i*PageSize:][:PageSize])
			}
			return nil
		})
	}
	return sums, work.Wait()
}
