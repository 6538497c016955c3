package snapshot

import (
	"slices"

	"cubby/internal/sys/disk"
)

// view says where each page of a part is, in a chain of layers.
type view map[uint32]place

// place is where a page is stored: in a frame, at an index of that frame's pages.
type place struct {
	frame *frame
	slot  int
}

func (p place) digest() digest { return digest(p.frame.Digests[p.slot*digestSize:]) }

// fold returns the view of a part that results from applying layers in order, oldest first.
func fold(layers []*layer, name string) view {
	total := 0
	for _, l := range layers {
		total += len(l.framesOf(name)) * framePages
	}
	pages := make(view, total)
	for _, l := range layers {
		p := l.part(name)
		if p == nil {
			// A part that was left out for a while starts afresh.
			clear(pages)
			continue
		}
		for _, page := range p.Dropped {
			delete(pages, page)
		}
		for _, f := range p.Frames {
			for slot, page := range f.Pages {
				pages[page] = place{f, slot}
			}
		}
	}
	return pages
}

// livePages takes a frame's data, and drops in place the pages that newer layers have replaced.
// It returns the other pages' extents and data. Size is the part's, whose last page may be short.
func (v view) livePages(f *frame, data []byte, size int64) (extents []disk.Extent, live []byte) {
	live = data[:0]
	for slot, page := range f.Pages {
		if v[page].frame != f {
			continue
		}
		offset := int64(page) * PageSize
		length := min(PageSize, size-offset)
		extents = disk.AppendExtent(extents, offset, length)
		live = append(live, data[slot*PageSize:][:length]...)
	}
	return extents, live
}

// uses reports whether any of a frame's pages is still current.
func (v view) uses(f *frame) bool {
	return slices.ContainsFunc(f.Pages, func(page uint32) bool { return v[page].frame == f })
}
