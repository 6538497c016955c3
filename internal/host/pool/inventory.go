package pool

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"cubby/internal/sys/syncx"
)

// An inventory's build function returns these when there is nothing to log.
var (
	// errNoRoom is for a try that cost nothing, and may well succeed a little later.
	errNoRoom = errors.New("the host has no room to spare")
	// errUnusable is for an item that became unusable while it was built.
	errUnusable = errors.New("the machine was lost while it was prepared")
)

// source is a template or a profile.
type source struct{ tenant, template, profileID string }

// version is what a source's items are copies of. The zero value is none.
type version struct{ generationID, snapshotID string }

// item is a Machine, or a stand-in for it in tests.
type item interface {
	// unusable must not block.
	unusable() bool
	Discard()
}

// inventoryConfig says how an inventory is filled.
type inventoryConfig[T item] struct {
	// each is how many items one source has, and total bounds those of all sources together.
	each, total int
	// followsDemand lets a source have more than each, for as many as its takers have lately needed.
	followsDemand bool
	// maxBuilds is how many items are built at once.
	maxBuilds int
	// current is called about once a second for each source.
	current func(context.Context, source) (version, error)
	build   func(context.Context, version) (T, error)
	// busy reports whether a build now would slow down a caller who is waiting.
	busy func() bool
	// tasksRunning reports whether a build now would take processors from running tasks.
	tasksRunning func() bool
	logger       *slog.Logger
}

// inventory decides how many items each source has ready, and when they are built and discarded.
// An item leaves the inventory once, to a taker or to be discarded, and never comes back.
// It is safe for concurrent use.
type inventory[T item] struct {
	inventoryConfig[T]
	// background has the builds and the discards.
	background sync.WaitGroup
	// changed makes the refill loop run at once.
	changed syncx.Signal

	mu     sync.Mutex
	stocks map[source]*stock[T]
	builds map[*pendingBuild]bool
	// discards has a channel for each item that is being discarded. The channel is closed when the item has gone.
	discards map[chan struct{}]source
}

// stock is one source's ready items, which are all of one version.
type stock[T item] struct {
	version           version
	ready             []T
	usedAt, checkedAt time.Time
	// permanent stocks stay, however long they are unused.
	permanent     bool
	noBuildBefore time.Time
	// failures counts the items that were built for nothing since the last was taken.
	failures int
	demand   demand
	// shortSince, unless zero, is since when the stock has been below its target.
	shortSince time.Time
}

// pendingBuild is an item that is being built. If the build is stopped, the item is discarded before done is closed.
type pendingBuild struct {
	source source
	stop   context.CancelFunc
	done   chan struct{}
}

func newInventory[T item](config inventoryConfig[T]) *inventory[T] {
	return &inventory[T]{
		inventoryConfig: config,
		changed:         syncx.NewSignal(),
		stocks:          map[source]*stock[T]{},
		builds:          map[*pendingBuild]bool{},
		discards:        map[chan struct{}]source{},
	}
}

func (v *inventory[T]) enabled() bool { return v.each > 0 && v.total > 0 }

// makePermanent has a source stocked whether or not it is used.
func (v *inventory[T]) makePermanent(of source) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.stockOf(of).permanent = true
}

func (v *inventory[T]) stockOf(of source) *stock[T] {
	if v.stocks[of] == nil {
		v.stocks[of] = &stock[T]{}
	}
	return v.stocks[of]
}

// take returns an item of just that version, if one is ready. Either way, the source is stocked from then on.
func (v *inventory[T]) take(of source, wanted version) (taken T, ok bool) {
	if !v.enabled() {
		return taken, false
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	s, now := v.stockOf(of), time.Now()
	s.usedAt = now
	s.demand.noteTake(v.total)
	// The taker gets the processors first. Later takers do not extend the delay, or a stream of them would for ever.
	if now.After(s.noBuildBefore.Add(headStart)) {
		s.noBuildBefore = now.Add(headStart)
	}
	at := slices.IndexFunc(s.ready, func(candidate T) bool { return !candidate.unusable() })
	if at < 0 || s.version != wanted {
		return taken, false
	}
	taken = s.ready[at]
	s.ready = slices.Delete(s.ready, at, at+1)
	s.failures = 0
	return taken, true
}

// drain returns when nothing is left of a source's items, whether ready or half built.
func (v *inventory[T]) drain(of source) {
	v.mu.Lock()
	v.removeStock(of)
	var pending []chan struct{}
	for build := range v.builds {
		if build.source == of {
			pending = append(pending, build.done)
		}
	}
	for gone, owner := range v.discards {
		if owner == of {
			pending = append(pending, gone)
		}
	}
	v.mu.Unlock()
	for _, done := range pending {
		<-done
	}
}

// countReady counts the items that could be taken.
func (v *inventory[T]) countReady() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.readyInAll()
}

// The methods below are called with the lock held.

func (v *inventory[T]) readyInAll() (count int) {
	for _, s := range v.stocks {
		count += len(s.ready)
	}
	return count
}

func (v *inventory[T]) removeStock(of source) {
	if v.stocks[of] != nil {
		v.emptyStock(of)
		delete(v.stocks, of)
	}
}

// emptyStock stops a source's builds, and discards its ready items.
func (v *inventory[T]) emptyStock(of source) {
	for build := range v.builds {
		if build.source == of {
			build.stop()
		}
	}
	for _, ready := range v.stocks[of].ready {
		v.discardInBackground(of, ready)
	}
	v.stocks[of].ready = nil
}

func (v *inventory[T]) discardInBackground(of source, unwanted T) {
	gone := make(chan struct{})
	v.discards[gone] = of
	v.background.Go(func() {
		defer close(gone)
		unwanted.Discard()
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.discards, gone)
	})
}
