package snapshots

import (
	"context"
	"errors"
	"fmt"
	"os"

	"cubby/internal/core"
	"cubby/internal/machine"
	"cubby/internal/storage/snapshot"
)

// Fill saves a sandbox's state in a new snapshot's files, and adds what it learns to the snapshot's record.
type Fill func(files *snapshot.Writer, record *core.Snapshot) error

// Write makes the folder of a sandbox's new snapshot, and returns the record completed. It does not store the record:
// the caller does, together with the change to the sandbox, or else calls Discard. The id must be pinned until then.
func (c *Catalog) Write(
	ctx context.Context, of core.Sandbox, record core.Snapshot, options snapshot.Options, fill Fill,
) (_ core.Snapshot, err error) {
	inherit(&record, of)
	if err := c.config.Ledger.RoomOnDisk(1); err != nil {
		return record, err
	}
	options.Guard = c.config.Ledger.GuardWriter
	options.Room = c.config.Ledger.RoomOnDisk
	files, err := c.config.Files.Begin(ctx, record.ID, options)
	if err != nil {
		return record, err
	}
	defer func() { err = errors.Join(err, files.Close()) }()
	if err := fill(files, &record); err != nil {
		return record, err
	}
	// The policy, the write rules and the proxy change without the sandbox's supervisor, so they are read as
	// late as possible.
	current, err := c.config.Store.Sandboxes.Get(ctx, of.Tenant, of.ID)
	if err != nil {
		return record, fmt.Errorf("read the sandbox's network policy: %w", err)
	}
	record.Network = current.Network
	record.Writes = current.Writes.Heritable()
	record.Proxy = current.Proxy
	summary, err := files.Commit(ctx)
	if err != nil {
		return record, err
	}
	addSummary(&record, summary)
	return record, nil
}

// inherit copies into a snapshot's record what a fork of the snapshot takes from the sandbox.
func inherit(record *core.Snapshot, of core.Sandbox) {
	record.Tenant = of.Tenant
	record.SandboxID = of.ID
	record.ParentID = of.HeadID
	record.Template = of.Template
	record.GenerationID = of.GenerationID
	record.Secrets = of.Secrets
	record.SealedEnv = of.SealedEnv
	record.Platform = of.Platform
	record.AgentToken = of.AgentToken
	record.Browser = of.Browser
	record.Binding = of.Binding
}

func addSummary(record *core.Snapshot, summary snapshot.Summary) {
	record.Checksum = summary.Checksum
	record.LastUsedAt = record.CreatedAt
	for part, bytes := range summary.Held {
		if part == machine.MemoryPart {
			record.MemoryBytes = bytes
		} else {
			record.DiskBytes += bytes
		}
	}
	for _, layer := range summary.Layers {
		record.Layers = append(record.Layers, core.Layer(layer))
	}
}

// Discard removes the folder of a snapshot that was written and will get no record.
func (c *Catalog) Discard(id string) error { return os.RemoveAll(c.config.Files.Folder(id)) }

// OpenParent opens the snapshot that is likeliest to share pages with a sandbox's machine, or returns nil.
// Any parent gives a correct snapshot, and so does none: a poor choice costs only space.
func (c *Catalog) OpenParent(ctx context.Context, of core.Sandbox) *snapshot.Snapshot {
	parent, err := c.findParent(ctx, of)
	if err != nil {
		return nil
	}
	opened, err := c.config.Files.Open(parent.ID, parent.Checksum)
	if err != nil {
		c.config.Logger.Warn("a capture cannot build on the last one, and starts afresh",
			"sandbox", of.ID, "snapshot", parent.ID, "error", err)
		return nil
	}
	return opened
}

func (c *Catalog) findParent(ctx context.Context, of core.Sandbox) (core.Snapshot, error) {
	head, err := c.config.Store.Snapshots.GetIncludingDeleted(ctx, of.HeadID)
	if err == nil || of.HeadID == "" {
		return head, err
	}
	// The head has been deleted.
	points, err := c.config.Store.Snapshots.SavePoints(ctx, of.ID)
	if err == nil && len(points) > 0 {
		return points[len(points)-1], nil
	}
	return c.config.Store.Snapshots.GetIncludingDeleted(ctx, of.BaselineID)
}
