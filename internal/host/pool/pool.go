// Package pool keeps things that are slow to make ready for those who will ask.
//
// Each source has a shelf, whose items are all of the source's current version.
// An item leaves its shelf once, to a taker or to be discarded, and never comes back.
package pool

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// Make returns these when there is nothing to report.
var (
	// ErrNotNow is for a try that cost nothing, and may well succeed a little later.
	ErrNotNow = errors.New("not now")
	// ErrSpoiled is for an item that spoiled in the making.
	ErrSpoiled = errors.New("spoiled")
)

// Source is a template or a profile.
type Source struct{ Tenant, Template, ProfileID string }

// Version is what a source's items are copies of. The zero value is none.
type Version struct{ GenerationID, SnapshotID string }

// Item is one thing on a shelf.
type Item interface {
	// Spoiled reports whether it is of no more use. It must not block.
	Spoiled() bool
	Discard()
}

// Config is how a pool is stocked.
type Config[T Item] struct {
	// Each is for one source, and Total for all together.
	Each, Total int
	// Makers is how many are made at once.
	Makers int
	// Current is asked often.
	Current func(context.Context, Source) (Version, error)
	Make    func(context.Context, Source, Version) (T, error)
	// Busy reports whether making one now would slow down somebody who is waiting.
	Busy   func() bool
	Logger *slog.Logger
}

// Pool is safe for concurrent use.
type Pool[T Item] struct {
	Config[T]
	// work has the makers and the discards.
	work sync.WaitGroup
	bell chan struct{}

	mu      sync.Mutex
	shelves map[Source]*shelf[T]
	makers  map[*maker]bool
	// leaving has a channel for each item that is being discarded, which is then closed.
	leaving map[chan struct{}]Source
}

type shelf[T Item] struct {
	version           Version
	ready             []T
	usedAt, checkedAt time.Time
	// kept ones stay, however long they are unused.
	kept      bool
	notBefore time.Time
	failures  int
}

// maker is an item in the making. What it makes after it has been stopped is discarded before it is done.
type maker struct {
	source Source
	stop   context.CancelFunc
	done   chan struct{}
}

// New returns an empty pool, which Run stocks.
func New[T Item](config Config[T]) *Pool[T] {
	return &Pool[T]{
		Config: config, bell: make(chan struct{}, 1),
		shelves: map[Source]*shelf[T]{}, makers: map[*maker]bool{}, leaving: map[chan struct{}]Source{},
	}
}

// Keep has a source stocked whether or not it is used.
func (p *Pool[T]) Keep(source Source) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shelfOf(source).kept = true
}

func (p *Pool[T]) shelfOf(source Source) *shelf[T] {
	if p.shelves[source] == nil {
		p.shelves[source] = &shelf[T]{}
	}
	return p.shelves[source]
}

// Take returns an item of just that version, if one is ready. Either way, the source is stocked from then on.
func (p *Pool[T]) Take(source Source, version Version) (item T, ok bool) {
	if p.Each == 0 || p.Total == 0 {
		return item, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s, now := p.shelfOf(source), time.Now()
	s.usedAt = now
	// Its taker gets the processors first. Later ones do not put that off, or a stream of them would for ever.
	if now.After(s.notBefore.Add(headStart)) {
		s.notBefore = now.Add(headStart)
	}
	at := slices.IndexFunc(s.ready, func(item T) bool { return !item.Spoiled() })
	if at < 0 || s.version != version {
		return item, false
	}
	item = s.ready[at]
	s.ready, s.failures = slices.Delete(s.ready, at, at+1), 0
	return item, true
}

// Drain returns when nothing is left of a source's items, whole or half made.
func (p *Pool[T]) Drain(source Source) {
	p.mu.Lock()
	p.dropShelf(source)
	var pending []chan struct{}
	for m := range p.makers {
		if m.source == source {
			pending = append(pending, m.done)
		}
	}
	for gone, of := range p.leaving {
		if of == source {
			pending = append(pending, gone)
		}
	}
	p.mu.Unlock()
	for _, done := range pending {
		<-done
	}
}

// Ready counts the items that could be taken.
func (p *Pool[T]) Ready() (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.shelves {
		count += len(s.ready)
	}
	return count
}

// Ring has the pool look at its shelves at once, as when an item has spoiled. It does not block.
func (p *Pool[T]) Ring() {
	select {
	case p.bell <- struct{}{}:
	default:
	}
}
