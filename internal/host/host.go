// Package host runs the sandboxes of one machine, and keeps their snapshots and volumes.
//
// Host connects the packages below this one, each of which owns its state. The methods of Host itself are the
// operations that need several of them: create, fork, reset, delete and export.
package host

import (
	"context"
	"log/slog"
	"sync"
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
	"cubby/internal/host/supervisor"
	"cubby/internal/host/template"
	"cubby/internal/host/volumes"
	"cubby/internal/machine/instance"
	"cubby/internal/network/egress"
	"cubby/internal/storage/chunkstore"
	"cubby/internal/storage/snapshot"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
	"cubby/internal/sys/syncx"
)

// Config is what a host works with.
type Config struct {
	DataDir   string
	Key       seal.Key
	Store     *store.Store
	Templates *template.Catalog
	Instances instance.Launcher
	Ledger    *capacity.Ledger
	Egress    *egress.Manager
	Logger    *slog.Logger
	Observer  Observer
	// RequireReasons refuses anything that would outlive a task and has no reason.
	RequireReasons bool
	// MinIsolation keeps weaker machines from being adopted. The driver refuses to start them.
	MinIsolation core.Isolation
	// PoolEach machines are kept ready for each template and profile in use, and at most PoolTotal in all.
	PoolEach, PoolTotal int
	// PoolFollowsDemand lets a template or a profile have more than PoolEach after a burst.
	PoolFollowsDemand bool
	// Fleet and Peers are standalone.Fleet and NoPeers for a host that is by itself.
	Fleet Fleet
	Peers Peers
	// Bucket is nil for a host that has none. CacheBytes bounds the snapshots on disk that the bucket also has.
	Bucket     *chunkstore.Store
	CacheBytes int64
}

// Observer counts what happens on a host, for the server's metrics.
type Observer interface {
	supervisor.Observer
	// Happened is told the type of each event that has been stored.
	Happened(what core.EventType)
}

// Logins is what a host asks of profiles.
type Logins interface {
	supervisor.Logins
	pool.Profiles
	// SnapshotToResetTo returns the snapshot that takes the place of a profile's snapshot in a reset.
	// That is the same snapshot for as long as the profile keeps it.
	SnapshotToResetTo(ctx context.Context, binding core.Binding, snapshotID string) (string, error)
}

// Host is one machine's sandboxes, snapshots and volumes. It is safe for concurrent use.
type Host struct {
	Records   *records.Service
	Sandboxes *supervisor.Registry
	Snapshots *snapshots.Catalog
	Volumes   *volumes.Manager
	Network   *netpolicy.Service
	Pool      *pool.Pool
	Uploader  replica.Uploader

	config    Config
	logins    Logins
	retention retention.Rules
	launcher  *launch.Launcher
	collector *gc.Collector
	// ctx ends when the server stops.
	ctx   context.Context
	stop  context.CancelCauseFunc
	loops sync.WaitGroup
}

// New connects a host's parts, and starts nothing. Start must follow before any other call.
func New(config Config) *Host {
	h := &Host{config: config, retention: retention.Rules{Store: config.Store, RequireReasons: config.RequireReasons}}
	h.ctx, h.stop = context.WithCancelCause(context.Background())
	pins := &snapshots.Pins{}
	uploadWanted := syncx.NewSignal()
	snapshotFiles := &snapshot.Store{Dir: h.dir(snapshotsDir), Key: config.Key}
	volumeFiles := &volumes.Files{Dir: h.dir(volumesDir), Cached: config.Bucket != nil}
	replication := replica.Config{
		Bucket: config.Bucket, Store: config.Store, Snapshots: snapshotFiles, Volumes: volumeFiles,
		TransferDir: h.dir(transfersDir), Fleet: config.Fleet, ReleaseVolumeOn: config.Peers.ReleaseVolumeOn,
		Logger: config.Logger,
	}
	fetcher := replica.NewFetcher(replication)

	h.Records = records.New(h.ctx, records.Config{
		Store: config.Store, Logger: config.Logger, OnEvent: config.Observer.Happened,
		PollInterval: config.Fleet.Interval(),
	})
	h.collector = gc.New(gc.Config{
		Store: config.Store, Snapshots: snapshotFiles, Pins: pins, Volumes: volumeFiles, Templates: config.Templates,
		Logger: config.Logger, UploadWanted: uploadWanted,
	})
	h.Snapshots = snapshots.NewCatalog(snapshots.Config{
		Store: config.Store, Files: snapshotFiles, Pins: pins, Fetcher: fetcher, Ledger: config.Ledger,
		Retention: h.retention, Logger: config.Logger, Collect: h.collector.Collect,
	})
	h.Network = netpolicy.New(netpolicy.Config{
		Store: config.Store, Records: h.Records, Egress: config.Egress, Key: config.Key,
	})
	h.launcher = launch.New(launch.Config{
		Dir: h.dir(machinesDir), Instances: config.Instances, Templates: config.Templates, Snapshots: h.Snapshots,
		Volumes: volumeFiles, Fetcher: fetcher, Egress: config.Egress, Key: config.Key, Logger: config.Logger,
	})
	h.Pool = pool.New(pool.Config{
		Each: config.PoolEach, Total: config.PoolTotal, Store: config.Store, Templates: config.Templates, Pins: pins,
		Launcher: h.launcher, Ledger: config.Ledger, Logger: config.Logger, Draining: config.Fleet.Draining,
		FollowsDemand: config.PoolFollowsDemand,
		Starting:      func() int { return h.Sandboxes.Starting() },
		Working:       func(within time.Duration) int { return h.Sandboxes.Working(within) },
	})
	h.Sandboxes = supervisor.NewRegistry(h.ctx, supervisor.Config{
		Store: config.Store, Records: h.Records, Templates: config.Templates, Snapshots: h.Snapshots,
		Volumes: volumeFiles, Fetcher: fetcher, Launcher: h.launcher, Pool: h.Pool, Ledger: config.Ledger,
		Egress: config.Egress, Network: h.Network, Retention: h.retention, Collector: h.collector, Fleet: config.Fleet,
		Observer: config.Observer, Logger: config.Logger, UploadWanted: uploadWanted, MinIsolation: config.MinIsolation,
	})
	h.Volumes = volumes.NewManager(volumes.Config{
		Store: config.Store, Files: volumeFiles, Writers: h.Sandboxes, Fetcher: fetcher, Ledger: config.Ledger,
		Retention: h.retention, UploadWanted: uploadWanted,
	})
	h.Uploader = replica.NewUploader(replication, replica.Sources{
		Catalog: h.Snapshots, Manager: h.Volumes, Templates: config.Templates, Fetcher: fetcher, Wanted: uploadWanted,
		CacheBytes: config.CacheBytes, InUse: h.Sandboxes.Heads,
	})
	return h
}

// Start removes what a crash has left, takes over an earlier server's sandboxes, and starts the background loops.
// Close must follow, even if Start fails.
func (h *Host) Start(ctx context.Context, logins Logins) error {
	h.logins = logins
	if err := h.removeUnrecorded(ctx); err != nil {
		return err
	}
	if err := h.Sandboxes.Start(ctx, logins); err != nil {
		return err
	}
	h.loops.Go(func() { h.collector.Run(h.ctx) })
	h.loops.Go(func() { h.Pool.Run(h.ctx, logins) })
	h.loops.Go(func() { h.Uploader.Run(h.ctx) })
	return nil
}

// Close saves the sandboxes that are awake, and leaves their machines paused for the next server to adopt.
func (h *Host) Close() {
	h.stop(core.ErrStopping)
	h.Sandboxes.Close()
	h.loops.Wait()
	h.Uploader.Flush()
}

// Collect removes the snapshots, cloned volumes and template generations that nothing refers to.
func (h *Host) Collect() { h.collector.Collect() }
