package snapshots

import (
	"context"
	"errors"

	"cubby/internal/core"
	"cubby/internal/storage/snapshot"
)

// Open opens a snapshot's files. It first fetches a snapshot that this host does not have.
func (c *Catalog) Open(ctx context.Context, record core.Snapshot) (*snapshot.Snapshot, error) {
	unpin := c.Pin(record.ID)
	defer unpin()
	if err := c.config.Fetcher.FetchSnapshot(ctx, record); err != nil {
		return nil, err
	}
	return c.config.Files.Open(record.ID, record.Checksum)
}

// Verify reads all of a tenant's snapshot, and reports any damage.
func (c *Catalog) Verify(ctx context.Context, tenant, idOrName string) error {
	record, err := c.Get(ctx, tenant, idOrName)
	if err != nil {
		return err
	}
	unpin := c.Pin(record.ID)
	defer unpin()
	// A snapshot that was collected just before the pin must not pass for a damaged snapshot.
	if _, err := c.config.Store.Snapshots.GetIncludingDeleted(ctx, record.ID); err != nil {
		return explainMissing(idOrName, err)
	}
	return c.VerifyRecord(ctx, record)
}

// VerifyRecord is Verify for a snapshot that the caller has pinned, or that a sandbox refers to.
func (c *Catalog) VerifyRecord(ctx context.Context, record core.Snapshot) error {
	opened, err := c.Open(ctx, record)
	if err != nil {
		return ExplainDamage(record.ID, err)
	}
	defer opened.Close()
	err = opened.Verify(ctx)
	return ExplainDamage(record.ID, err)
}

// IsDamage reports whether an error says that a snapshot's files are damaged or missing.
func IsDamage(err error) bool {
	_, is := errors.AsType[*snapshot.DamageError](err)
	return is
}

// ExplainDamage turns damage into an error for users that names the snapshot. It leaves other errors alone.
func ExplainDamage(id string, err error) error {
	if damage, is := errors.AsType[*snapshot.DamageError](err); is {
		return core.Errorf(core.CodeSnapshotDamaged, "snapshot %s is damaged: %v", id, damage)
	}
	return err
}
