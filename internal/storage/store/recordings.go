package store

import (
	"context"
	"time"

	"cubby/internal/core"
)

type recordingRow struct {
	ID        column `db:"id"`
	Tenant    column `db:"tenant"`
	SandboxID column `db:"sandbox_id"`
	Template  column `db:"template"`
	Profile   column `db:"profile"`
	StartedAt column `db:"started_at"`
	EndedAt   column `db:"ended_at"`
	SizeBytes column `db:"size_bytes"`
	Truncated column `db:"truncated"`
}

func bindRecording(_ columnKey, r *core.Recording) recordingRow {
	return recordingRow{
		ID:        plain(&r.ID),
		Tenant:    plain(&r.Tenant),
		SandboxID: plain(&r.SandboxID),
		Template:  plain(&r.Template),
		Profile:   plain(&r.Profile),
		StartedAt: asTime(&r.StartedAt),
		EndedAt:   asTime(&r.EndedAt),
		SizeBytes: plain(&r.SizeBytes),
		Truncated: plain(&r.Truncated),
	}
}

var recordingTable = newTable("recordings", bindRecording)

// RecordingStore keeps the records of recordings.
type RecordingStore struct{ *database }

// Add adds a recording whose files are on this host.
func (s RecordingStore) Add(ctx context.Context, recording core.Recording) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		return tx.insert(ctx, "recordings", struct {
			recordingRow
			Host string `db:"host"`
		}{bindRecording(tx.key, &recording), s.host})
	})
}

// Update saves a recording's end, its size and whether it is truncated.
func (s RecordingStore) Update(ctx context.Context, recording core.Recording) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		const statement = `UPDATE recordings SET ended_at = :ended_at, size_bytes = :size_bytes, truncated = :truncated
			WHERE id = :id`
		return tx.execNamed(ctx, statement, bindRecording(tx.key, &recording))
	})
}

// Get returns one of a tenant's recordings.
func (s RecordingStore) Get(ctx context.Context, tenant, id string) (core.Recording, error) {
	return recordingTable.get(ctx, s.reader(), "WHERE id = $1 AND tenant = $2", id, tenant)
}

// List returns a tenant's recordings, oldest first.
func (s RecordingStore) List(ctx context.Context, tenant string) ([]core.Recording, error) {
	return recordingTable.list(ctx, s.reader(), "WHERE tenant = $1 ORDER BY started_at, id", tenant)
}

// Unfinished returns this host's recordings that have not ended.
func (s RecordingStore) Unfinished(ctx context.Context) ([]core.Recording, error) {
	return recordingTable.list(ctx, s.reader(), "WHERE ended_at = 0 AND host = $1", s.host)
}

// IDs returns the ids of all recordings on this host.
func (s RecordingStore) IDs(ctx context.Context) ([]string, error) {
	return list[string](ctx, s.reader(), "SELECT id FROM recordings WHERE host = $1", s.host)
}

// EndedBefore returns the ids of the recordings, on any host, that ended before the given time.
func (s RecordingStore) EndedBefore(ctx context.Context, before time.Time) ([]string, error) {
	const query = "SELECT id FROM recordings WHERE ended_at > 0 AND ended_at < $1"
	return list[string](ctx, s.reader(), query, millis(before))
}

// Host returns the host that has a recording's files.
func (s RecordingStore) Host(ctx context.Context, tenant, id string) (string, error) {
	return get[string](ctx, s.reader(), "SELECT host FROM recordings WHERE id = $1 AND tenant = $2", id, tenant)
}

// Delete removes a recording's record.
func (s RecordingStore) Delete(ctx context.Context, id string) error {
	return s.execOne(ctx, "DELETE FROM recordings WHERE id = $1", id)
}
