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

const makeTime = 300 * time.Millisecond

type item struct {
	source  Source
	version Version
	spoiled atomic.Bool
	// ends counts its hand-outs and its discards.
	ends atomic.Int64
}

func (i *item) Spoiled() bool { return i.spoiled.Load() }

func (i *item) Discard() { i.ends.Add(1) }

// workshop is a running pool, with all that it has made.
type workshop struct {
	*Pool[*item]
	stop          func()
	busy, failing atomic.Bool
	tries         atomic.Int64

	state    sync.Mutex
	versions map[Source]int
	made     []*item
}

func newWorkshop(t *testing.T, each, total int) *workshop {
	w := &workshop{versions: map[Source]int{}}
	w.Pool = New(Config[*item]{
		Each: each, Total: total, Makers: 2, Busy: w.busy.Load, Make: w.make, Logger: slog.New(slog.DiscardHandler),
		Current: func(_ context.Context, source Source) (Version, error) { return w.current(source), nil },
	})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { w.Run(ctx) })
	w.stop = func() { cancel(); running.Wait() }
	t.Cleanup(w.stop)
	return w
}

// make does not heed its context, as a restore that is nearly done would not.
func (w *workshop) make(_ context.Context, source Source, version Version) (*item, error) {
	if w.tries.Add(1); w.failing.Load() {
		return nil, errors.New("it fails")
	}
	made := &item{source: source, version: version}
	w.state.Lock()
	w.made = append(w.made, made)
	w.state.Unlock()
	time.Sleep(makeTime)
	return made, nil
}

func (w *workshop) current(source Source) Version {
	w.state.Lock()
	defer w.state.Unlock()
	return Version{GenerationID: fmt.Sprint(w.versions[source])}
}

func (w *workshop) renew(source Source) {
	w.state.Lock()
	defer w.state.Unlock()
	w.versions[source]++
}

func (w *workshop) take(source Source) *item {
	taken, ok := w.Take(source, w.current(source))
	if ok {
		taken.ends.Add(1)
	}
	return taken
}

// left returns the items that have been neither taken nor discarded.
func (w *workshop) left(of ...Source) (items []*item) {
	w.state.Lock()
	defer w.state.Unlock()
	for _, made := range w.made {
		if made.ends.Load() == 0 && (len(of) == 0 || made.source == of[0]) {
			items = append(items, made)
		}
	}
	return items
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

var shop, bank = Source{ProfileID: "shop"}, Source{ProfileID: "bank"}

func TestASourceIsStockedFromItsFirstUseUntilItIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorkshop(t, 2, 9)
		w.Keep(bank)
		if w.take(shop) != nil {
			t.Error("one was ready before any use")
		}
		if pass(5 * time.Second); w.Ready() != 4 || w.take(shop) == nil || w.take(shop) == nil || w.take(shop) != nil {
			t.Errorf("each did not have two, and %d are ready", w.Ready())
		}
		if pass(shelfLife + time.Second); len(w.left(shop)) != 0 || len(w.left(bank)) != 2 {
			t.Errorf("unused, one has %d and the kept one %d", len(w.left(shop)), len(w.left(bank)))
		}
	})
}

func TestMakingWaitsForAQuietHostAndBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorkshop(t, 1, 1)
		w.busy.Store(true)
		w.Keep(shop)
		if pass(time.Minute); w.tries.Load() != 0 {
			t.Error("it made one on a busy host")
		}
		w.failing.Store(true)
		w.busy.Store(false)
		// After 0, 2, 6, 14 and 30 seconds.
		if pass(time.Minute); w.tries.Load() != 5 {
			t.Errorf("it tried %d times in a minute", w.tries.Load())
		}
		w.failing.Store(false)
		w.renew(shop)
		if pass(checkInterval + 2*makeTime); w.Ready() != 1 {
			t.Error("a new version was not tried at once")
		}
	})
}

func TestItemsThatKeepSpoilingAreMadeLessAndLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorkshop(t, 1, 1)
		w.Keep(shop)
		for range 600 {
			pass(100 * time.Millisecond)
			for _, left := range w.left() {
				left.spoiled.Store(true)
			}
		}
		if w.tries.Load() != 5 {
			t.Errorf("it made %d in a minute", w.tries.Load())
		}
	})
}

func TestMoreSourcesThanPlacesDoNotPushEachOtherOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, hits := newWorkshop(t, 1, 2), 0
		for i := range 30 {
			if w.take(Source{Template: fmt.Sprint(i % 3)}) != nil {
				hits++
			}
			pass(10 * time.Second)
		}
		if wasted := len(w.made) - hits - w.Ready(); hits < 18 || wasted != 0 {
			t.Errorf("%d of 30 found one, and %d were made for nothing", hits, wasted)
		}
		pass(tenure)
		w.take(shop)
		if pass(5 * time.Second); w.take(shop) == nil {
			t.Error("a newcomer got no place from those that are out of use")
		}
	})
}

func TestEachItemEndsOnceWhateverHappens(t *testing.T) {
	const each, total = 2, 3
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			w, random, taken := newWorkshop(t, each, total), rand.New(rand.NewPCG(seed, 0)), 0
			for range 200 {
				source := Source{Template: fmt.Sprint(random.IntN(3))}
				switch left := w.left(source); random.IntN(8) {
				case 0:
					w.renew(source)
				case 1:
					if w.Drain(source); len(w.left(source)) > 0 {
						t.Fatalf("seed %d: an item outlived a drain", seed)
					}
				case 2:
					if len(left) > 0 {
						left[0].spoiled.Store(true)
					}
				default:
					if got := w.take(source); got != nil {
						if taken++; got.source != source || got.version != w.current(source) || got.Spoiled() {
							t.Fatalf("seed %d: asked for %v, and got %+v", seed, source, got)
						}
					}
				}
				if pass(time.Duration(random.IntN(1000)) * time.Millisecond); len(w.left()) > total || len(w.left(source)) > each {
					t.Fatalf("seed %d: it holds %d, and %d of one source", seed, len(w.left()), len(w.left(source)))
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
