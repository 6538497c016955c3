// Package pool keeps machines restored, warm and paused, so that a create only has to hand one out.
//
// Each template and each profile that is in use is a source, and has a stock of machines of its current version.
package pool

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/host/launch"
	"cubby/internal/host/snapshots"
	"cubby/internal/host/template"
	"cubby/internal/storage/store"
)

// quietTime is how long after its last call a sandbox still counts as working. It spans the gap between the calls
// of a script.
const quietTime = 300 * time.Millisecond

// Config is what a Pool works with.
type Config struct {
	// Each is how many machines one template or profile has, and Total bounds those of all together.
	Each, Total int
	// FollowsDemand lets a template or a profile have more than Each, for as many as its recent bursts needed.
	FollowsDemand bool
	Store         *store.Store
	Templates     *template.Catalog
	Pins          *snapshots.Pins
	Launcher      *launch.Launcher
	Ledger        *capacity.Ledger
	Logger        *slog.Logger
	// Draining reports whether this host is being emptied. It then keeps no machines.
	Draining func() bool
	// Starting counts the machines that callers are waiting for. Those get the processors first.
	Starting func() int
	// Working counts the sandboxes that are in use, or were within the given time. Builds yield to them for a while.
	Working func(within time.Duration) int
}

// Profiles says which snapshot of a profile is worth keeping ready.
type Profiles interface {
	// SnapshotToPool returns the snapshot that a profile's next fork would start from, or "" to keep none ready.
	SnapshotToPool(ctx context.Context, profileID string) (string, error)
}

// Pool holds a host's ready machines. It is safe for concurrent use.
type Pool struct {
	config    Config
	profiles  Profiles
	inventory *inventory[*Machine]
}

// New returns an empty pool, which Run fills.
func New(config Config) *Pool {
	p := &Pool{config: config}
	// A build keeps about two processors busy, and so does a task.
	maxBuilds := max(1, runtime.NumCPU()/2)
	p.inventory = newInventory(inventoryConfig[*Machine]{
		each:          config.Each,
		total:         config.Total,
		followsDemand: config.FollowsDemand,
		maxBuilds:     maxBuilds,
		current:       p.currentVersion,
		build:         p.build,
		busy:          func() bool { return config.Starting() >= maxBuilds },
		tasksRunning:  func() bool { return config.Working(quietTime) >= maxBuilds },
		logger:        config.Logger,
	})
	return p
}

// Run fills the pool until ctx ends, and then discards every machine.
func (p *Pool) Run(ctx context.Context, profiles Profiles) {
	p.profiles = profiles
	p.inventory.run(ctx)
}

// KeepReady has the pool stock a built-in template, even while nobody uses it.
func (p *Pool) KeepReady(templateName string) {
	p.inventory.makePermanent(templateSource("", templateName))
}

// Ready counts the machines that could be taken.
func (p *Pool) Ready() int { return p.inventory.countReady() }

// DrainProfile returns when the pool has no machine with a profile's login, whether ready or half built.
func (p *Pool) DrainProfile(profileID string) { p.inventory.drain(source{profileID: profileID}) }

// Take returns a machine for a new sandbox, or nil if the pool has no copy of just what the sandbox starts from.
// From is the zero value for a template. The caller must have its own place on the host for the machine.
func (p *Pool) Take(record core.Sandbox, from core.Snapshot) *Machine {
	// A machine's drives are fixed when it is restored, so no pooled machine has volumes.
	if len(record.Volumes) > 0 || record.ForLogin {
		return nil
	}
	var of source
	switch {
	case from.ID == "":
		of = templateSource(record.Tenant, record.Template)
	case from.Kind == core.ProfileSnapshot:
		of = source{profileID: from.ProfileID}
	default:
		return nil
	}
	taken, ok := p.inventory.take(of, version{generationID: record.GenerationID, snapshotID: from.ID})
	if !ok {
		return nil
	}
	taken.leavePool()
	return taken
}

// templateSource names a template. All tenants share the stock of a built-in template.
func templateSource(tenant, name string) source {
	if template.IsBuiltIn(name) {
		tenant = ""
	}
	return source{tenant: tenant, template: name}
}

// currentVersion says what a create would start from now.
func (p *Pool) currentVersion(ctx context.Context, of source) (version, error) {
	if p.config.Draining() {
		return version{}, nil
	}
	if of.profileID == "" {
		lease, baked, err := p.config.Templates.Baked(ctx, of.tenant, of.template)
		if baked {
			lease.Release()
		}
		return version{generationID: lease.Generation.ID}, err
	}
	snapshotID, err := p.profiles.SnapshotToPool(ctx, of.profileID)
	if err != nil || snapshotID == "" {
		return version{}, err
	}
	from, err := p.config.Store.Snapshots.GetIncludingDeleted(ctx, snapshotID)
	if err != nil {
		return version{}, fmt.Errorf("read the profile's snapshot: %w", err)
	}
	return version{generationID: from.GenerationID, snapshotID: snapshotID}, nil
}
