package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"cubby/internal/core"
	"cubby/internal/network/gateway"
	"cubby/internal/storage/store"
)

// ResetTarget says where a sandbox goes back to. With no field, that is its origin.
type ResetTarget struct {
	Snapshot, BeforeHost, Template string
}

// Reset drops a sandbox's memory and disk, and starts it again. It keeps its id, its settings and its volumes.
func (h *Host) Reset(ctx context.Context, tenant, id string, target ResetTarget) error {
	if len(slices.DeleteFunc([]string{target.Snapshot, target.BeforeHost, target.Template}, func(field string) bool { return field == "" })) > 1 {
		return core.Errorf(core.CodeInvalid, "give only one of snapshot, before_host and template")
	}
	record, err := h.Get(ctx, tenant, id)
	if err != nil {
		return err
	}
	if target.BeforeHost != "" {
		if target.Snapshot, err = h.lastBefore(ctx, record, target.BeforeHost); err != nil {
			return err
		}
	}
	var to core.Origin
	switch {
	case target.Snapshot != "":
		found, unpin, err := h.pinSnapshot(ctx, tenant, target.Snapshot)
		if err != nil {
			return err
		}
		defer unpin()
		to = originOf(found)
	case target.Template != "":
		lease, err := h.Templates.Acquire(ctx, tenant, target.Template)
		if err != nil {
			return err
		}
		defer lease.Release()
		to = core.Origin{Template: lease.Template.Name, GenerationID: lease.Generation.ID}
	case hasLogin(record):
		origin, unpin, err := h.originInProfile(ctx, record)
		if err != nil {
			return err
		}
		defer unpin()
		to = origin
	}
	isNewOrigin := to != core.Origin{} && target.Snapshot == ""
	return h.do(ctx, tenant, id, func(l *live) error { return h.reset(l, cmp.Or(to, l.record.Origin), isNewOrigin) })
}

// originInProfile returns where a profile's sandbox goes back to, pinned. If the profile has
// forgotten the generation that the sandbox was forked from, that is the generation in service.
func (h *Host) originInProfile(ctx context.Context, record core.Sandbox) (core.Origin, func(), error) {
	noPin := func() {}
	if record.Origin.SnapshotID == "" {
		return record.Origin, noPin, nil
	}
	origin, err := h.Store.HeldSnapshot(ctx, record.Origin.SnapshotID)
	if err != nil || origin.Kind != core.ProfileSnapshot {
		return record.Origin, noPin, err
	}
	id, err := h.logins.SnapshotToResetTo(ctx, record.Binding, origin.ID)
	if err != nil {
		return core.Origin{}, nil, err
	}
	unpin := h.pins.add(id)
	origin, err = h.Store.HeldSnapshot(ctx, id)
	if err != nil {
		unpin()
		return core.Origin{}, nil, fmt.Errorf("read the profile's snapshot: %w", err)
	}
	return originOf(origin), unpin, nil
}

// lastBefore returns the id of a sandbox's newest snapshot from before a host, or "" for its origin.
func (h *Host) lastBefore(ctx context.Context, record core.Sandbox, typed string) (string, error) {
	clean, err := h.Snapshots(ctx, record.Tenant, record.ID, typed)
	if len(clean) > 0 {
		return clean[len(clean)-1].ID, nil
	}
	if err != nil || record.Origin.SnapshotID == "" {
		return "", err
	}
	host, _ := gateway.CanonicalHost(typed) // the listing has taken it
	origin, err := h.Store.HeldSnapshot(ctx, record.Origin.SnapshotID)
	if err == nil && origin.MayHaveContacted(host) {
		err = core.Errorf(core.CodeConflict, "sandbox %s has nothing from before %s: the snapshot that it was created from had contacted that; reset it to a template", record.ID, host)
	}
	return "", err
}

func (h *Host) reset(l *live, to core.Origin, newOrigin bool) error {
	asked := time.Now()
	change, err := h.planReset(l, to)
	if err != nil {
		return err
	}
	if err := h.takeOverAllowList(l, to); err != nil {
		return err
	}
	if newOrigin {
		change.Sandbox.Origin = to
	}
	// Once this is stored, a crash cannot bring the old state back. If it cannot be, nothing has changed.
	before := l.record
	defer h.Collect()
	defer h.pins.add(before.HeadID)() // a clean stop may need the save point that it is asleep in
	if err := h.commit(l, change); err != nil {
		return err
	}
	if l.run != nil {
		l.setOpen(false)
	}
	h.writeBack(l, before)
	h.stopCleanly(l, before)
	if err := h.dropMachine(l, core.Errorf(core.CodeConflict, "sandbox %s was reset during this call", l.id)); err != nil {
		return err
	}
	return h.start(l, resetting, asked)
}

// takeOverAllowList gives a sandbox whose reach nobody has stated the allow list of the snapshot that it is reset to.
// That snapshot may hold a login, which must not reach the public internet by this way.
func (h *Host) takeOverAllowList(l *live, to core.Origin) error {
	if to.SnapshotID == "" || l.record.ProfileID != "" {
		return nil
	}
	target, err := h.Store.HeldSnapshot(l.ctx, to.SnapshotID)
	if err != nil || target.Network.Allow == nil || target.Network.ReportOnly {
		return err
	}
	stored, err := h.stored(l.ctx, l.tenant, l.id)
	if err != nil || stored.Network.StatesReach() {
		return err
	}
	_, err = h.editNetwork(l.ctx, l.tenant, l.id, "it took the allow list of snapshot "+target.ID, func(network core.Network) core.Network {
		if network.StatesReach() {
			return network
		}
		network = network.FencedTo(target.Network.Allow)
		network.Learnt, network.Deny = target.Network.Learnt, slices.Concat(network.Deny, target.Network.Deny)
		return network
	})
	return err
}

// planReset returns the change that leaves a sandbox asleep at its target, once that is known to be whole.
func (h *Host) planReset(l *live, to core.Origin) (store.Change, error) {
	generation, err := h.Templates.Held(l.ctx, to.GenerationID)
	if err != nil {
		return store.Change{}, err
	}
	if err := h.requireIsolation(l.ctx, generation.Generation.Isolation, l.record.Isolation); err != nil {
		return store.Change{}, err
	}
	// A refusal after the old state has been dropped would come too late.
	host, err := h.Launcher.Driver.Probe(l.ctx, generation.Image.Kernel())
	if err == nil {
		err = mayStart(generation.Generation.Driver, generation.Generation.Isolation, host)
	}
	if err != nil {
		return store.Change{}, err
	}
	if to.SnapshotID != "" {
		target, err := h.Store.HeldSnapshot(l.ctx, to.SnapshotID)
		if err == nil && target.ProfileID != "" && target.ProfileID != l.record.ProfileID {
			err = core.Errorf(core.CodeConflict, "snapshot %s holds the login of profile %s, and sandbox %s is not that profile's; create a sandbox from the snapshot instead", target.ID, target.Profile, l.id)
		}
		if err == nil {
			err = h.verify(l.ctx, target)
		}
		if err != nil {
			return store.Change{}, err
		}
	}
	change := store.Change{Sandbox: l.record.Stranded(now())}
	change.Sandbox.ComeBackAs = core.Running
	if l.record.IsPaused() {
		change.Sandbox.ExpiresAt = time.Time{} // a reset ends the pause
	}
	rebase(&change.Sandbox, to, generation.Generation)
	change.Sandbox.SavedAt = time.Time{}
	// Recovery must not return to what the owner has left behind. Save points before the target are its own past.
	points, err := h.Store.SavePoints(l.ctx, l.id)
	kept := slices.IndexFunc(points, func(point core.Snapshot) bool { return point.ID == to.SnapshotID })
	if kept >= 0 {
		change.Sandbox.SavedAt = points[kept].CreatedAt
	}
	for _, point := range points[kept+1:] {
		change.Superseded = append(change.Superseded, point.ID)
	}
	return change, err
}
