package snapshot

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"cubby/internal/sys/disk"
)

// A digest is GCM's tag of a page, which is several times faster than SHA-256.
// With its key secret, and digests only ever stored sealed, a guest cannot make two collide.
type digest [digestSize]byte

const digestSize = 16

// maxPartSize is twice the largest disk. A VMM that was taken over can give its files any size.
const maxPartSize = 2 << 40

var digestNonce = make([]byte, 12)

// Save adds a part. The extents in held, in order, are those with anything to keep: a load does not touch the rest.
// Save copies the pages that differ from the parent's. It does not call read after it has returned.
func (w *Writer) Save(ctx context.Context, name string, size int64, held []disk.Extent, read Transfer) error {
	if size > maxPartSize {
		return fmt.Errorf("%s has %d bytes, which is more than any guest is given", name, size)
	}
	p := newSavedPart(name, size)
	var pages []uint32
	for _, extent := range held {
		if extent.Offset < 0 || extent.Offset+extent.Length > size {
			return fmt.Errorf("%s changed its size while it was being saved", name)
		}
		for page := uint32(extent.Offset / PageSize); int64(page)*PageSize < extent.Offset+extent.Length; page++ {
			if !p.present.has(page) {
				p.present.add(page)
				pages = append(pages, page)
			}
		}
	}
	return w.add(ctx, p, pages, read)
}

func newSavedPart(name string, size int64) *savedPart {
	return &savedPart{part: &part{Name: name, Size: size}, present: make(bitset, size/PageSize/64+1)}
}

// add adds or replaces a part, and copies those of the given pages that differ from the parent's.
func (w *Writer) add(ctx context.Context, p *savedPart, pages []uint32, read Transfer) error {
	w.parts = append(slices.DeleteFunc(w.parts, func(other *savedPart) bool { return other.Name == p.Name }), p)
	s := &scan{writer: w, part: p.part, pages: pages, known: w.pagesBelow(p.Name), read: read}
	work, ctx := errgroup.WithContext(ctx)
	for range min(workers, len(pages)/framePages+1) {
		work.Go(func() error { return s.run(ctx) })
	}
	return work.Wait()
}

// scan compares one part with the parent's. Several goroutines run it, and each takes the next batch of pages.
type scan struct {
	writer *Writer
	pages  []uint32
	known  view
	read   Transfer
	next   atomic.Int64

	mu   sync.Mutex
	part *part
}

func (s *scan) run(ctx context.Context) error {
	buffer := scratches.Get().(*scratch)
	defer scratches.Put(buffer)
	var filling *stagedFrame
	var sum digest
	for ctx.Err() == nil {
		batch := s.nextBatch()
		if len(batch) == 0 {
			s.submit(filling)
			return nil
		}
		if err := s.readBatch(batch, buffer); err != nil {
			return err
		}
		for slot, page := range batch {
			data := buffer[slot*PageSize:][:PageSize]
			s.writer.digests.Seal(sum[:0], digestNonce, nil, data)
			if at, found := s.known[page]; found && at.digest() == sum {
				continue
			}
			if filling == nil {
				var err error
				if filling, err = s.writer.staging.take(); err != nil {
					return err
				}
			}
			filling.Pages = append(filling.Pages, page)
			filling.Digests = append(filling.Digests, sum[:]...)
			filling.data = append(filling.data, data...)
			if len(filling.Pages) == framePages {
				s.submit(filling)
				filling = nil
			}
		}
	}
	return context.Cause(ctx)
}

// nextBatch returns up to a frame's worth of pages that no goroutine has taken. It is empty at the end.
func (s *scan) nextBatch() []uint32 {
	end := int(s.next.Add(framePages))
	return s.pages[min(end-framePages, len(s.pages)):min(end, len(s.pages))]
}

// readBatch reads some pages into buffer. It pads a part's last page with zeros.
func (s *scan) readBatch(batch []uint32, buffer *scratch) error {
	var places []disk.Extent
	var total int64
	for _, page := range batch {
		length := min(PageSize, s.part.Size-int64(page)*PageSize)
		places = disk.AppendExtent(places, int64(page)*PageSize, length)
		total += length
	}
	clear(buffer[total : len(batch)*PageSize])
	return s.read(places, buffer[:total])
}

// submit adds a frame, if there is one, to the part, and queues it to be written.
func (s *scan) submit(f *stagedFrame) {
	if f == nil {
		return
	}
	s.mu.Lock()
	s.part.Frames = append(s.part.Frames, f.frame)
	s.mu.Unlock()
	s.writer.staging.add(f)
}
