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
	"cubby/internal/storage/volume"
)

// treeLabel is where PandaStack's clients look for a fork's tree.
const treeLabel = "fork_tree_id"

// Forks are the copies of one instant.
type Forks struct {
	Snapshot core.Snapshot
	// TreeID is empty for a fork that was made alone.
	TreeID string
	// Children has those that started, and Failures the others, by index.
	Children []core.Sandbox
	Failures map[int]error
}

// Fork captures a sandbox, and starts count copies. With tree, they are siblings that Promote can drop.
// It fails only if none starts.
func (h *Host) Fork(ctx context.Context, id string, spec Spec, count int, tree bool) (Forks, error) {
	if err := h.Validate(spec); err != nil {
		return Forks{}, err
	}
	c := newCapture(core.ForkSnapshot)
	unpin := h.pins.add(c.taken.ID)
	defer unpin()
	var from core.Snapshot
	if err := h.do(ctx, spec.Tenant, id, func(l *live) (err error) {
		if err := h.refuseExclusive(l.ctx, l.record.Binding); err != nil {
			return err
		}
		spec.Lifecycle.TTL = cmp.Or(spec.Lifecycle.TTL, l.record.Lifecycle.TTL)
		spec.Metadata = overlay(l.record.Metadata, spec.Metadata)
		from, err = h.captureAnyway(l, c, core.Event{Type: core.EventForked, Reason: "it was forked from snapshot " + c.taken.ID})
		return err
	}); err != nil {
		return Forks{}, err
	}
	forks, err := h.spawn(ctx, spec, from, count, tree)
	if unpin(); err != nil {
		h.Collect()
	}
	return forks, err
}

// ForkSnapshot starts a tree of count copies of spec's snapshot.
func (h *Host) ForkSnapshot(ctx context.Context, spec Spec, count int) (Forks, error) {
	if err := h.Validate(spec); err != nil {
		return Forks{}, err
	}
	from, unpin, err := h.pinSnapshot(ctx, spec.Tenant, spec.FromSnapshot)
	if err != nil {
		return Forks{}, err
	}
	defer unpin()
	if err := h.refuseExclusive(ctx, from.Binding); err != nil {
		return Forks{}, err
	}
	return h.spawn(ctx, spec, from, count, true)
}

// refuseExclusive spares forks a wait for each other that could never end.
func (h *Host) refuseExclusive(ctx context.Context, binding core.Binding) error {
	if binding.ProfileID == "" {
		return nil
	}
	profile, err := h.Store.ProfileByID(ctx, binding.ProfileID)
	if err == nil && profile.Exclusive {
		return core.Errorf(core.CodeProfileBusy, "profile %s is exclusive, so its sandboxes cannot run side by side; for that, give it sealed cookies instead", profile.Name)
	}
	return err
}

func overlay(under, over map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, under)
	delete(merged, treeLabel)
	maps.Copy(merged, over)
	return merged
}

func (h *Host) spawn(ctx context.Context, spec Spec, from core.Snapshot, count int, tree bool) (Forks, error) {
	forks := Forks{Snapshot: from, Failures: map[int]error{}}
	if tree {
		forks.TreeID = core.NewID("tree")
		spec.Metadata = overlay(spec.Metadata, map[string]string{treeLabel: forks.TreeID})
	}
	if err := core.ValidateMetadata(spec.Metadata); err != nil {
		return forks, err
	}
	children, failures := make([]core.Sandbox, count), make([]error, count)
	var starts sync.WaitGroup
	for i := range count {
		starts.Go(func() {
			children[i], failures[i] = h.placeFork(ctx, spec, from, forks.TreeID)
		})
	}
	starts.Wait()
	for i, err := range failures {
		switch {
		case err != nil:
			forks.Failures[i] = err
		case ctx.Err() != nil:
			// Nobody will ever learn its id. If this fails, its TTL or its owner's list is left.
			_ = h.delete(h.ctx, spec.Tenant, children[i].ID, "its creator left before its siblings were ready")
		default:
			forks.Children = append(forks.Children, children[i])
		}
	}
	if len(forks.Children) == 0 {
		return forks, cmp.Or(context.Cause(ctx), failures[0])
	}
	return forks, nil
}

// createFrom creates a sandbox from a snapshot that is pinned.
func (h *Host) createFrom(ctx context.Context, spec Spec, from core.Snapshot, amend func(*blueprint)) (core.Sandbox, error) {
	generation, err := h.Store.Generation(ctx, from.GenerationID)
	if err != nil {
		return core.Sandbox{}, err
	}
	b := newBlueprint(spec, originOf(from), generation)
	// A profile's snapshot has the policy of the sandbox that built it, and the profile's own binds its forks.
	if from.Kind != core.ProfileSnapshot {
		b.Network = from.Network.Forked(*cmp.Or(spec.Network, &core.Network{}))
	}
	b.occasion, b.from, b.Binding = forking, from, from.Binding
	given, err := h.findAttachments(ctx, spec)
	if err != nil {
		return core.Sandbox{}, err
	}
	for drive, saved := range from.Volumes {
		attachment := saved.Attachment
		switch at := slices.IndexFunc(given, func(a core.Attachment) bool { return a.MountPath == saved.MountPath }); {
		case at >= 0:
			attachment = given[at]
			given = slices.Delete(given, at, at+1)
		case saved.Included:
			cloned := h.cloneFromSnapshot(from, drive, b.ID)
			b.clones, attachment.VolumeID, attachment.Name = append(b.clones, cloned), cloned.ID, cloned.Name
		default:
			if shared, err := h.Store.Volume(ctx, spec.Tenant, saved.Name); !saved.ReadOnly || err != nil || shared.ID != saved.VolumeID {
				return core.Sandbox{}, core.Errorf(core.CodeConflict,
					"snapshot %s does not hold volume %s, which its memory has mounted; create the sandbox with that volume, or another, at %s", from.ID, saved.Name, saved.MountPath)
			}
		}
		b.Volumes = append(b.Volumes, attachment)
	}
	b.Volumes = append(b.Volumes, given...)
	amend(&b)
	return h.build(ctx, spec, b)
}

func originOf(s core.Snapshot) core.Origin {
	return core.Origin{Template: s.Template, GenerationID: s.GenerationID, SnapshotID: s.ID}
}

// cloneName is unique to a sandbox and its drive, and starts as the original's name does.
func cloneName(original, sandboxID string, drive int) string {
	return fmt.Sprintf("%.40s-%s%d", original, sandboxID[len(sandboxID)-12:], drive)
}

func (h *Host) cloneFromSnapshot(from core.Snapshot, drive int, sandboxID string) clone {
	saved := from.Volumes[drive]
	return clone{
		Volume: core.Volume{ID: core.NewID("vol"), Name: cloneName(saved.Name, sandboxID, drive), SizeMB: saved.SizeMB},
		fill: func(ctx context.Context, into volume.Volume) error {
			opened, err := h.openSnapshot(ctx, from)
			if err != nil {
				return explainDamage(from.ID, err)
			}
			defer opened.Close()
			return explainDamage(from.ID, into.Fill(func(path string) (bool, error) {
				return saved.Trusted, cmp.Or(opened.LoadFile(ctx, volumePart(drive), path), volume.SetStamp(path, saved.Stamp))
			}))
		},
	}
}

// Promotion is the outcome of keeping one fork of a tree.
type Promotion struct {
	TreeID   string
	Deleted  []string
	Failures map[string]error
}

// Promote takes a fork out of its tree, and with dropSiblings, deletes the rest of that.
func (h *Host) Promote(ctx context.Context, tenant, id, treeID string, dropSiblings bool) (Promotion, error) {
	record, err := h.Get(ctx, tenant, id)
	if err != nil {
		return Promotion{}, err
	}
	if record.Status == core.Failed || record.Status == core.Stopping {
		return Promotion{}, core.Errorf(core.CodeSandboxEnded, "sandbox %s is %s; promote one of its siblings", id, record.Status)
	}
	promotion := Promotion{TreeID: cmp.Or(treeID, record.TreeID), Deleted: []string{}, Failures: map[string]error{}}
	siblings, err := h.Store.LeaveTree(ctx, id, promotion.TreeID, dropSiblings)
	if errors.Is(err, store.ErrConflict) {
		return promotion, core.Errorf(core.CodeConflict, "sandbox %s is not in that tree of forks, or in none: only fork-tree makes one, and a promotion ends it", id)
	}
	slices.Sort(siblings)
	for _, sibling := range siblings {
		// The tree has gone, so this cannot be left to a second try.
		if err := h.delete(h.ctx, tenant, sibling, "its sibling "+id+" was promoted"); err == nil {
			promotion.Deleted = append(promotion.Deleted, sibling)
		} else if core.CodeOf(err) != core.CodeNotFound {
			promotion.Failures[sibling] = err
		}
	}
	return promotion, err
}
