package client

import (
	"context"
	"net/http"
)

// CreateSnapshot takes a snapshot of a sandbox, which keeps running.
func (c *Client) CreateSnapshot(ctx context.Context, sandboxID string, req SnapshotRequest) (Snapshot, error) {
	return call[Snapshot](ctx, c, inSandbox(http.MethodPost, sandboxID, "snapshots"), req)
}

// ListSnapshots returns snapshots and save points, oldest first.
func (c *Client) ListSnapshots(ctx context.Context, filter SnapshotFilter) ([]Snapshot, error) {
	r := v1(http.MethodGet, "snapshots").with("sandbox_id", filter.SandboxID).with("before_host", filter.BeforeHost)
	return call[[]Snapshot](ctx, c, r, nil)
}

// GetSnapshot returns a snapshot. Like the other snapshot calls, it takes an id or a name.
func (c *Client) GetSnapshot(ctx context.Context, snapshot string) (Snapshot, error) {
	return call[Snapshot](ctx, c, v1(http.MethodGet, "snapshots", snapshot), nil)
}

// ChangeSnapshot alters the fields that are set in change.
func (c *Client) ChangeSnapshot(ctx context.Context, snapshot string, change SnapshotChange) (Snapshot, error) {
	return call[Snapshot](ctx, c, v1(http.MethodPatch, "snapshots", snapshot), change)
}

// VerifySnapshot reads all of a snapshot. Damage is an error with [CodeSnapshotDamaged].
func (c *Client) VerifySnapshot(ctx context.Context, snapshot string) error {
	return c.send(ctx, v1(http.MethodPost, "snapshots", snapshot, "verify"))
}

// DeleteSnapshot deletes a snapshot. The snapshot's forks are not affected.
func (c *Client) DeleteSnapshot(ctx context.Context, snapshot string) error {
	return c.send(ctx, v1(http.MethodDelete, "snapshots", snapshot))
}

// Fork copies a sandbox as it is now, with its memory, its disk and its volumes.
func (c *Client) Fork(ctx context.Context, sandboxID string, req ForkRequest) (Fork, error) {
	return call[Fork](ctx, c, inSandbox(http.MethodPost, sandboxID, "fork"), req)
}

// ForkTree creates several forks from one snapshot of a sandbox. Check its Errors: some forks may not have started.
func (c *Client) ForkTree(ctx context.Context, sandboxID string, req ForkTreeRequest) (ForkTree, error) {
	return call[ForkTree](ctx, c, inSandbox(http.MethodPost, sandboxID, "fork-tree"), req)
}

// ForkSnapshot is like [Client.ForkTree], but forks an existing snapshot.
func (c *Client) ForkSnapshot(ctx context.Context, snapshot string, req ForkTreeRequest) (ForkTree, error) {
	return call[ForkTree](ctx, c, v1(http.MethodPost, "snapshots", snapshot, "fork-tree"), req)
}

// Promote keeps one fork of a tree, and deletes its siblings.
func (c *Client) Promote(ctx context.Context, sandboxID string, req PromoteRequest) (Promotion, error) {
	return call[Promotion](ctx, c, inSandbox(http.MethodPost, sandboxID, "promote"), req)
}
