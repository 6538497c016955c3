package snapshots

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestAStalledRemovalDelaysOnlyItsOwnSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pins
		remove := func(id string, work func()) bool {
			removed, err := p.UnlessPinned(id, func() error { work(); return nil })
			if err != nil {
				t.Error(err)
			}
			return removed
		}
		stall := make(chan struct{})
		go remove("stalled", func() { <-stall })
		synctest.Wait()

		release := p.Add("other")
		if remove("other", func() {}) {
			t.Error("a pinned snapshot was removed")
		}
		release()
		if !remove("other", func() {}) {
			t.Error("an unpinned snapshot was kept")
		}
		if remove("stalled", func() {}) {
			t.Error("one snapshot had two removals at once")
		}

		var pinned atomic.Bool
		go func() {
			p.Add("stalled")
			pinned.Store(true)
		}()
		synctest.Wait()
		if pinned.Load() {
			t.Error("a snapshot was pinned while it was being removed")
		}
		close(stall)
		synctest.Wait()
		if !pinned.Load() {
			t.Error("the pin still waits after the removal")
		}
	})
}
