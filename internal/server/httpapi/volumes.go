package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/host/volumes"
	"cubby/internal/storage/store"
)

// InVolume is the part of a request that names a volume.
type InVolume struct {
	Name string `path:"volume"`
}

const tarType = "application/x-tar"

func (s *server) addVolumeRoutes() {
	handle(s, route{
		pattern: "POST /v1/volumes", id: "createVolume", resource: anyHost, status: http.StatusCreated,
		summary: "Make an empty volume",
	}, s.createVolume)
	handle(s, route{
		pattern: "GET /v1/volumes", id: "listVolumes", resource: anyHost,
		summary: "List volumes by name",
	}, s.listVolumes)
	handle(s, route{
		pattern: "GET /v1/volumes/{volume}", id: "getVolume", resource: aVolume,
		summary: "Describe a volume",
	}, s.getVolume)
	handle(s, route{
		pattern: "PATCH /v1/volumes/{volume}", id: "changeVolume", resource: aVolume,
		summary: "Grow a volume, keep a fork's clone, or change the reason",
	}, s.changeVolume)
	handle(s, route{
		pattern: "POST /v1/volumes/{volume}/clone", id: "cloneVolume", resource: aVolume,
		status:  http.StatusCreated,
		summary: "Copy a volume as it is at one instant",
	}, s.cloneVolume)
	handle(s, route{
		pattern: "POST /v1/volumes/{volume}/reset", id: "resetVolume", resource: aVolume,
		summary: "Empty a volume that no sandbox holds",
	}, s.resetVolume)
	handle(s, route{
		pattern: "DELETE /v1/volumes/{volume}", id: "deleteVolume", resource: aVolume,
		summary: "Delete a volume that no sandbox holds",
	}, s.deleteVolume)
	handleRaw(s, route{
		pattern: "GET /v1/volumes/{volume}/export", id: "exportVolume", resource: aVolume,
		produces: map[string]*huma.MediaType{tarType: rawBytes["application/octet-stream"]},
		summary:  "Download a volume's files as a tar archive; a failure part-way cuts the connection",
	}, s.exportVolume)
}

func showAttachment(a core.Attachment) client.VolumeMount {
	return client.VolumeMount{Name: a.Name, MountPath: a.MountPath, ReadOnly: a.ReadOnly}
}

func showVolume(entry volumes.Entry) client.Volume {
	return client.Volume{
		Name: entry.Name, SizeMB: entry.SizeMB, SizeBytes: entry.SizeBytes, Reason: entry.Reason, DeletedWith: entry.OwnerID,
		AttachedTo: convertAll(entry.Holders, func(h store.Holder) string { return h.SandboxID }), CreatedAt: entry.CreatedAt, LastUsedAt: entry.LastUsedAt,
	}
}

// volumeAfter replies with a volume, unless what was done to it has failed.
func (s *server) volumeAfter(ctx context.Context, key core.Key, name string, err error) (*body[client.Volume], error) {
	if err != nil {
		return nil, err
	}
	entry, err := s.Host.Volumes.Get(ctx, key.Tenant, name)
	return reply(showVolume(entry), err)
}

func (s *server) createVolume(ctx context.Context, key core.Key, in *body[client.VolumeRequest]) (*body[client.Volume], error) {
	return s.volumeAfter(ctx, key, in.Body.Name, s.Host.Volumes.Create(ctx, key.Tenant, in.Body.Name, in.Body.SizeMB, in.Body.Reason))
}

func (s *server) listVolumes(ctx context.Context, key core.Key, _ *none) (*body[[]client.Volume], error) {
	entries, err := s.Host.Volumes.List(ctx, key.Tenant)
	return reply(convertAll(entries, showVolume), err)
}

func (s *server) getVolume(ctx context.Context, key core.Key, in *InVolume) (*body[client.Volume], error) {
	return s.volumeAfter(ctx, key, in.Name, nil)
}

func (s *server) changeVolume(ctx context.Context, key core.Key, in *struct {
	InVolume
	Body client.VolumeChange
},
) (*body[client.Volume], error) {
	return s.volumeAfter(ctx, key, in.Name, s.Host.Volumes.Update(ctx, key.Tenant, in.Name, volumes.Change(in.Body)))
}

func (s *server) cloneVolume(ctx context.Context, key core.Key, in *struct {
	InVolume
	Body client.VolumeCloneRequest
},
) (*body[client.Volume], error) {
	return s.volumeAfter(ctx, key, in.Body.Name, s.Host.Volumes.Clone(ctx, key.Tenant, in.Name, in.Body.Name, in.Body.Reason))
}

func (s *server) resetVolume(ctx context.Context, key core.Key, in *InVolume) (*body[client.Volume], error) {
	return s.volumeAfter(ctx, key, in.Name, s.Host.Volumes.Reset(ctx, key.Tenant, in.Name))
}

func (s *server) deleteVolume(ctx context.Context, key core.Key, in *InVolume) (*none, error) {
	return nil, s.Host.Volumes.Delete(ctx, key.Tenant, in.Name)
}

func (s *server) exportVolume(w http.ResponseWriter, r *http.Request, key core.Key, in *InVolume) error {
	w.Header().Set("Content-Type", tarType)
	return s.Host.ExportVolume(r.Context(), key.Tenant, in.Name, w)
}
