package snapshot

import (
	"cmp"
	"context"
	"slices"
)

// MaxLayers bounds the number of layers in a capture.
const MaxLayers = 8

// reusableLayers returns the layers that a capture should build on: those that are intact, and of which more than half
// is still needed. The capture takes the other layers' pages from the machine again. That merges those layers into
// its own, and replaces a damaged layer too.
func (s *Snapshot) reusableLayers(ctx context.Context, reverify bool) []*layer {
	needed := map[*layer]int{}
	for _, p := range s.top().Parts {
		for _, at := range s.view(p.Name) {
			needed[at.frame.layer]++
		}
	}
	kept := slices.DeleteFunc(slices.Clone(s.layers), func(l *layer) bool {
		stored := 0
		for _, p := range l.Parts {
			for _, f := range p.Frames {
				stored += len(f.Pages)
			}
		}
		return 2*needed[l] <= stored || !s.isIntact(ctx, l, reverify)
	})
	for len(kept) >= MaxLayers {
		smallest := slices.MinFunc(kept, func(a, b *layer) int { return cmp.Compare(needed[a], needed[b]) })
		kept = slices.DeleteFunc(kept, func(l *layer) bool { return l == smallest })
	}
	return kept
}
