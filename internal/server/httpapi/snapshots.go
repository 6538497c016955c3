package httpapi

import (
	"context"
	"net/http"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host/snapshots"
	"cubby/internal/host/supervisor"
)

// InSnapshot is the part of a request that names a snapshot.
type InSnapshot struct {
	Snapshot string `path:"snapshot" doc:"Its id or its name."`
}

// snapshotHandlers serves snapshots.
type snapshotHandlers struct {
	sandboxes *supervisor.Registry
	snapshots *snapshots.Catalog
}

func (h snapshotHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/snapshots", id: "createSnapshot", resource: aSandbox(fleet.SavedState),
		status:  http.StatusCreated,
		summary: "Save a sandbox's memory, disk and volumes; it runs on",
	}, h.createSnapshot)
	handle(api, route{
		pattern: "GET /v1/snapshots", id: "listSnapshots", resource: anyHost,
		summary: "List snapshots and save points, oldest first",
	}, h.listSnapshots)
	handle(api, route{
		pattern: "GET /v1/snapshots/{snapshot}", id: "getSnapshot", resource: anyHost,
		summary: "Describe a snapshot",
	}, h.getSnapshot)
	handle(api, route{
		pattern: "PATCH /v1/snapshots/{snapshot}", id: "changeSnapshot", resource: anyHost,
		summary: "Keep a snapshot, and change its name, reason or TTL",
	}, h.changeSnapshot)
	handle(api, route{
		pattern: "POST /v1/snapshots/{snapshot}/verify", id: "verifySnapshot", resource: anyHost,
		summary: "Read all of a snapshot, and report any damage",
	}, h.verifySnapshot)
	handle(api, route{
		pattern: "DELETE /v1/snapshots/{snapshot}", id: "deleteSnapshot", resource: anyHost,
		summary: "Delete a snapshot; its forks are not harmed",
	}, h.deleteSnapshot)
}

func showSnapshot(record core.Snapshot) client.Snapshot {
	shown := client.Snapshot{
		ID: record.ID, Name: record.Name, Kind: string(record.Kind), Reason: record.Reason,
		SandboxID: record.SandboxID, ParentID: record.ParentID, Template: record.Template,
		TotalBytes: core.StoredBytes(record), Layers: len(record.Layers), Checksum: record.Checksum, Durable: record.Durable,
		Hosts: append([]string{}, record.Hosts...),
		Volumes: convertAll(record.Volumes, func(saved core.SavedVolume) client.VolumeMount {
			return showAttachment(saved.Attachment)
		}),
		Driver: record.Platform.Driver, VMMVersion: record.Platform.VMM, CPUModel: record.Platform.CPU,
		PauseMS:   record.Pause.Milliseconds(),
		CreatedAt: record.CreatedAt, LastUsedAt: record.LastUsedAt, ExpiresAt: record.ExpiresAt,
	}
	if len(record.Layers) > 0 {
		shown.SizeBytes = record.Layers[len(record.Layers)-1].Bytes
	}
	return shown
}

func (h snapshotHandlers) createSnapshot(
	ctx context.Context, key core.Key, in *WithBody[client.SnapshotRequest],
) (*body[client.Snapshot], error) {
	request := orZero(in.Body)
	taken, err := h.sandboxes.TakeSnapshot(ctx, key.Tenant, in.ID, snapshots.Retention{
		Name: request.Name, Reason: request.Reason, TTL: seconds(request.TTLSeconds),
	})
	return reply(showSnapshot(taken), err)
}

func (h snapshotHandlers) listSnapshots(ctx context.Context, key core.Key, in *struct {
	SandboxID  string `query:"sandbox_id" doc:"Only those that were taken of this sandbox."`
	BeforeHost string `query:"before_host" doc:"Only those whose lineage contacted neither this host nor one under it."`
},
) (*body[[]client.Snapshot], error) {
	records, err := h.snapshots.List(ctx, key.Tenant, in.SandboxID, in.BeforeHost)
	return reply(convertAll(records, showSnapshot), err)
}

func (h snapshotHandlers) getSnapshot(
	ctx context.Context, key core.Key, in *InSnapshot,
) (*body[client.Snapshot], error) {
	record, err := h.snapshots.Get(ctx, key.Tenant, in.Snapshot)
	return reply(showSnapshot(record), err)
}

func (h snapshotHandlers) changeSnapshot(ctx context.Context, key core.Key, in *struct {
	InSnapshot
	Body *client.SnapshotChange
},
) (*body[client.Snapshot], error) {
	change := orZero(in.Body)
	record, err := h.snapshots.Update(ctx, key.Tenant, in.Snapshot, func(record *core.Snapshot) {
		setIfGiven(&record.Name, change.Name)
		setIfGiven(&record.Reason, change.Reason)
		if change.TTLSeconds != nil {
			record.ExpiresAt = core.ExpiryAfter(seconds(*change.TTLSeconds))
		}
	})
	return reply(showSnapshot(record), err)
}

func (h snapshotHandlers) verifySnapshot(ctx context.Context, key core.Key, in *InSnapshot) (*none, error) {
	return nil, h.snapshots.Verify(ctx, key.Tenant, in.Snapshot)
}

func (h snapshotHandlers) deleteSnapshot(ctx context.Context, key core.Key, in *InSnapshot) (*none, error) {
	return nil, h.snapshots.Delete(ctx, key.Tenant, in.Snapshot)
}
