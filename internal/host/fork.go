package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// treeLabel is the metadata key under which PandaStack's clients look for a fork's tree.
const treeLabel = "fork_tree_id"

// Forks are the copies of one snapshot.
type Forks struct {
	Snapshot core.Snapshot
	// TreeID is empty for a fork that was made alone.
	TreeID string
	// Children has the forks that started, and Failures the errors of the others, by index.
	Children []core.Sandbox
	Failures map[int]error
}

// Fork captures a sandbox, and starts count copies. With tree, the copies are siblings that Promote can drop.
// It fails only if no copy starts.
func (h *Host) Fork(ctx context.Context, id string, spec Spec, count int, tree bool) (Forks, error) {
	if err := h.Validate(spec); err != nil {
		return Forks{}, err
	}
	var parent core.Sandbox
	from, unpin, err := h.Sandboxes.SnapshotForFork(ctx, spec.Tenant, id, func(record core.Sandbox) error {
		parent = record
		return h.refuseExclusive(ctx, record.Binding)
	})
	if err != nil {
		return Forks{}, err
	}
	spec.Lifecycle.TTL = cmp.Or(spec.Lifecycle.TTL, parent.Lifecycle.TTL)
	spec.Metadata = inheritMetadata(parent.Metadata, spec.Metadata)
	forks, err := h.startForks(ctx, spec, from, count, tree)
	unpin()
	if err != nil {
		h.Collect()
	}
	return forks, err
}

// ForkSnapshot starts a tree of count copies of the spec's snapshot.
func (h *Host) ForkSnapshot(ctx context.Context, spec Spec, count int) (Forks, error) {
	if err := h.Validate(spec); err != nil {
		return Forks{}, err
	}
	from, unpin, err := h.Snapshots.GetPinned(ctx, spec.Tenant, spec.FromSnapshot)
	if err != nil {
		return Forks{}, err
	}
	defer unpin()
	if err := h.refuseExclusive(ctx, from.Binding); err != nil {
		return Forks{}, err
	}
	return h.startForks(ctx, spec, from, count, true)
}

// refuseExclusive refuses forks of an exclusive profile's sandbox, which would wait for each other for ever.
func (h *Host) refuseExclusive(ctx context.Context, binding core.Binding) error {
	if binding.ProfileID == "" {
		return nil
	}
	profile, err := h.config.Store.Profiles.ByID(ctx, binding.ProfileID)
	if err != nil {
		return fmt.Errorf("read the sandbox's profile: %w", err)
	}
	if profile.Exclusive {
		return core.Errorf(core.CodeProfileBusy, "profile %s is exclusive, so its sandboxes cannot run side by side; "+
			"for that, give it sealed cookies instead", profile.Name)
	}
	return nil
}

// inheritMetadata returns a parent's metadata, without the parent's tree, and with the child's own entries on top.
func inheritMetadata(parent, own map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, parent)
	delete(merged, treeLabel)
	maps.Copy(merged, own)
	return merged
}

// startForks starts count copies of a pinned snapshot, all at once.
func (h *Host) startForks(ctx context.Context, spec Spec, from core.Snapshot, count int, tree bool) (Forks, error) {
	forks := Forks{Snapshot: from, Failures: map[int]error{}}
	if tree {
		forks.TreeID = core.NewID("tree")
		spec.Metadata = inheritMetadata(spec.Metadata, map[string]string{treeLabel: forks.TreeID})
	}
	if err := core.ValidateMetadata(spec.Metadata); err != nil {
		return forks, err
	}
	children, failures := make([]core.Sandbox, count), make([]error, count)
	var starts sync.WaitGroup
	for i := range count {
		starts.Go(func() { children[i], failures[i] = h.startFork(ctx, spec, from, forks.TreeID) })
	}
	starts.Wait()
	for i, err := range failures {
		switch {
		case err != nil:
			forks.Failures[i] = err
		case ctx.Err() != nil:
			// Nobody will ever learn the fork's id. If the delete fails, its TTL ends it, or its owner finds it in a list.
			_ = h.deleteAnywhere(h.ctx, spec.Tenant, children[i].ID, "its creator left before its siblings were ready")
		default:
			forks.Children = append(forks.Children, children[i])
		}
	}
	if len(forks.Children) == 0 {
		return forks, cmp.Or(context.Cause(ctx), failures[0])
	}
	return forks, nil
}

// startFork starts one copy of a pinned snapshot, on this host unless another is asked for or has more room.
func (h *Host) startFork(ctx context.Context, spec Spec, from core.Snapshot, treeID string) (core.Sandbox, error) {
	other, err := h.config.Peers.PlaceFork(ctx, from, spec.Host)
	if err != nil {
		return core.Sandbox{}, err
	}
	if other != "" {
		return h.config.Peers.ForkOn(ctx, other, spec, from.ID, treeID)
	}
	return h.ForkHere(ctx, spec, from.ID, treeID)
}

// ForkHere starts one copy of a snapshot on this host.
func (h *Host) ForkHere(ctx context.Context, spec Spec, snapshotID, treeID string) (core.Sandbox, error) {
	b, unpin, err := h.planFromSnapshotID(ctx, spec, snapshotID)
	if err != nil {
		return core.Sandbox{}, err
	}
	defer unpin()
	b.Record.TreeID = treeID
	return h.createPlanned(ctx, spec, b)
}

// Promotion is the outcome of keeping one fork of a tree.
type Promotion struct {
	TreeID   string
	Deleted  []string
	Failures map[string]error
}

// Promote takes a fork out of its tree. With dropSiblings, it deletes the rest of the tree.
func (h *Host) Promote(ctx context.Context, tenant, id, treeID string, dropSiblings bool) (Promotion, error) {
	record, err := h.Records.Get(ctx, tenant, id)
	if err != nil {
		return Promotion{}, err
	}
	if record.Status == core.Failed || record.Status == core.Stopping {
		return Promotion{}, core.Errorf(core.CodeSandboxEnded,
			"sandbox %s is %s; promote one of its siblings", id, record.Status)
	}
	promotion := Promotion{TreeID: cmp.Or(treeID, record.TreeID), Deleted: []string{}, Failures: map[string]error{}}
	siblings, err := h.config.Store.Sandboxes.LeaveTree(ctx, id, promotion.TreeID, dropSiblings)
	if errors.Is(err, store.ErrConflict) {
		return promotion, core.Errorf(core.CodeConflict,
			"sandbox %s is not in that tree of forks, or in none: only fork-tree makes one, and a promotion ends it", id)
	}
	if err != nil {
		return promotion, fmt.Errorf("take the sandbox out of its tree: %w", err)
	}
	slices.Sort(siblings)
	for _, sibling := range siblings {
		// Not the caller's context: the tree has gone, so a second try could not find the siblings.
		err := h.deleteAnywhere(h.ctx, tenant, sibling, "its sibling "+id+" was promoted")
		if err == nil {
			promotion.Deleted = append(promotion.Deleted, sibling)
		} else if core.CodeOf(err) != core.CodeNotFound {
			promotion.Failures[sibling] = err
		}
	}
	return promotion, nil
}
