package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/volumes"
	"cubby/internal/storage/store"
)

// InVolume is the part of a request that names a volume.
type InVolume struct {
	Name string `path:"volume"`
}

const tarType = "application/x-tar"

// volumeHandlers serves volumes.
type volumeHandlers struct {
	volumes *volumes.Manager
	host    *host.Host
}

func (h volumeHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "POST /v1/volumes", id: "createVolume", resource: anyHost, status: http.StatusCreated,
		summary: "Make an empty volume",
	}, h.createVolume)
	handle(api, route{
		pattern: "GET /v1/volumes", id: "listVolumes", resource: anyHost,
		summary: "List volumes by name",
	}, h.listVolumes)
	handle(api, route{
		pattern: "GET /v1/volumes/{volume}", id: "getVolume", resource: aVolume,
		summary: "Describe a volume",
	}, h.getVolume)
	handle(api, route{
		pattern: "PATCH /v1/volumes/{volume}", id: "changeVolume", resource: aVolume,
		summary: "Grow a volume, keep a fork's clone, or change the reason",
	}, h.changeVolume)
	handle(api, route{
		pattern: "POST /v1/volumes/{volume}/clone", id: "cloneVolume", resource: aVolume,
		status:  http.StatusCreated,
		summary: "Copy a volume as it is at one instant",
	}, h.cloneVolume)
	handle(api, route{
		pattern: "POST /v1/volumes/{volume}/reset", id: "resetVolume", resource: aVolume,
		summary: "Empty a volume that no sandbox holds",
	}, h.resetVolume)
	handle(api, route{
		pattern: "DELETE /v1/volumes/{volume}", id: "deleteVolume", resource: aVolume,
		summary: "Delete a volume that no sandbox holds",
	}, h.deleteVolume)
	handleRaw(api, route{
		pattern: "GET /v1/volumes/{volume}/export", id: "exportVolume", resource: aVolume,
		produces: map[string]*huma.MediaType{tarType: rawBytes["application/octet-stream"]},
		summary:  "Download a volume's files as a tar archive; a failure part-way cuts the connection",
	}, h.exportVolume)
}

func showAttachment(a core.Attachment) client.VolumeMount {
	return client.VolumeMount{Name: a.Name, MountPath: a.MountPath, ReadOnly: a.ReadOnly}
}

func showVolume(entry volumes.Entry) client.Volume {
	return client.Volume{
		Name: entry.Name, SizeMB: entry.SizeMB, SizeBytes: entry.SizeBytes, Reason: entry.Reason, DeletedWith: entry.OwnerID,
		AttachedTo: convertAll(entry.Holders, func(h store.Holder) string {
			return h.SandboxID
		}), CreatedAt: entry.CreatedAt, LastUsedAt: entry.LastUsedAt,
	}
}

func (h volumeHandlers) describe(ctx context.Context, key core.Key, name string) (*body[client.Volume], error) {
	entry, err := h.volumes.Get(ctx, key.Tenant, name)
	return reply(showVolume(entry), err)
}

func (h volumeHandlers) createVolume(
	ctx context.Context, key core.Key, in *body[client.VolumeRequest],
) (*body[client.Volume], error) {
	if err := h.volumes.Create(ctx, key.Tenant, in.Body.Name, in.Body.SizeMB, in.Body.Reason); err != nil {
		return nil, err
	}
	return h.describe(ctx, key, in.Body.Name)
}

func (h volumeHandlers) listVolumes(ctx context.Context, key core.Key, _ *none) (*body[[]client.Volume], error) {
	entries, err := h.volumes.List(ctx, key.Tenant)
	return reply(convertAll(entries, showVolume), err)
}

func (h volumeHandlers) getVolume(ctx context.Context, key core.Key, in *InVolume) (*body[client.Volume], error) {
	return h.describe(ctx, key, in.Name)
}

func (h volumeHandlers) changeVolume(ctx context.Context, key core.Key, in *struct {
	InVolume
	Body client.VolumeChange
},
) (*body[client.Volume], error) {
	if err := h.volumes.Update(ctx, key.Tenant, in.Name, volumes.Change(in.Body)); err != nil {
		return nil, err
	}
	return h.describe(ctx, key, in.Name)
}

func (h volumeHandlers) cloneVolume(ctx context.Context, key core.Key, in *struct {
	InVolume
	Body client.VolumeCloneRequest
},
) (*body[client.Volume], error) {
	if err := h.volumes.Clone(ctx, key.Tenant, in.Name, in.Body.Name, in.Body.Reason); err != nil {
		return nil, err
	}
	return h.describe(ctx, key, in.Body.Name)
}

func (h volumeHandlers) resetVolume(ctx context.Context, key core.Key, in *InVolume) (*body[client.Volume], error) {
	if err := h.volumes.Reset(ctx, key.Tenant, in.Name); err != nil {
		return nil, err
	}
	return h.describe(ctx, key, in.Name)
}

func (h volumeHandlers) deleteVolume(ctx context.Context, key core.Key, in *InVolume) (*none, error) {
	return nil, h.volumes.Delete(ctx, key.Tenant, in.Name)
}

func (h volumeHandlers) exportVolume(w http.ResponseWriter, r *http.Request, key core.Key, in *InVolume) error {
	w.Header().Set("Content-Type", tarType)
	return h.host.ExportVolume(r.Context(), key.Tenant, in.Name, w)
}
