package pool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const buildTime = 300 * time.Millisecond

type testItem struct {
	version version
	lost    atomic.Bool
	// ends counts its hand-outs and its discards.
	ends atomic.Int64
}

func (i *testItem) unusable() bool { return i.lost.Load() }

func (i *testItem) Discard() { i.ends.Add(1) }

// rig is a running inventory, with every item that it has built.
type rig struct {
	*inventory[*testItem]
	stop                        func()
	hostBusy, hasTasks, failing atomic.Bool
	tries                       atomic.Int64

	state    sync.Mutex
	versions map[source]int
	made     []*testItem
}

func newRig(t *testing.T, each, total int) *rig { return startRig(t, each, total, false) }

func startRig(t *testing.T, each, total int, followsDemand bool) *rig {
	w := &rig{versions: map[source]int{}}
	w.inventory = newInventory(inventoryConfig[*testItem]{
		each: each, total: total, maxBuilds: 2, busy: w.hostBusy.Load, build: w.buildItem, logger: slog.New(slog.DiscardHandler),
		followsDemand: followsDemand, tasksRunning: w.hasTasks.Load,
		current: func(_ context.Context, of source) (version, error) { return w.versionOf(of), nil },
	})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { w.run(ctx) })
	w.stop = func() { cancel(); running.Wait() }
	t.Cleanup(w.stop)
	return w
}

// buildItem does not heed its context, as a restore that is nearly done would not.
func (w *rig) buildItem(_ context.Context, wanted version) (*testItem, error) {
	w.tries.Add(1)
	if w.failing.Load() {
		return nil, errors.New("it fails")
	}
	made := &testItem{version: wanted}
	w.state.Lock()
	w.made = append(w.made, made)
	w.state.Unlock()
	time.Sleep(buildTime)
	return made, nil
}

func (w *rig) versionOf(of source) version {
	w.state.Lock()
	defer w.state.Unlock()
	return version{generationID: fmt.Sprint(w.versions[of]), snapshotID: fmt.Sprint(of)}
}

func (w *rig) renew(of source) {
	w.state.Lock()
	defer w.state.Unlock()
	w.versions[of]++
}

func (w *rig) takeCurrent(of source) *testItem {
	taken, ok := w.take(of, w.versionOf(of))
	if ok {
		taken.ends.Add(1)
	}
	return taken
}

// left returns the items that have been neither taken nor discarded.
func (w *rig) left(of ...source) (items []*testItem) {
	w.state.Lock()
	defer w.state.Unlock()
	for _, made := range w.made {
		if made.ends.Load() == 0 && (len(of) == 0 || made.version.snapshotID == fmt.Sprint(of[0])) {
			items = append(items, made)
		}
	}
	return items
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

var shop, bank = source{profileID: "shop"}, source{profileID: "bank"}

func TestASourceIsStockedFromItsFirstUseUntilItIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newRig(t, 2, 9)
		w.makePermanent(bank)
		if w.takeCurrent(shop) != nil {
			t.Error("one was ready before any use")
		}
		pass(5 * time.Second)
		if w.countReady() != 4 || w.takeCurrent(shop) == nil || w.takeCurrent(shop) == nil || w.takeCurrent(shop) != nil {
			t.Errorf("each did not have two, and %d are ready", w.countReady())
		}
		pass(maxIdle + time.Second)
		if len(w.left(shop)) != 0 || len(w.left(bank)) != 2 {
			t.Errorf("unused, one has %d and the kept one %d", len(w.left(shop)), len(w.left(bank)))
		}
	})
}

func TestBuildingWaitsForAQuietHostAndBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newRig(t, 1, 1)
		w.hostBusy.Store(true)
		w.makePermanent(shop)
		pass(time.Minute)
		if w.tries.Load() != 0 {
			t.Error("it made one on a busy host")
		}
		w.failing.Store(true)
		w.hostBusy.Store(false)
		// After 0, 2, 6, 14 and 30 seconds.
		pass(time.Minute)
		if w.tries.Load() != 5 {
			t.Errorf("it tried %d times in a minute", w.tries.Load())
		}
		w.failing.Store(false)
		w.renew(shop)
		pass(versionInterval + 2*buildTime)
		if w.countReady() != 1 {
			t.Error("a new version was not tried at once")
		}
	})
}

func TestItemsThatKeepGettingLostAreBuiltLessAndLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newRig(t, 1, 1)
		w.makePermanent(shop)
		for range 600 {
			pass(100 * time.Millisecond)
			for _, left := range w.left() {
				left.lost.Store(true)
			}
		}
		if w.tries.Load() != 5 {
			t.Errorf("it made %d in a minute", w.tries.Load())
		}
	})
}

func TestMoreSourcesThanPlacesDoNotPushEachOtherOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, hits := newRig(t, 1, 2), 0
		for i := range 30 {
			if w.takeCurrent(source{template: fmt.Sprint(i % 3)}) != nil {
				hits++
			}
			pass(10 * time.Second)
		}
		if wasted := len(w.made) - hits - w.countReady(); hits < 18 || wasted != 0 {
			t.Errorf("%d of 30 found one, and %d were made for nothing", hits, wasted)
		}
		pass(protectedFor)
		w.takeCurrent(shop)
		pass(5 * time.Second)
		if w.takeCurrent(shop) == nil {
			t.Error("a newcomer got no place from those that are out of use")
		}
	})
}

func TestEachItemEndsOnceWhateverHappens(t *testing.T) {
	const each, total = 2, 3
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			followsDemand := seed%2 == 1
			w, random, taken := startRig(t, each, total, followsDemand), rand.New(rand.NewPCG(seed, 0)), 0
			for range 200 {
				of := source{template: fmt.Sprint(random.IntN(3))}
				switch left := w.left(of); random.IntN(8) {
				case 0:
					w.renew(of)
				case 1:
					w.drain(of)
					if len(w.left(of)) > 0 {
						t.Fatalf("seed %d: an item outlived a drain", seed)
					}
				case 2:
					if len(left) > 0 {
						left[0].lost.Store(true)
					}
				default:
					if got := w.takeCurrent(of); got != nil {
						taken++
						if got.version != w.versionOf(of) || got.unusable() {
							t.Fatalf("seed %d: asked for %v, and got %+v", seed, of, got)
						}
					}
				}
				pass(time.Duration(random.IntN(1000)) * time.Millisecond)
				if len(w.left()) > total || (len(w.left(of)) > each && !followsDemand) {
					t.Fatalf("seed %d: it holds %d, and %d of one source", seed, len(w.left()), len(w.left(of)))
				}
			}
			w.stop()
			for _, made := range w.made {
				if made.ends.Load() != 1 || taken == 0 {
					t.Fatalf("seed %d: an item ended %d times, and %d were taken", seed, made.ends.Load(), taken)
				}
			}
		})
	}
}
