package pool

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

const (
	tick = 100 * time.Millisecond
	// checkInterval is how long a version that has been replaced may stay on its shelf.
	checkInterval = time.Second
	headStart     = 500 * time.Millisecond
	// shelfLife is how long a source is stocked after its last use.
	shelfLife          = time.Hour
	minRetry, maxRetry = 2 * time.Second, time.Minute
	// shelvesPerItem bounds the sources that are remembered, by the total.
	shelvesPerItem = 4
)

// Run stocks the pool until ctx ends, and then discards all.
func (p *Pool[T]) Run(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for p.Each > 0 && p.Total > 0 && ctx.Err() == nil {
		p.followVersions(ctx)
		p.restock(ctx)
		select {
		case <-ctx.Done():
		case <-p.bell:
		case <-ticker.C:
		}
	}
	p.mu.Lock()
	for source := range p.shelves {
		p.dropShelf(source)
	}
	p.mu.Unlock()
	p.work.Wait()
}

func (p *Pool[T]) followVersions(ctx context.Context) {
	p.mu.Lock()
	due := maps.Clone(p.shelves)
	maps.DeleteFunc(due, func(_ Source, s *shelf[T]) bool { return time.Since(s.checkedAt) < checkInterval })
	p.mu.Unlock()
	for source, s := range due {
		version, err := p.Current(ctx, source)
		p.mu.Lock()
		// After a drain the answer is about a shelf that has gone.
		if s.checkedAt = time.Now(); err == nil && p.shelves[source] == s && version != s.version {
			p.clear(source)
			s.version, s.failures, s.notBefore = version, 0, time.Time{}
		}
		p.mu.Unlock()
	}
}

func (p *Pool[T]) restock(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	sources := p.byUse()
	var shelves []holding
	for _, source := range sources {
		s := p.shelves[source]
		s.ready = slices.DeleteFunc(s.ready, func(item T) bool {
			spoiled := item.Spoiled()
			if spoiled {
				p.discard(source, item)
				s.backOff()
			}
			return spoiled
		})
		shelves = append(shelves, holding{ready: len(s.ready), idle: time.Since(s.usedAt), open: s.version != Version{} && time.Now().After(s.notBefore)})
	}
	for m := range p.makers {
		if at := slices.Index(sources, m.source); at >= 0 {
			shelves[at].making++
		}
	}
	if len(p.makers) >= p.Makers || p.Busy() {
		return
	}
	to, from := choose(shelves, p.Each, p.Total)
	if from >= 0 {
		s := p.shelves[sources[from]]
		p.discard(sources[from], s.ready[0])
		s.ready = slices.Delete(s.ready, 0, 1)
	}
	if to >= 0 {
		p.startMaker(ctx, sources[to])
	}
}

// byUse forgets the sources that have gone out of use, and returns the others, the last used first.
func (p *Pool[T]) byUse() (sources []Source) {
	for _, source := range slices.SortedFunc(maps.Keys(p.shelves), func(a, b Source) int { return p.shelves[b].usedAt.Compare(p.shelves[a].usedAt) }) {
		s := p.shelves[source]
		if crowded := len(sources) >= shelvesPerItem*p.Total && len(s.ready) == 0; !s.kept && (crowded || time.Since(s.usedAt) > shelfLife) {
			p.dropShelf(source)
		} else {
			sources = append(sources, source)
		}
	}
	return sources
}

func (p *Pool[T]) startMaker(ctx context.Context, source Source) {
	ctx, stop := context.WithCancel(ctx)
	s, m := p.shelves[source], &maker{source, stop, make(chan struct{})}
	p.makers[m] = true
	version := s.version
	p.work.Go(func() {
		defer close(m.done)
		defer stop()
		item, err := p.Make(ctx, source, version)
		p.mu.Lock()
		defer p.mu.Unlock()
		switch {
		case ctx.Err() != nil && err == nil:
			p.mu.Unlock()
			item.Discard()
			p.mu.Lock()
		case ctx.Err() != nil:
		case errors.Is(err, ErrNotNow):
			s.notBefore = time.Now().Add(minRetry)
		case errors.Is(err, ErrSpoiled):
			s.backOff()
		case err != nil:
			p.Logger.Warn("could not make a sandbox for the pool", "template", source.Template, "profile", source.ProfileID, "error", err, "retry_in", s.backOff().String())
		default:
			s.ready = append(s.ready, item)
		}
		delete(p.makers, m)
		p.Ring()
	})
}

// These are called with the lock held.

// backOff waits longer after each item that was made for nothing, until one is taken.
func (s *shelf[T]) backOff() time.Duration {
	retry := min(minRetry<<min(s.failures, 16), maxRetry)
	s.failures, s.notBefore = s.failures+1, time.Now().Add(retry)
	return retry
}

func (p *Pool[T]) dropShelf(source Source) {
	if p.shelves[source] != nil {
		p.clear(source)
		delete(p.shelves, source)
	}
}

func (p *Pool[T]) clear(source Source) {
	for m := range p.makers {
		if m.source == source {
			m.stop()
		}
	}
	for _, item := range p.shelves[source].ready {
		p.discard(source, item)
	}
	p.shelves[source].ready = nil
}

func (p *Pool[T]) discard(source Source, item T) {
	gone := make(chan struct{})
	p.leaving[gone] = source
	p.work.Go(func() {
		defer close(gone)
		item.Discard()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.leaving, gone)
	})
}
