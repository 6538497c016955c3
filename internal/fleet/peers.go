package fleet

import (
	"cmp"
	"context"
	"slices"

	"cubby/internal/core"
	"cubby/internal/host"
)

// Peers implements host.Peers with calls to the other hosts.
type Peers struct {
	Member *Member
	Needs  Needs
}

// Answer has a host answer the calls that the other hosts' Peers make.
func (p Peers) Answer(local *host.Host) {
	deleteCall.Handle(p.Member, func(ctx context.Context, request deleteRequest) (nothing, error) {
		return nothing{}, local.Sandboxes.Delete(ctx, request.Tenant, request.ID, request.Reason)
	})
	forkCall.Handle(p.Member, func(ctx context.Context, request forkRequest) (core.Sandbox, error) {
		return local.ForkHere(ctx, request.Spec, request.SnapshotID, request.TreeID)
	})
	releaseVolumeCall.Handle(p.Member, func(ctx context.Context, volumeID string) (nothing, error) {
		return nothing{}, local.Uploader.ReleaseVolume(ctx, volumeID)
	})
}

// PlaceFork implements host.Peers.
func (p Peers) PlaceFork(ctx context.Context, from core.Snapshot, wanted string) (string, error) {
	need := p.Needs.OfFork(ctx, from)
	// A shared volume is on one host, with all its readers.
	at := slices.IndexFunc(from.Volumes, func(v core.SavedVolume) bool { return v.ReadOnly })
	if at >= 0 {
		shared, err := p.Needs.Records.VolumeByID(ctx, from.Volumes[at].VolumeID)
		if err == nil && !p.Member.Gone(ctx, shared.Host) {
			need.Host = cmp.Or(need.Host, shared.Host)
		}
	}
	chosen, err := p.Member.Place(ctx, need.On(wanted))
	if err != nil || !p.Member.Elsewhere(chosen) {
		return "", err
	}
	return chosen, nil
}

// ForkOn implements host.Peers.
func (p Peers) ForkOn(ctx context.Context, on string, spec host.Spec, snapshotID, treeID string) (core.Sandbox, error) {
	return forkCall.Do(ctx, p.Member, on, forkRequest{spec, snapshotID, treeID})
}

// DeleteOn implements host.Peers.
func (p Peers) DeleteOn(ctx context.Context, on, tenant, id, reason string) error {
	_, err := deleteCall.Do(ctx, p.Member, on, deleteRequest{tenant, id, reason})
	return err
}

// ReleaseVolumeOn implements host.Peers.
func (p Peers) ReleaseVolumeOn(ctx context.Context, on, volumeID string) error {
	_, err := releaseVolumeCall.Do(ctx, p.Member, on, volumeID)
	return err
}
