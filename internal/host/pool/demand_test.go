package pool

import (
	"testing"
	"testing/synctest"
	"time"
)

// burst asks for that many items at once, and returns how many it got.
func (w *rig) burst(of source, size int) (hits int) {
	for range size {
		if w.takeCurrent(of) != nil {
			hits++
		}
	}
	return hits
}

func TestAStockGrowsToItsBurstsAndShrinksAfterThem(t *testing.T) {
	for _, test := range []struct {
		followsDemand bool
		total, want   int
	}{{true, 16, 8}, {true, 5, 5}, {false, 16, 1}} {
		synctest.Test(t, func(t *testing.T) {
			w := startRig(t, 1, test.total, test.followsDemand)
			w.burst(shop, 8)
			for range 3 {
				pass(10 * time.Second)
				if ready, hits := w.countReady(), w.burst(shop, 8); ready != test.want || hits != test.want {
					t.Errorf("%+v: %d were ready, and a burst got %d", test, ready, hits)
				}
			}
			for range demandMemory/time.Minute + 1 {
				pass(time.Minute)
				w.burst(shop, 1)
			}
			pass(10 * time.Second)
			if left := len(w.left()); left != 1 {
				t.Errorf("%+v: %d are left long after the last burst", test, left)
			}
		})
	}
}

func TestTakesThatBuildsKeepUpWithDoNotGrowAStock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, hits := startRig(t, 1, 16, true), 0
		for range 30 {
			hits += w.burst(shop, 1)
			pass(2 * time.Second)
		}
		if hits != 29 || w.countReady() != 1 {
			t.Errorf("%d of 30 found one, and %d are ready", hits, w.countReady())
		}
	})
}

func TestABuildYieldsToTasksForALimitedTime(t *testing.T) {
	for name, test := range map[string]struct {
		each           int
		taskTime, want time.Duration
	}{
		"until the task ends":    {1, 3 * time.Second, 3 * time.Second},
		"with nothing left":      {1, time.Hour, maxYieldIfEmpty},
		"with one more in stock": {2, time.Hour, maxYield},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newRig(t, test.each, 16)
			w.makePermanent(shop)
			pass(time.Minute)
			w.hasTasks.Store(true)
			time.AfterFunc(test.taskTime, func() { w.hasTasks.Store(false) })
			w.burst(shop, 1)
			pass(test.want - refillInterval)
			early := int(w.tries.Load()) - test.each
			pass(3 * refillInterval)
			if builds := int(w.tries.Load()) - test.each; early != 0 || builds != 1 {
				t.Errorf("%s: %d builds began early, and %d in time", name, early, builds)
			}
		})
	}
}

func TestTasksWithNoGapBetweenThemStillFindItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, hits := startRig(t, 1, 16, true), 0
		w.hasTasks.Store(true)
		for range 100 {
			hits += w.burst(shop, 1)
			pass(2 * time.Second)
		}
		if hits < 90 {
			t.Errorf("%d of 100 found one", hits)
		}
	})
}
