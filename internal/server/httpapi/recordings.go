package httpapi

import (
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host/records"
	"cubby/internal/server/recording"
)

// InRecording is the part of a request that names a recording.
type InRecording struct {
	ID string `path:"recording"`
}

// recordingHandlers serves recordings.
type recordingHandlers struct {
	fleet    Fleet
	recorder *recording.Recorder
	records  *records.Service
}

func (h recordingHandlers) addRoutes(api *routeTable) {
	recordCall.Handle(h.fleet, h.recorder.Start)
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/recordings", id: "startRecording", resource: aSandbox(fleet.NoWake),
		status:  http.StatusCreated,
		summary: "Record a sandbox from now on, or describe the recording that is being made of it",
	}, h.startRecording)
	handle(api, route{
		pattern: "GET /v1/recordings", id: "listRecordings", resource: anyHost,
		summary: "List recordings, oldest first",
	}, h.listRecordings)
	handle(api, route{
		pattern: "GET /v1/recordings/{recording}", id: "getRecording", resource: aRecording,
		summary: "Describe a recording",
	}, h.onRecording(h.recorder.Get))
	handle(api, route{
		pattern: "POST /v1/recordings/{recording}/stop", id: "stopRecording", resource: aRecording,
		summary: "End a recording before its sandbox ends",
	}, h.onRecording(h.recorder.Stop))
	handle(api, route{
		pattern: "DELETE /v1/recordings/{recording}", id: "deleteRecording", resource: aRecording,
		summary: "End a recording, and remove it",
	}, func(ctx context.Context, key core.Key, in *InRecording) (*none, error) {
		return nil, h.recorder.Delete(ctx, key.Tenant, in.ID)
	})
	handle(api, route{
		pattern: "GET /v1/recordings/{recording}/timeline", id: "getTimeline", resource: aRecording,
		summary: "List a recording's moments so far, in order of time",
	}, func(ctx context.Context, key core.Key, in *InRecording) (*body[[]client.Moment], error) {
		return reply(h.recorder.Timeline(ctx, key.Tenant, in.ID))
	})
	handleRaw(api, route{
		pattern: "GET /v1/recordings/{recording}/frames/{frame}", id: "getFrame", resource: aRecording,
		produces: jpegPicture,
		summary:  "Show the picture that a moment names",
	}, h.getFrame)
	handleRaw(api, route{
		pattern: "GET /v1/recordings/{recording}/export", id: "exportRecording", resource: aRecording,
		produces: map[string]*huma.MediaType{"application/zip": {Schema: &huma.Schema{Type: "string", Format: "binary"}}},
		summary:  "Download a recording as a zip archive; a failure part-way cuts the connection",
	}, h.exportRecording)
}

func (h recordingHandlers) showRecording(r core.Recording) client.Recording {
	return client.Recording{
		ID: r.ID, SandboxID: r.SandboxID, Template: r.Template, Profile: r.Profile, SizeBytes: r.SizeBytes,
		Truncated: r.Truncated,
		StartedAt: r.StartedAt, EndedAt: r.EndedAt, ExpiresAt: h.recorder.ExpiresAt(r),
	}
}

func (h recordingHandlers) onRecording(
	do func(ctx context.Context, tenant, id string) (core.Recording, error),
) func(context.Context, core.Key, *InRecording) (*body[client.Recording], error) {
	return func(ctx context.Context, key core.Key, in *InRecording) (*body[client.Recording], error) {
		record, err := do(ctx, key.Tenant, in.ID)
		return reply(h.showRecording(record), err)
	}
}

func (h recordingHandlers) startRecording(
	ctx context.Context, key core.Key, in *InSandbox,
) (*body[client.Recording], error) {
	box, err := h.records.Get(ctx, key.Tenant, in.ID)
	if err != nil {
		return nil, err
	}
	record, err := h.recorder.Start(ctx, box)
	return reply(h.showRecording(record), err)
}

func (h recordingHandlers) listRecordings(ctx context.Context, key core.Key, in *struct {
	SandboxID string `query:"sandbox_id" maxLength:"64"`
},
) (*body[[]client.Recording], error) {
	records, err := h.recorder.List(ctx, key.Tenant)
	records = slices.DeleteFunc(records, func(r core.Recording) bool {
		return in.SandboxID != "" && r.SandboxID != in.SandboxID
	})
	return reply(convertAll(records, h.showRecording), err)
}

func (h recordingHandlers) getFrame(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	InRecording
	Frame int64 `path:"frame" minimum:"0"`
},
) error {
	picture, err := h.recorder.Frame(r.Context(), key.Tenant, in.ID, in.Frame)
	if err != nil {
		return err
	}
	return writeCapture(w, "image/jpeg", picture)
}

func (h recordingHandlers) exportRecording(
	w http.ResponseWriter, r *http.Request, key core.Key, in *InRecording,
) error {
	record, err := h.recorder.Get(r.Context(), key.Tenant, in.ID)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/zip")
	return h.recorder.Export(r.Context(), key.Tenant, h.showRecording(record), w)
}
