package snapshot

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAPoolGivesEachPageBackAndStoresOnlyNewOnes(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		ctx, store := context.Background(), newStore(r, t.TempDir(), "k")
		var parent *Snapshot
		var before []uint64
		for step := range rapid.IntRange(1, 4).Draw(r, "captures") {
			seeds := rapid.SliceOfN(rapid.Uint64Range(0, 300), 0, 2*framePages+9).Draw(r, "pages")
			// Behind a page that is not to be saved.
			file, numbers := make([]byte, PageSize), []uint32{}
			for i, seed := range seeds {
				file, numbers = append(file, content(0, seed)...), append(numbers, uint32(i+1))
			}
			id := fmt.Sprint("snap-", step)
			w, err := store.Begin(ctx, id, Options{Parent: parent})
			check(r, err)
			builtOn := parent != nil && len(w.below) == len(parent.layers)
			places, err := w.SavePool(ctx, "memory", bytes.NewReader(file), numbers)
			check(r, err)
			summary, err := w.Commit(ctx)
			check(r, err)
			check(r, w.Close())
			parent, err = store.Open(id, summary.Checksum)
			check(r, err)
			defer parent.Close()

			pool, err := parent.LoadBytes(ctx, "memory")
			check(r, err)
			for i, seed := range seeds {
				if !bytes.Equal(pool[places[i]*PageSize:][:PageSize], content(0, seed)) {
					r.Fatalf("page %d is not at its place, %d", i, places[i])
				}
			}
			distinct := slices.Compact(slices.Sorted(slices.Values(seeds)))
			fresh := slices.DeleteFunc(slices.Clone(distinct), func(seed uint64) bool { return builtOn && slices.Contains(before, seed) })
			stored := 0
			for _, f := range parent.top().framesOf("memory") {
				stored += len(f.Pages)
			}
			if stored > len(distinct) || (builtOn && stored != len(fresh)) || summary.Held["memory"] != int64(len(distinct))*PageSize {
				r.Fatalf("of %d distinct pages %d are new, and it stored %d and holds %d bytes", len(distinct), len(fresh), stored, summary.Held["memory"])
			}
			before = distinct
		}
	})
}
