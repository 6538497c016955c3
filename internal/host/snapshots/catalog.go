// Package snapshots is the catalogue of a host's snapshots. It joins each snapshot's record in the store to its folder
// on disk, and pins the snapshots that are in use so that garbage collection leaves them alone.
package snapshots

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/capacity"
	"cubby/internal/host/retention"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/snapshot"
	"cubby/internal/storage/store"
)

// Fetcher gets snapshots from the bucket.
type Fetcher interface {
	// FetchSnapshot returns when a pinned snapshot's folder is on this host.
	FetchSnapshot(ctx context.Context, record core.Snapshot) error
}

// Config is what a Catalog works with.
type Config struct {
	Store     *store.Store
	Files     *snapshot.Store
	Pins      *Pins
	Fetcher   Fetcher
	Ledger    *capacity.Ledger
	Retention retention.Rules
	Logger    *slog.Logger
	// Collect removes the data that nothing refers to.
	Collect func()
}

// Catalog finds, reads, writes and deletes snapshots. It is safe for concurrent use.
type Catalog struct{ config Config }

// NewCatalog returns the catalogue of the snapshots in config's store and folder.
func NewCatalog(config Config) *Catalog { return &Catalog{config} }

// Retention says under which name, why and for how long a manual snapshot is kept. A zero TTL is for ever.
type Retention struct {
	Name, Reason string
	TTL          time.Duration
}

// Get returns a tenant's snapshot by id or by name.
func (c *Catalog) Get(ctx context.Context, tenant, idOrName string) (core.Snapshot, error) {
	record, err := c.config.Store.Snapshots.Get(ctx, tenant, idOrName)
	return record, explainMissing(idOrName, err)
}

// NotFound is the error for a snapshot that does not exist.
func NotFound(idOrName string) error {
	return core.Errorf(core.CodeSnapshotNotFound,
		"there is no snapshot %.80q; see yours with: cubby snapshot list", idOrName)
}

func explainMissing(idOrName string, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return NotFound(idOrName)
	}
	return err
}

// Pin keeps a snapshot from being collected until unpin. The snapshot need not exist yet.
func (c *Catalog) Pin(id string) (unpin func()) { return c.config.Pins.Add(id) }

// GetPinned is Get for a caller that will start from the snapshot, which counts as a use of the snapshot.
func (c *Catalog) GetPinned(ctx context.Context, tenant, idOrName string) (_ core.Snapshot, unpin func(), _ error) {
	record, err := c.Get(ctx, tenant, idOrName)
	if err != nil {
		return record, nil, err
	}
	unpin = c.Pin(record.ID)
	// This write also proves that the snapshot was not collected just before the pin.
	if err := c.config.Store.Snapshots.Touch(ctx, record.ID, core.Now()); err != nil {
		unpin()
		return record, nil, explainMissing(idOrName, err)
	}
	return record, unpin, nil
}

// List returns a tenant's snapshots, oldest first. A sandboxID narrows the list to that sandbox's snapshots, and
// beforeHost to the snapshots whose lineage had not yet contacted that host.
func (c *Catalog) List(ctx context.Context, tenant, sandboxID, beforeHost string) ([]core.Snapshot, error) {
	list, err := c.config.Store.Snapshots.List(ctx, tenant, sandboxID)
	if err != nil || beforeHost == "" {
		return list, err
	}
	host, err := gateway.CanonicalHost(beforeHost)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list, func(record core.Snapshot) bool { return record.MayHaveContacted(host) }), nil
}

// Validate refuses a name or a reason that a manual snapshot may not have.
func (c *Catalog) Validate(name, reason string) error {
	if err := core.ValidateSnapshotName(name); err != nil {
		return err
	}
	return c.config.Retention.RequireReason("a snapshot", reason)
}

// Update changes a snapshot's name, reason or expiry. A snapshot of any other kind becomes a manual snapshot.
func (c *Catalog) Update(
	ctx context.Context, tenant, idOrName string, change func(*core.Snapshot),
) (core.Snapshot, error) {
	record, err := c.Get(ctx, tenant, idOrName)
	if err != nil {
		return record, err
	}
	change(&record)
	record.Kind = core.ManualSnapshot
	if err := c.Validate(record.Name, record.Reason); err != nil {
		return record, err
	}
	err = c.config.Store.Snapshots.MakeManual(ctx, record)
	return record, explainMissing(idOrName, err)
}

// Delete removes a snapshot. Its forks run on, and its data stays for as long as they could be reset to it.
func (c *Catalog) Delete(ctx context.Context, tenant, idOrName string) error {
	record, err := c.Get(ctx, tenant, idOrName)
	if err != nil {
		return err
	}
	defer c.config.Collect()
	err = c.config.Store.Snapshots.Release(ctx, record.ID)
	return explainMissing(idOrName, err)
}
