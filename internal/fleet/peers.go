package fleet

import (
	"cmp"
	"context"
	"slices"

	"cubby/internal/core"
	"cubby/internal/host"
)

// The names of the calls that hosts make of each other. Hosts of two releases must agree on them.
const (
	deleteCall        = "delete"
	forkCall          = "fork"
	releaseVolumeCall = "release volume"
)

type deleteRequest struct {
	Tenant string `json:"Tenant"`
	ID     string `json:"ID"`
	Reason string `json:"Reason"`
}

type forkRequest struct {
	Spec       host.Spec `json:"Spec"`
	SnapshotID string    `json:"SnapshotID"`
	TreeID     string    `json:"TreeID"`
}

// Peers implements host.Peers with calls to the other hosts.
type Peers struct {
	Member *Member
	Needs  Needs
}

// Answer has a host answer the calls that the other hosts' Peers make.
func (p Peers) Answer(local *host.Host) {
	Handle(p.Member, deleteCall, func(ctx context.Context, request deleteRequest) (struct{}, error) {
		return struct{}{}, local.Sandboxes.Delete(ctx, request.Tenant, request.ID, request.Reason)
	})
	Handle(p.Member, forkCall, func(ctx context.Context, request forkRequest) (core.Sandbox, error) {
		return local.ForkHere(ctx, request.Spec, request.SnapshotID, request.TreeID)
	})
	Handle(p.Member, releaseVolumeCall, func(ctx context.Context, volumeID string) (struct{}, error) {
		return struct{}{}, local.Uploader.ReleaseVolume(ctx, volumeID)
	})
}

// PlaceFork implements host.Peers.
func (p Peers) PlaceFork(ctx context.Context, from core.Snapshot, wanted string) (string, error) {
	need := p.Needs.OfFork(ctx, from)
	// A shared volume is on one host, with all its readers.
	at := slices.IndexFunc(from.Volumes, func(v core.SavedVolume) bool { return v.ReadOnly })
	if at >= 0 {
		shared, err := p.Needs.Store.VolumeByID(ctx, from.Volumes[at].VolumeID)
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
	return Call[core.Sandbox](ctx, p.Member, on, forkCall, forkRequest{spec, snapshotID, treeID})
}

// DeleteOn implements host.Peers.
func (p Peers) DeleteOn(ctx context.Context, on, tenant, id, reason string) error {
	_, err := Call[struct{}](ctx, p.Member, on, deleteCall, deleteRequest{tenant, id, reason})
	return err
}

// ReleaseVolumeOn implements host.Peers.
func (p Peers) ReleaseVolumeOn(ctx context.Context, on, volumeID string) error {
	_, err := Call[struct{}](ctx, p.Member, on, releaseVolumeCall, volumeID)
	return err
}
