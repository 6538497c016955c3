// Package host runs the sandboxes of one machine, from their restore to their end.
//
// Each sandbox has one goroutine, its keeper, which alone tears it down. Whoever
// wants it ended cancels its context with the reason, so no two endings can race.
package host

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"cubby/internal/capacity"
	"cubby/internal/instance"
	"cubby/internal/sandbox"
	"cubby/internal/store"
	"cubby/internal/template"
)

const (
	// endedRetention is how long an ended sandbox's events can be read.
	endedRetention = 24 * time.Hour
	forgetInterval = 10 * time.Minute
)

// ErrStopping is the cause of calls that are cut short because the server stops.
var ErrStopping = sandbox.Errorf(sandbox.CodeNotReady, "the server is stopping; its sandboxes and their commands run on")

// Observer is told of what is worth counting.
type Observer interface {
	Created(elapsed time.Duration)
	Ended(how sandbox.EventType)
}

// Config is what a host works with.
type Config struct {
	DataDir   string
	Store     *store.Store
	Templates *template.Catalog
	Launcher  instance.Launcher
	Ledger    *capacity.Ledger
	Logger    *slog.Logger
	Observer  Observer
}

// Host is safe for concurrent use.
type Host struct {
	Config
	ctx     context.Context
	stop    context.CancelCauseFunc
	keepers sync.WaitGroup
	// restoreSlots keeps a burst of creates from starving each other past their deadlines.
	restoreSlots chan struct{}

	mu   sync.Mutex
	live map[string]*live
}

// Open takes over the sandboxes that an earlier server left running, and removes the rest.
func Open(ctx context.Context, config Config) (*Host, error) {
	h := &Host{Config: config, live: map[string]*live{}, restoreSlots: make(chan struct{}, 2*runtime.NumCPU())}
	h.ctx, h.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := h.recover(ctx); err != nil {
		h.Close()
		return nil, err
	}
	h.keepers.Go(h.forgetEnded)
	return h, nil
}

// Close lets go of the running sandboxes, for the next server to adopt.
func (h *Host) Close() {
	h.mu.Lock()
	h.stop(ErrStopping)
	h.mu.Unlock()
	h.keepers.Wait()
}

// Count returns how many sandboxes have, or are about to have, a machine.
func (h *Host) Count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.live)
}

func (h *Host) machineDir(id string) string { return filepath.Join(h.DataDir, "machines", id) }

func (h *Host) forgetEnded() {
	for {
		if err := h.Store.ForgetSandboxes(h.ctx, time.Now().Add(-endedRetention)); err != nil {
			h.Logger.Error("could not remove old records", "error", err)
		}
		select {
		case <-h.ctx.Done():
			return
		case <-time.After(forgetInterval):
		}
	}
}

// find returns a tenant's sandbox if it has a keeper.
func (h *Host) find(tenant, id string) *live {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l := h.live[id]; l != nil && l.tenant == tenant {
		return l
	}
	return nil
}

// stored returns a sandbox in any status. Another tenant's looks just like none at all.
func (h *Host) stored(ctx context.Context, tenant, id string) (sandbox.Sandbox, error) {
	record, err := h.Store.Sandbox(ctx, tenant, id)
	if errors.Is(err, store.ErrNotFound) {
		return record, sandbox.Errorf(sandbox.CodeNotFound, "there is no sandbox %.80q; see yours with: cubby sandbox list", id)
	}
	return record, err
}

// Get returns a sandbox that has not been deleted. That is no use of it.
func (h *Host) Get(ctx context.Context, tenant, id string) (sandbox.Sandbox, error) {
	record, err := h.stored(ctx, tenant, id)
	if err != nil || record.Status != sandbox.Deleted {
		return record, err
	}
	events, err := h.Store.Events(ctx, id)
	if err != nil {
		return record, err
	}
	reason := "it was deleted"
	if len(events) > 0 {
		reason = events[len(events)-1].Reason
	}
	return record, sandbox.Errorf(sandbox.CodeNotFound, "sandbox %s has ended: %s", id, reason)
}

// List returns a tenant's sandboxes, oldest first.
func (h *Host) List(ctx context.Context, tenant string) ([]sandbox.Sandbox, error) {
	return h.Store.Sandboxes(ctx, tenant)
}
