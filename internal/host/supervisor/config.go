package supervisor

import (
	"log/slog"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/host/gc"
	"cubby/internal/host/launch"
	"cubby/internal/host/netpolicy"
	"cubby/internal/host/pool"
	"cubby/internal/host/records"
	"cubby/internal/host/replica"
	"cubby/internal/host/retention"
	"cubby/internal/host/snapshots"
	"cubby/internal/host/template"
	"cubby/internal/host/volumes"
	"cubby/internal/network/egress"
	"cubby/internal/storage/store"
	"cubby/internal/sys/syncx"
)

// Config is what supervisors work with. None of these parts ever waits for a supervisor.
type Config struct {
	Store     *store.Store
	Records   *records.Service
	Templates *template.Catalog
	Snapshots *snapshots.Catalog
	Volumes   *volumes.Files
	Fetcher   replica.Fetcher
	Launcher  *launch.Launcher
	Pool      *pool.Pool
	Ledger    *capacity.Ledger
	Egress    *egress.Manager
	Network   *netpolicy.Service
	Retention retention.Rules
	Collector *gc.Collector
	Fleet     Fleet
	Observer  Observer
	Logger    *slog.Logger
	// UploadWanted is notified when a snapshot or a volume has changed.
	UploadWanted syncx.Signal
	// MinIsolation keeps weaker machines from being adopted. The driver refuses to start them.
	MinIsolation core.Isolation
}

// Fleet is what supervisors need to know of this host's place in a fleet.
type Fleet interface {
	// Leased reports whether this host still holds its lease.
	Leased() bool
	// Interval is the time between two renewals of the lease.
	Interval() time.Duration
}

// Observer counts what supervisors do, for the server's metrics.
type Observer interface {
	// Started is told how long a create, a fork, a wake, a reset or a recovery took.
	Started(reason string, elapsed time.Duration)
	// Captured is told how long a capture halted the guest, and how many bytes it added.
	Captured(kind core.SnapshotKind, pause time.Duration, bytes int64)
	// Ended is told the event with which a sandbox ended.
	Ended(how core.EventType)
}
