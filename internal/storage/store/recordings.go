package store

import (
	"context"
	"time"

	"cubby/internal/core"
)

const (
	recordingColumns = "ended_at, size_bytes, truncated, id, tenant, sandbox_id, template, profile, started_at"
	selectRecordings = "SELECT " + recordingColumns + " FROM recordings "
)

func recordingFields(r *core.Recording) []any {
	return []any{asTime{&r.EndedAt}, &r.SizeBytes, &r.Truncated, &r.ID, &r.Tenant, &r.SandboxID, &r.Template, &r.Profile, asTime{&r.StartedAt}}
}

// AddRecording adds one.
func (s *Store) AddRecording(ctx context.Context, recording core.Recording) error {
	return s.exec(ctx, insert("recordings", recordingColumns+", host"), append(recordingFields(&recording), s.host)...)
}

// UpdateRecording saves its end, its size and whether it is truncated.
func (s *Store) UpdateRecording(ctx context.Context, recording core.Recording) error {
	return s.exec(ctx, update("recordings", "ended_at, size_bytes, truncated", "id"), recordingFields(&recording)[:4]...)
}

// Recording returns one of a tenant's.
func (s *Store) Recording(ctx context.Context, tenant, id string) (core.Recording, error) {
	return one(ctx, s.db, recordingFields, selectRecordings+"WHERE id = $1 AND tenant = $2", id, tenant)
}

// Recordings returns a tenant's, oldest first.
func (s *Store) Recordings(ctx context.Context, tenant string) ([]core.Recording, error) {
	return all(ctx, s.db, recordingFields, selectRecordings+"WHERE tenant = $1 ORDER BY started_at, id", tenant)
}

// OpenRecordings returns all of this host's that have not ended.
func (s *Store) OpenRecordings(ctx context.Context) ([]core.Recording, error) {
	return all(ctx, s.db, recordingFields, selectRecordings+"WHERE ended_at = 0 AND host = $1", s.host)
}

// RecordingIDs returns those of all tenants on this host.
func (s *Store) RecordingIDs(ctx context.Context) ([]string, error) {
	return all(ctx, s.db, asID, "SELECT id FROM recordings WHERE host = $1", s.host)
}

// RecordingsEndedBefore returns their ids.
func (s *Store) RecordingsEndedBefore(ctx context.Context, before time.Time) ([]string, error) {
	return all(ctx, s.db, asID, "SELECT id FROM recordings WHERE ended_at > 0 AND ended_at < $1", asTime{&before})
}

// DeleteRecording removes its record.
func (s *Store) DeleteRecording(ctx context.Context, id string) error {
	return s.exec(ctx, "DELETE FROM recordings WHERE id = $1", id)
}
