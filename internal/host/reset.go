package host

import (
	"context"
	"fmt"

	"cubby/internal/core"
	"cubby/internal/network/gateway"
)

// ResetTarget says where a sandbox goes back to. At most one field is set. With none, the target is its origin.
type ResetTarget struct {
	Snapshot, BeforeHost, Template string
}

func (t ResetTarget) validate() error {
	set := 0
	for _, field := range []string{t.Snapshot, t.BeforeHost, t.Template} {
		if field != "" {
			set++
		}
	}
	if set > 1 {
		return core.Errorf(core.CodeInvalid, "give only one of snapshot, before_host and template")
	}
	return nil
}

// Reset drops a sandbox's memory and disk, and starts it again. It keeps its id, its settings and its volumes.
func (h *Host) Reset(ctx context.Context, tenant, id string, target ResetTarget) error {
	if err := target.validate(); err != nil {
		return err
	}
	record, err := h.Records.Get(ctx, tenant, id)
	if err != nil {
		return err
	}
	if target.BeforeHost != "" {
		target.Snapshot, err = h.lastSnapshotBefore(ctx, record, target.BeforeHost)
		if err != nil {
			return err
		}
	}
	origin, release, err := h.resolveResetTarget(ctx, record, target)
	if err != nil {
		return err
	}
	defer release()
	// After a reset to a snapshot, a plain reset still goes back to where the sandbox began.
	isNewOrigin := origin != core.Origin{} && target.Snapshot == ""
	return h.Sandboxes.Reset(ctx, tenant, id, origin, isNewOrigin)
}

// resolveResetTarget returns the place that a target names, which is kept until release.
// The zero value stands for the sandbox's own origin.
func (h *Host) resolveResetTarget(
	ctx context.Context, record core.Sandbox, target ResetTarget,
) (_ core.Origin, release func(), _ error) {
	switch {
	case target.Snapshot != "":
		found, unpin, err := h.Snapshots.GetPinned(ctx, record.Tenant, target.Snapshot)
		return originOf(found), unpin, err
	case target.Template != "":
		lease, err := h.config.Templates.Acquire(ctx, record.Tenant, target.Template)
		if err != nil {
			return core.Origin{}, nil, err
		}
		return core.Origin{Template: lease.Template.Name, GenerationID: lease.Generation.ID}, lease.Release, nil
	case record.ProfileID != "" && !record.ForLogin && record.Origin.SnapshotID != "":
		return h.originInProfile(ctx, record)
	}
	return core.Origin{}, func() {}, nil
}

// originInProfile returns where a profile's sandbox goes back to, pinned until unpin. If the profile no longer keeps
// the generation that the sandbox was forked from, that is the profile's current generation.
func (h *Host) originInProfile(ctx context.Context, record core.Sandbox) (_ core.Origin, unpin func(), _ error) {
	origin, err := h.config.Store.Snapshots.GetIncludingDeleted(ctx, record.Origin.SnapshotID)
	if err != nil {
		return core.Origin{}, nil, fmt.Errorf("read the sandbox's origin: %w", err)
	}
	if origin.Kind != core.ProfileSnapshot {
		return core.Origin{}, func() {}, nil
	}
	id, err := h.logins.SnapshotToResetTo(ctx, record.Binding, origin.ID)
	if err != nil {
		return core.Origin{}, nil, err
	}
	unpin = h.Snapshots.Pin(id)
	origin, err = h.config.Store.Snapshots.GetIncludingDeleted(ctx, id)
	if err != nil {
		unpin()
		return core.Origin{}, nil, fmt.Errorf("read the profile's snapshot: %w", err)
	}
	return originOf(origin), unpin, nil
}

// lastSnapshotBefore returns the id of a sandbox's newest snapshot from before it contacted a host.
// It returns "" if only the sandbox's origin is from before that.
func (h *Host) lastSnapshotBefore(ctx context.Context, record core.Sandbox, typedHost string) (string, error) {
	earlier, err := h.Snapshots.List(ctx, record.Tenant, record.ID, typedHost)
	if err != nil {
		return "", err
	}
	if len(earlier) > 0 {
		return earlier[len(earlier)-1].ID, nil
	}
	if record.Origin.SnapshotID == "" {
		return "", nil
	}
	origin, err := h.config.Store.Snapshots.GetIncludingDeleted(ctx, record.Origin.SnapshotID)
	if err != nil {
		return "", fmt.Errorf("read the sandbox's origin: %w", err)
	}
	host, _ := gateway.CanonicalHost(typedHost) // the listing has accepted it
	if origin.MayHaveContacted(host) {
		return "", core.Errorf(core.CodeConflict, "sandbox %s has nothing from before %s: "+
			"the snapshot that it was created from had contacted that; reset it to a template", record.ID, host)
	}
	return "", nil
}
