package profile

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
	"cubby/internal/sys/syncx"
)

const (
	// scheduleInterval is how often the schedule looks for a profile that is due.
	scheduleInterval = time.Second
	// retryDelay follows a refresh that has failed, or that has found an exclusive profile in use.
	retryDelay = time.Minute
)

// RunSchedule refreshes profiles when they are due, until ctx ends. The times are stored, so a restart misses none.
func (m *Manager) RunSchedule(ctx context.Context) {
	var refreshes sync.WaitGroup
	defer refreshes.Wait()
	// Half of the slots for login sandboxes are left to the tasks that are waiting.
	slots := syncx.NewSemaphore(m.slots.size / 2)
	for {
		release, err := slots.Acquire(ctx)
		if err != nil {
			return
		}
		p, err := m.claimDueProfile(ctx)
		if err != nil {
			release()
			m.logIfInternal(ctx, err)
			if err := syncx.Sleep(ctx, scheduleInterval); err != nil {
				return
			}
			continue
		}
		// A busy profile is due again after the retry delay, unless its job sets another time.
		if m.hasRunningJob(p.ID) {
			release()
			continue
		}
		refreshes.Go(func() {
			defer release()
			_, err := m.runJob(ctx, jobSpec{p.Binding(), time.Now(), jobLockOnly}, (*job).refreshIfDue)
			m.logIfInternal(ctx, err)
		})
	}
}

// claimDueProfile returns the profile whose refresh is longest overdue, or store.ErrNotFound if none is due.
// It first postpones that refresh, so that a profile which fails in any way cannot hold up the others.
func (m *Manager) claimDueProfile(ctx context.Context) (core.Profile, error) {
	if m.fleet.Draining() {
		return core.Profile{}, store.ErrNotFound
	}
	id, err := m.store.Profiles.Due(ctx, now())
	if err != nil {
		return core.Profile{}, fmt.Errorf("look for a profile to refresh: %w", err)
	}
	var isDue bool
	p, err := m.amend(ctx, id, func(p *core.Profile) {
		isDue = !p.RefreshAt.IsZero() && !p.RefreshAt.After(now())
		if isDue {
			p.RefreshAt = now().Add(retryDelayOf(*p))
		}
	})
	if err != nil {
		return core.Profile{}, fmt.Errorf("claim a profile's refresh: %w", err)
	}
	if !isDue {
		return core.Profile{}, store.ErrNotFound // another host has claimed it first
	}
	return p, nil
}

// retryDelayOf returns retryDelay, or the profile's refresh interval if that is shorter.
func retryDelayOf(p core.Profile) time.Duration {
	return min(retryDelay, cmp.Or(p.Refresh, retryDelay))
}
