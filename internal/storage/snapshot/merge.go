package snapshot

import (
	"cmp"
	"context"
	"slices"
)

// MaxLayers bounds the chain of a capture.
const MaxLayers = 8

// worthKeeping returns the layers that a capture should lie on. What it still
// needs of the others, it takes from the machine again: that merges them into
// its own layer, and mends a damaged one too.
func (s *Snapshot) worthKeeping(ctx context.Context, distrust bool) []*layer {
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
		return 2*needed[l] <= stored || !s.isWhole(ctx, l, distrust)
	})
	for len(kept) >= MaxLayers {
		smallest := slices.MinFunc(kept, func(a, b *layer) int { return cmp.Compare(needed[a], needed[b]) })
		kept = slices.DeleteFunc(kept, func(l *layer) bool { return l == smallest })
	}
	return kept
}
