package snapshot

import "slices"

// view says where each page of a part is, in a chain of layers.
type view map[uint32]place

type place struct {
	frame *frame
	slot  int
}

func (p place) digest() digest { return digest(p.frame.Digests[p.slot*digestSize:]) }

// fold lays a chain's layers over each other, from the oldest.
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

func (v view) uses(f *frame) bool {
	return slices.ContainsFunc(f.Pages, func(page uint32) bool { return v[page].frame == f })
}
