package httpapi

import (
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host"
)

// InRecording is the part of a request that names a recording.
type InRecording struct {
	ID string `path:"recording"`
}

func (s *server) addRecordingRoutes() {
	recordCall.Handle(s.Fleet, s.Recorder.Start)
	handle(s, route{
		pattern: "POST /v1/sandboxes/{id}/recordings", id: "startRecording", resource: aSandbox(fleet.NoWake),
		status:  http.StatusCreated,
		summary: "Record a sandbox from now on, or describe the recording that is being made of it",
	}, s.startRecording)
	handle(s, route{
		pattern: "GET /v1/recordings", id: "listRecordings", resource: anyHost,
		summary: "List recordings, oldest first",
	}, s.listRecordings)
	handle(s, route{
		pattern: "GET /v1/recordings/{recording}", id: "getRecording", resource: aRecording,
		summary: "Describe a recording",
	}, s.onRecording(s.Recorder.Get))
	handle(s, route{
		pattern: "POST /v1/recordings/{recording}/stop", id: "stopRecording", resource: aRecording,
		summary: "End a recording before its sandbox ends",
	}, s.onRecording(s.Recorder.Stop))
	handle(s, route{
		pattern: "DELETE /v1/recordings/{recording}", id: "deleteRecording", resource: aRecording,
		summary: "End a recording, and remove it",
	}, func(ctx context.Context, key core.Key, in *InRecording) (*none, error) {
		return nil, s.Recorder.Delete(ctx, key.Tenant, in.ID)
	})
	handle(s, route{
		pattern: "GET /v1/recordings/{recording}/timeline", id: "getTimeline", resource: aRecording,
		summary: "List a recording's moments so far, in order of time",
	}, func(ctx context.Context, key core.Key, in *InRecording) (*body[[]client.Moment], error) {
		return reply(s.Recorder.Timeline(ctx, key.Tenant, in.ID))
	})
	handleRaw(s, route{
		pattern: "GET /v1/recordings/{recording}/frames/{frame}", id: "getFrame", resource: aRecording,
		produces: jpegPicture,
		summary:  "Show the picture that a moment names",
	}, s.getFrame)
	handleRaw(s, route{
		pattern: "GET /v1/recordings/{recording}/export", id: "exportRecording", resource: aRecording,
		produces: map[string]*huma.MediaType{"application/zip": {Schema: &huma.Schema{Type: "string", Format: "binary"}}},
		summary:  "Download a recording as a zip archive; a failure part-way cuts the connection",
	}, s.exportRecording)
}

func (s *server) showRecording(r core.Recording) client.Recording {
	return client.Recording{
		ID: r.ID, SandboxID: r.SandboxID, Template: r.Template, Profile: r.Profile, SizeBytes: r.SizeBytes, Truncated: r.Truncated,
		StartedAt: r.StartedAt, EndedAt: r.EndedAt, ExpiresAt: s.Recorder.ExpiresAt(r),
	}
}

func (s *server) onRecording(do func(ctx context.Context, tenant, id string) (core.Recording, error)) func(context.Context, core.Key, *InRecording) (*body[client.Recording], error) {
	return func(ctx context.Context, key core.Key, in *InRecording) (*body[client.Recording], error) {
		record, err := do(ctx, key.Tenant, in.ID)
		return reply(s.showRecording(record), err)
	}
}

func (s *server) startRecording(ctx context.Context, key core.Key, in *InSandbox) (*body[client.Recording], error) {
	box, err := s.Host.Records.Get(ctx, key.Tenant, in.ID)
	if err != nil {
		return nil, err
	}
	record, err := s.Recorder.Start(ctx, box)
	return reply(s.showRecording(record), err)
}

func (s *server) listRecordings(ctx context.Context, key core.Key, in *struct {
	SandboxID string `query:"sandbox_id" maxLength:"64"`
},
) (*body[[]client.Recording], error) {
	records, err := s.Recorder.List(ctx, key.Tenant)
	records = slices.DeleteFunc(records, func(r core.Recording) bool { return in.SandboxID != "" && r.SandboxID != in.SandboxID })
	return reply(convertAll(records, s.showRecording), err)
}

func (s *server) persistedRecordings(ctx context.Context, tenant string) ([]host.Persisted, error) {
	records, err := s.Recorder.List(ctx, tenant)
	return convertAll(records, func(r core.Recording) host.Persisted {
		return host.Persisted{
			Kind: "recording", Name: r.ID, Reason: "it was asked for of sandbox " + r.SandboxID, CreatedAt: r.StartedAt, LastUsedAt: r.StartedAt,
			SizeBytes: r.SizeBytes, Reset: "cubby recording delete " + r.ID,
		}
	}), err
}

func (s *server) getFrame(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	InRecording
	Frame int64 `path:"frame" minimum:"0"`
},
) error {
	picture, err := s.Recorder.Frame(r.Context(), key.Tenant, in.ID, in.Frame)
	if err != nil {
		return err
	}
	return writeCapture(w, "image/jpeg", picture)
}

func (s *server) exportRecording(w http.ResponseWriter, r *http.Request, key core.Key, in *InRecording) error {
	record, err := s.Recorder.Get(r.Context(), key.Tenant, in.ID)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/zip")
	return s.Recorder.Export(r.Context(), key.Tenant, s.showRecording(record), w)
}
