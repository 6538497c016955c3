package host

import (
	"context"

	"cubby/internal/core"
	"cubby/internal/host/replica"
	"cubby/internal/host/supervisor"
)

// Fleet is what a host needs to know of its own lease, and of which other hosts are up.
type Fleet interface {
	supervisor.Fleet
	replica.Fleet
	// Draining reports whether everything is to be moved off this host.
	Draining() bool
}

// Peers has other hosts do the work that belongs on them.
type Peers interface {
	// PlaceFork chooses the host for a fork of a snapshot. It returns "" for this host.
	// Wanted is the host that the caller has asked for, if any.
	PlaceFork(ctx context.Context, from core.Snapshot, wanted string) (host string, err error)
	// ForkOn has another host call its ForkHere.
	ForkOn(ctx context.Context, host string, spec Spec, snapshotID, treeID string) (core.Sandbox, error)
	// DeleteOn has another host delete one of its sandboxes.
	DeleteOn(ctx context.Context, host, tenant, id, reason string) error
	// ReleaseVolumeOn has another host upload a volume and give it up.
	ReleaseVolumeOn(ctx context.Context, host, volumeID string) error
}

// NoPeers is the Peers of a host that is by itself.
type NoPeers struct{}

// PlaceFork always chooses this host.
func (NoPeers) PlaceFork(context.Context, core.Snapshot, string) (string, error) { return "", nil }

// ForkOn fails.
func (NoPeers) ForkOn(_ context.Context, host string, _ Spec, _, _ string) (core.Sandbox, error) {
	return core.Sandbox{}, errNoPeer(host)
}

// DeleteOn fails.
func (NoPeers) DeleteOn(_ context.Context, host, _, _, _ string) error { return errNoPeer(host) }

// ReleaseVolumeOn fails.
func (NoPeers) ReleaseVolumeOn(_ context.Context, host, _ string) error { return errNoPeer(host) }

func errNoPeer(host string) error {
	return core.Errorf(core.CodeConflict, "this server is in no fleet, and cannot reach host %s", host)
}
