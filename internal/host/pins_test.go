package host

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestAStalledRemovalDelaysOnlyItsOwnSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pins
		remove := func(id string, work func()) bool {
			return must(p.unlessPinned(id, func() error { work(); return nil }))
		}
		stall := make(chan struct{})
		go remove("stalled", func() { <-stall })
		synctest.Wait()

		release := p.add("other")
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
			p.add("stalled")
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
