package pool

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	refillInterval = 100 * time.Millisecond
	// versionInterval is how long items of a version that has been replaced may stay in stock.
	versionInterval = time.Second
	// headStart is how long after a take the next build waits.
	headStart = 500 * time.Millisecond
	// A build waits for running tasks for at most these times, counted from when its stock fell short.
	// An empty stock waits less, because the next taker would find nothing.
	maxYield, maxYieldIfEmpty = 20 * time.Second, 5 * time.Second
	// maxIdle is how long a source is stocked after its last use.
	maxIdle            = time.Hour
	minRetry, maxRetry = 2 * time.Second, time.Minute
	// stocksPerItem bounds the sources that are remembered, as a multiple of the total.
	stocksPerItem = 4
)

// run refills the inventory until ctx ends, and then discards every item.
func (v *inventory[T]) run(ctx context.Context) {
	ticker := time.NewTicker(refillInterval)
	defer ticker.Stop()
	for v.enabled() && ctx.Err() == nil {
		v.followVersions(ctx)
		v.refill(ctx)
		select {
		case <-ctx.Done():
		case <-v.changed:
		case <-ticker.C:
		}
	}
	v.mu.Lock()
	for of := range v.stocks {
		v.removeStock(of)
	}
	v.mu.Unlock()
	v.background.Wait()
}

// followVersions empties each stock whose source has a new version.
func (v *inventory[T]) followVersions(ctx context.Context) {
	v.mu.Lock()
	due := maps.Clone(v.stocks)
	maps.DeleteFunc(due, func(_ source, s *stock[T]) bool { return time.Since(s.checkedAt) < versionInterval })
	v.mu.Unlock()
	for of, s := range due {
		current, err := v.current(ctx, of)
		v.mu.Lock()
		s.checkedAt = time.Now()
		// After a drain, the answer is about a stock that has gone.
		if err == nil && v.stocks[of] == s && current != s.version {
			v.emptyStock(of)
			s.version, s.failures, s.noBuildBefore = current, 0, time.Time{}
		}
		v.mu.Unlock()
	}
}

// refill starts at most one build, and discards another source's item if the build needs its place.
func (v *inventory[T]) refill(ctx context.Context) {
	v.mu.Lock()
	defer v.mu.Unlock()
	sources := v.pruneSources()
	tasksRunning := sync.OnceValue(v.tasksRunning)
	var levels []level
	for _, of := range sources {
		v.discardUnusable(of)
		v.followTarget(of)
		levels = append(levels, v.levelOf(of, tasksRunning))
	}
	if len(v.builds) >= v.maxBuilds || v.busy() {
		return
	}
	receiver, donor := choose(levels, v.total)
	if donor >= 0 {
		v.discardOldest(sources[donor])
	}
	if receiver >= 0 {
		v.startBuild(ctx, sources[receiver])
	}
}

// pruneSources forgets the sources that have gone out of use, and returns the others, the last used first.
func (v *inventory[T]) pruneSources() (kept []source) {
	lastUsedFirst := func(a, b source) int { return v.stocks[b].usedAt.Compare(v.stocks[a].usedAt) }
	for _, of := range slices.SortedFunc(maps.Keys(v.stocks), lastUsedFirst) {
		s := v.stocks[of]
		tooMany := len(kept) >= stocksPerItem*v.total && len(s.ready) == 0
		if !s.permanent && (tooMany || time.Since(s.usedAt) > maxIdle) {
			v.removeStock(of)
			continue
		}
		kept = append(kept, of)
	}
	return kept
}

func (v *inventory[T]) discardUnusable(of source) {
	s := v.stocks[of]
	s.ready = slices.DeleteFunc(s.ready, func(ready T) bool {
		if !ready.unusable() {
			return false
		}
		v.discardInBackground(of, ready)
		s.backOff()
		return true
	})
}

func (v *inventory[T]) discardOldest(of source) {
	s := v.stocks[of]
	v.discardInBackground(of, s.ready[0])
	s.ready = slices.Delete(s.ready, 0, 1)
}

func (v *inventory[T]) targetOf(s *stock[T]) int {
	if !v.followsDemand {
		return v.each
	}
	return max(v.each, s.demand.peak())
}

// followTarget discards the items that a stock no longer needs, and notes when it falls short.
func (v *inventory[T]) followTarget(of source) {
	s := v.stocks[of]
	target := v.targetOf(s)
	for len(s.ready) > target {
		v.discardOldest(of)
	}
	// In a full inventory, a stock that has its share cannot expect to reach its target.
	hasShare := len(s.ready) > 0 && v.readyInAll() >= v.total
	if len(s.ready) == target || hasShare {
		s.shortSince = time.Time{}
	} else if s.shortSince.IsZero() {
		s.shortSince = time.Now()
	}
}

// mayYield reports whether a stock is short, and can still let running tasks go first.
func (s *stock[T]) mayYield() bool {
	if len(s.ready) == 0 {
		return time.Since(s.shortSince) < maxYieldIfEmpty
	}
	return time.Since(s.shortSince) < maxYield
}

func (v *inventory[T]) levelOf(of source, tasksRunning func() bool) level {
	s := v.stocks[of]
	l := level{
		target:   v.targetOf(s),
		ready:    len(s.ready),
		idle:     time.Since(s.usedAt),
		mayBuild: s.version != version{} && time.Now().After(s.noBuildBefore),
	}
	if l.mayBuild && s.mayYield() {
		l.mayBuild = !tasksRunning()
	}
	for build := range v.builds {
		if build.source == of {
			l.building++
		}
	}
	return l
}

func (v *inventory[T]) startBuild(ctx context.Context, of source) {
	ctx, stop := context.WithCancel(ctx)
	build := &pendingBuild{source: of, stop: stop, done: make(chan struct{})}
	v.builds[build] = true
	s := v.stocks[of]
	wanted := s.version
	v.background.Go(func() {
		defer close(build.done)
		defer stop()
		built, err := v.build(ctx, wanted)
		v.mu.Lock()
		defer v.mu.Unlock()
		// A build is stopped under the lock, so a stopped build's item never gets into a stock.
		if ctx.Err() == nil {
			v.recordBuild(of, built, err)
		} else if err == nil {
			v.mu.Unlock()
			built.Discard()
			v.mu.Lock()
		}
		delete(v.builds, build)
		v.changed.Notify()
	})
}

func (v *inventory[T]) recordBuild(of source, built T, err error) {
	s := v.stocks[of]
	switch {
	case err == nil:
		s.ready = append(s.ready, built)
		s.demand.noteBuild()
	case errors.Is(err, errNoRoom):
		s.noBuildBefore = time.Now().Add(minRetry)
	case errors.Is(err, errUnusable):
		s.backOff()
	default:
		retry := s.backOff()
		v.logger.Warn("could not make a sandbox for the pool",
			"template", of.template, "profile", of.profileID, "error", err, "retry_in", retry.String())
	}
}

// backOff delays the next build, for longer after each item that was built for nothing.
func (s *stock[T]) backOff() time.Duration {
	retry := min(minRetry<<min(s.failures, 16), maxRetry)
	s.failures++
	s.noBuildBefore = time.Now().Add(retry)
	return retry
}
