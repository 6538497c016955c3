// Package host runs the sandboxes of one machine, and keeps their snapshots and volumes.
//
// A sandbox that is awake, or is being asked for something, has one goroutine, its
// keeper, which alone changes its machine and its record. Requests take turns on it.
// Whoever wants it ended cancels its context with the reason, so no two endings can race.
//
// All of persistence is two operations: capture, in capture.go, and start, in start.go.
package host

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host/capacity"
	"cubby/internal/host/pool"
	"cubby/internal/host/template"
	"cubby/internal/machine/instance"
	"cubby/internal/network/egress"
	"cubby/internal/storage/chunkstore"
	"cubby/internal/storage/snapshot"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// ErrStopping is the cause of calls that are cut short because the server stops.
var ErrStopping = core.Errorf(core.CodeNotReady, "the server is stopping; its sandboxes and their commands go on when it is back")

// Observer is told of what is worth counting.
type Observer interface {
	// Started is told how long a create, a fork, a wake, a reset or a recovery took.
	Started(occasion string, elapsed time.Duration)
	Captured(kind core.SnapshotKind, pause time.Duration, bytes int64)
	Happened(what core.EventType)
	Ended(how core.EventType)
}

// Config is what a host works with.
type Config struct {
	DataDir   string
	Key       seal.Key
	Store     *store.Store
	Templates *template.Catalog
	Launcher  instance.Launcher
	Ledger    *capacity.Ledger
	Warden    *egress.Warden
	Logger    *slog.Logger
	Observer  Observer
	// Logins returns the keeper of profiles for a host that is not open yet.
	Logins func(*Host) Logins
	// RequireReasons refuses anything that would outlive a task without one.
	RequireReasons bool
	// MinIsolation keeps weaker machines from being adopted. The driver refuses to start them.
	MinIsolation core.Isolation
	// PoolEach machines are kept ready for each template and profile in use, and at most PoolTotal in all.
	PoolEach, PoolTotal int
	// Fleet is nil for a host that is by itself, and Vault for one with no bucket. CacheBytes bounds the snapshots that are also in that.
	Fleet      *fleet.Member
	Vault      *chunkstore.Vault
	CacheBytes int64
}

// Host is safe for concurrent use.
type Host struct {
	Config
	ctx       context.Context
	stop      context.CancelCauseFunc
	keepers   sync.WaitGroup
	snapshots *snapshot.Store
	logins    Logins
	pool      *pool.Pool[*spare]
	// startSlots keeps a burst of starts from starving each other past their deadlines.
	startSlots  slots
	pins        pins
	volumeLocks locks
	followers   followers
	starts      starts
	// fetchLocks are never held while a keeper is waited for.
	fetchLocks locks
	uploads    uploads
	// collectWanted asks for a collection in the background.
	collectWanted chan struct{}
	// closed is set once no keeper is left.
	closed atomic.Bool

	mu   sync.Mutex
	live map[liveKey]*live
}

type liveKey struct{ tenant, id string }

// Open takes over the sandboxes that an earlier server left, and removes what a crash left.
func Open(ctx context.Context, config Config) (*Host, error) {
	h := &Host{
		Config: config, live: map[liveKey]*live{}, collectWanted: make(chan struct{}, 1),
		snapshots:  &snapshot.Store{Dir: filepath.Join(config.DataDir, "snapshots"), Key: config.Key},
		startSlots: make(slots, 2*runtime.NumCPU()),
		uploads:    uploads{bell: make(chan struct{}, 1), failed: map[string]failedUpload{}},
	}
	h.ctx, h.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	h.logins, h.pool = config.Logins(h), h.newPool()
	if err := h.recover(ctx); err != nil {
		h.Close()
		return nil, err
	}
	h.keepers.Go(h.expireSleepers)
	h.keepers.Go(h.removeOld)
	h.keepers.Go(func() { h.pool.Run(h.ctx) })
	if h.Vault != nil {
		h.keepers.Go(h.keepDurable)
	}
	if h.Fleet != nil {
		h.answerPeers()
		h.keepers.Go(h.roam)
	}
	return h, nil
}

// Close saves the sandboxes that are awake, and leaves them paused for the next server to adopt.
func (h *Host) Close() {
	h.mu.Lock()
	h.stop(ErrStopping)
	h.mu.Unlock()
	h.keepers.Wait()
	h.flush()
}

// Count returns how many sandboxes have, or are about to have, a machine.
func (h *Host) Count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.live)
}

func (h *Host) machineDir(id string) string { return filepath.Join(h.DataDir, "machines", id) }

// now is as exact as the store is.
func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// stored returns a sandbox in any status. Another tenant's looks just like none at all.
func (h *Host) stored(ctx context.Context, tenant, id string) (core.Sandbox, error) {
	record, err := h.Store.Sandbox(ctx, tenant, id)
	if errors.Is(err, store.ErrNotFound) {
		return record, core.Errorf(core.CodeNotFound, "there is no sandbox %.80q; see yours with: cubby sandbox list", id)
	}
	return record, err
}

// Get returns a sandbox that has not been deleted. That is no use of it, and does not wake it.
func (h *Host) Get(ctx context.Context, tenant, id string) (core.Sandbox, error) {
	record, err := h.stored(ctx, tenant, id)
	if err != nil || record.Status != core.Deleted {
		return record, err
	}
	events, err := h.Store.Events(ctx, id, 0)
	if err != nil {
		return record, err
	}
	reason := "it was deleted"
	if len(events) > 0 {
		reason = events[len(events)-1].Reason
	}
	return record, core.Errorf(core.CodeNotFound, "sandbox %s has ended: %s", id, reason)
}

// List returns a tenant's sandboxes, oldest first.
func (h *Host) List(ctx context.Context, tenant string) ([]core.Sandbox, error) {
	return h.Store.Sandboxes(ctx, tenant)
}

// Page returns the next of them after one, which may have been deleted within the last day.
func (h *Host) Page(ctx context.Context, tenant, afterID string, limit int) (_ []core.Sandbox, err error) {
	last := core.Sandbox{Tenant: tenant}
	if afterID != "" {
		if last, err = h.stored(ctx, tenant, afterID); err != nil {
			return nil, err
		}
	}
	return h.Store.SandboxesAfter(ctx, last, limit)
}

// requireReason enforces the operator's rule, for something that is to outlive a task.
func (h *Host) requireReason(what, reason string) error {
	if h.RequireReasons && strings.TrimSpace(reason) == "" {
		return core.Errorf(core.CodeReasonRequired, "this server keeps nothing without a reason; give one for %s", what)
	}
	return nil
}

func (h *Host) validateLifecycle(l core.Lifecycle) error {
	if !l.Lasting() {
		return nil
	}
	return h.requireReason("a sandbox that is persistent, hibernates or autosaves", l.Reason)
}
