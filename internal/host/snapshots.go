package host

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/store"
)

// Keeping says how a manual snapshot is kept. A zero TTL is for ever.
type Keeping struct {
	Name, Reason string
	TTL          time.Duration
}

// ExpiryAfter returns the time at which a TTL that starts now runs out, or zero for none.
func ExpiryAfter(ttl time.Duration) time.Time {
	if ttl == 0 {
		return time.Time{}
	}
	return now().Add(ttl)
}

func (h *Host) validateKeeping(name, reason string) error {
	return cmp.Or(core.ValidateSnapshotName(name), h.requireReason("a snapshot", reason))
}

// TakeSnapshot saves a sandbox, which stays as it is.
func (h *Host) TakeSnapshot(ctx context.Context, tenant, id string, keeping Keeping) (taken core.Snapshot, err error) {
	if err := h.validateKeeping(keeping.Name, keeping.Reason); err != nil {
		return taken, err
	}
	err = h.do(ctx, tenant, id, func(l *live) (err error) {
		// The store would refuse it too, but only after all the work.
		if _, err := h.Store.Snapshot(l.ctx, tenant, keeping.Name); err == nil {
			return store.NameTaken(keeping.Name)
		}
		if err := h.withinStorageQuota(l.ctx, tenant, 0); err != nil {
			return err
		}
		c := newCapture(core.ManualSnapshot)
		c.taken.Name, c.taken.Reason, c.taken.ExpiresAt = keeping.Name, keeping.Reason, ExpiryAfter(keeping.TTL)
		taken, err = h.captureAnyway(l, c, core.Event{Type: core.EventSnapshotted, Reason: "it was saved as snapshot " + cmp.Or(keeping.Name, c.taken.ID)})
		return err
	})
	return taken, err
}

// Snapshot returns a tenant's snapshot by id or by name.
func (h *Host) Snapshot(ctx context.Context, tenant, idOrName string) (core.Snapshot, error) {
	found, err := h.Store.Snapshot(ctx, tenant, idOrName)
	return found, noSuchSnapshot(idOrName, err)
}

func noSuchSnapshot(idOrName string, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return core.Errorf(core.CodeSnapshotNotFound, "there is no snapshot %.80q; see yours with: cubby snapshot list", idOrName)
	}
	return err
}

// pinSnapshot returns a snapshot that will not be collected until unpin.
func (h *Host) pinSnapshot(ctx context.Context, tenant, idOrName string) (found core.Snapshot, unpin func(), err error) {
	if found, err = h.Snapshot(ctx, tenant, idOrName); err != nil {
		return found, nil, err
	}
	unpin = h.pins.add(found.ID)
	// This also proves that it was not collected just before the pin.
	if err := h.Store.TouchSnapshot(ctx, found.ID, now()); err != nil {
		unpin()
		return found, nil, noSuchSnapshot(idOrName, err)
	}
	return found, unpin, nil
}

// Snapshots returns a tenant's snapshots, oldest first. If given, they are of one sandbox, and from before its lineage contacted a host.
func (h *Host) Snapshots(ctx context.Context, tenant, sandboxID, beforeHost string) (list []core.Snapshot, err error) {
	if beforeHost != "" {
		if beforeHost, err = gateway.CanonicalHost(beforeHost); err != nil {
			return nil, err
		}
	}
	list, err = h.Store.Snapshots(ctx, tenant, sandboxID)
	return slices.DeleteFunc(list, func(s core.Snapshot) bool { return beforeHost != "" && s.MayHaveContacted(beforeHost) }), err
}

// KeepSnapshot alters a snapshot's name, reason or expiry, and makes it a manual one.
func (h *Host) KeepSnapshot(ctx context.Context, tenant, idOrName string, change func(*core.Snapshot)) (core.Snapshot, error) {
	record, err := h.Snapshot(ctx, tenant, idOrName)
	if err != nil {
		return record, err
	}
	change(&record)
	record.Kind = core.ManualSnapshot
	if err := h.validateKeeping(record.Name, record.Reason); err != nil {
		return record, err
	}
	return record, noSuchSnapshot(idOrName, h.Store.KeepSnapshot(ctx, record))
}

// VerifySnapshot reads all of a snapshot.
func (h *Host) VerifySnapshot(ctx context.Context, tenant, idOrName string) error {
	record, err := h.Snapshot(ctx, tenant, idOrName)
	if err != nil {
		return err
	}
	defer h.pins.add(record.ID)()
	if _, err := h.Store.HeldSnapshot(ctx, record.ID); err != nil {
		return noSuchSnapshot(idOrName, err)
	}
	return h.verify(ctx, record)
}

func (h *Host) verify(ctx context.Context, record core.Snapshot) error {
	opened, err := h.openSnapshot(ctx, record)
	if err == nil {
		err = errors.Join(opened.Verify(ctx), opened.Close())
	}
	return explainDamage(record.ID, err)
}

// DeleteSnapshot removes a snapshot. Its forks run on, and while they could be reset to it, its data stays.
func (h *Host) DeleteSnapshot(ctx context.Context, tenant, idOrName string) error {
	record, err := h.Snapshot(ctx, tenant, idOrName)
	if err != nil {
		return err
	}
	defer h.Collect()
	return noSuchSnapshot(idOrName, h.Store.ReleaseSnapshot(ctx, record.ID))
}
