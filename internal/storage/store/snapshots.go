package store

// A snapshot that is deleted or superseded is first marked as released. Its owner no longer sees it, but its record
// stays while a sandbox or a profile needs it.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"cubby/internal/core"
)

type snapshotRow struct {
	ID           column `db:"id"`
	Tenant       column `db:"tenant"`
	Name         column `db:"name"`
	Kind         column `db:"kind"`
	Reason       column `db:"reason"`
	SandboxID    column `db:"sandbox_id"`
	ParentID     column `db:"parent_id"`
	Template     column `db:"template"`
	GenerationID column `db:"generation_id"`
	Platform     column `db:"platform"`
	AgentToken   column `db:"agent_token"`
	Network      column `db:"network"`
	Writes       column `db:"writes"`
	Proxy        column `db:"proxy"`
	Secrets      column `db:"secrets"`
	SealedEnv    column `db:"sealed_env"`
	Volumes      column `db:"volumes"`
	Browser      column `db:"browser"`
	ProfileID    column `db:"profile_id"`
	Profile      column `db:"profile"`
	Hosts        column `db:"hosts"`
	Layers       column `db:"layers"`
	Checksum     column `db:"checksum"`
	Host         column `db:"host"`
	Durable      column `db:"durable"`
	MemoryBytes  column `db:"memory_bytes"`
	DiskBytes    column `db:"disk_bytes"`
	Pause        column `db:"pause"`
	CreatedAt    column `db:"created_at"`
	LastUsedAt   column `db:"last_used_at"`
	ExpiresAt    column `db:"expires_at"`
}

func bindSnapshot(key columnKey, s *core.Snapshot) snapshotRow {
	return snapshotRow{
		ID:           plain(&s.ID),
		Tenant:       plain(&s.Tenant),
		Name:         plain(&s.Name),
		Kind:         plain(&s.Kind),
		Reason:       plain(&s.Reason),
		SandboxID:    plain(&s.SandboxID),
		ParentID:     plain(&s.ParentID),
		Template:     plain(&s.Template),
		GenerationID: plain(&s.GenerationID),
		Platform:     asJSON(&s.Platform),
		AgentToken:   plain(&s.AgentToken),
		Network:      asJSON(&s.Network),
		Writes:       asJSON(&s.Writes),
		Proxy:        asJSON(&s.Proxy),
		Secrets:      asJSON(&s.Secrets),
		SealedEnv:    plain(&s.SealedEnv),
		Volumes:      asJSON(&s.Volumes),
		Browser:      asJSON(&s.Browser),
		ProfileID:    plain(&s.ProfileID),
		Profile:      plain(&s.Profile),
		Hosts:        key.hosts(&s.Hosts),
		Layers:       asJSON(&s.Layers),
		Checksum:     plain(&s.Checksum),
		Host:         plain(&s.Host),
		Durable:      plain(&s.Durable),
		MemoryBytes:  plain(&s.MemoryBytes),
		DiskBytes:    plain(&s.DiskBytes),
		Pause:        asDuration(&s.Pause),
		CreatedAt:    asTime(&s.CreatedAt),
		LastUsedAt:   asTime(&s.LastUsedAt),
		ExpiresAt:    asTime(&s.ExpiresAt),
	}
}

var snapshotTable = newTable("snapshots", bindSnapshot)

// supersedeWhere, with a condition appended, ends some snapshots' use as save points.
// It releases them too, unless their owner has made them manual snapshots.
const supersedeWhere = `UPDATE snapshots SET save_point = FALSE, released = released OR kind = 'save_point'
	WHERE save_point AND `

// NameTaken returns the error for a second snapshot with the same name.
func NameTaken(name string) error {
	return core.Errorf(core.CodeConflict,
		"there is a snapshot named %q already; delete or rename it, or choose another name", name)
}

func addSnapshot(ctx context.Context, tx querier, host string, record core.Snapshot) error {
	record.Host = host
	err := tx.insert(ctx, "snapshots", struct {
		snapshotRow
		SavePoint bool `db:"save_point"`
		Released  bool `db:"released"`
	}{
		snapshotRow: bindSnapshot(tx.key, &record),
		SavePoint:   record.Kind == core.SavePoint,
		Released:    record.Kind == core.ProfileSnapshot,
	})
	if isDuplicate(err) {
		return NameTaken(record.Name)
	}
	return err
}

// SnapshotStore keeps the records of snapshots. SandboxStore.Apply adds them.
type SnapshotStore struct{ *database }

// Get returns one of a tenant's snapshots, by id or by name.
func (s SnapshotStore) Get(ctx context.Context, tenant, idOrName string) (core.Snapshot, error) {
	// Each half of the union has an index of its own.
	const visible = "WHERE tenant = $1 AND NOT released AND "
	clauses := visible + "id = $2 UNION ALL " + snapshotTable.selectAll + visible + "name <> '' AND name = $2"
	return snapshotTable.get(ctx, s.reader(), clauses, tenant, idOrName)
}

// GetIncludingDeleted returns a snapshot of any tenant, even if it has been released.
func (s SnapshotStore) GetIncludingDeleted(ctx context.Context, id string) (core.Snapshot, error) {
	return snapshotTable.get(ctx, s.reader(), "WHERE id = $1", id)
}

// List returns a tenant's snapshots, oldest first: all of them, or with a sandboxID, that sandbox's.
func (s SnapshotStore) List(ctx context.Context, tenant, sandboxID string) ([]core.Snapshot, error) {
	const visible = "WHERE tenant = $1 AND NOT released "
	if sandboxID == "" {
		return snapshotTable.list(ctx, s.reader(), visible+"ORDER BY number", tenant)
	}
	return snapshotTable.list(ctx, s.reader(), visible+"AND sandbox_id = $2 ORDER BY number", tenant, sandboxID)
}

// SavePoints returns the snapshots that a sandbox can wake or recover from, oldest first.
func (s SnapshotStore) SavePoints(ctx context.Context, sandboxID string) ([]core.Snapshot, error) {
	return savePoints(ctx, s.reader(), sandboxID)
}

func savePoints(ctx context.Context, q querier, sandboxID string) ([]core.Snapshot, error) {
	return snapshotTable.list(ctx, q, "WHERE sandbox_id = $1 AND save_point ORDER BY number", sandboxID)
}

// StoredLayers returns all of a tenant's snapshots, released or not, with only their Layers filled in.
func (s SnapshotStore) StoredLayers(ctx context.Context, tenant string) ([]core.Snapshot, error) {
	return snapshotTable.query(ctx, s.reader(), "SELECT layers FROM snapshots WHERE tenant = $1", tenant)
}

// MakeManual makes a snapshot a manual one, with record's name, reason and expiry.
func (s SnapshotStore) MakeManual(ctx context.Context, record core.Snapshot) error {
	record.Kind = core.ManualSnapshot
	err := s.write(ctx, func(ctx context.Context, tx querier) error {
		const statement = `UPDATE snapshots SET kind = :kind, name = :name, reason = :reason, expires_at = :expires_at
			WHERE id = :id AND NOT released`
		return tx.execNamed(ctx, statement, bindSnapshot(tx.key, &record))
	})
	if isDuplicate(err) {
		return NameTaken(record.Name)
	}
	return err
}

// Touch records that a snapshot has been used.
func (s SnapshotStore) Touch(ctx context.Context, id string, now time.Time) error {
	return s.execOne(ctx, "UPDATE snapshots SET last_used_at = $1 WHERE id = $2", millis(now), id)
}

// Release hides a snapshot, to be collected once no sandbox needs it.
// A snapshot that a sandbox is hibernated in is refused with CodeConflict.
func (s SnapshotStore) Release(ctx context.Context, id string) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		hibernated, err := list[string](ctx, tx, `SELECT b.id FROM snapshots s JOIN sandboxes b ON b.id = s.sandbox_id
			WHERE s.id = $1 AND s.save_point AND b.saved AND b.head_id = s.id AND b.ended_at IS NULL`, id)
		if err != nil {
			return err
		}
		if len(hibernated) > 0 {
			return core.Errorf(core.CodeConflict,
				"sandbox %s is hibernated in snapshot %s; wake or delete that sandbox first", hibernated[0], id)
		}
		return tx.execOne(ctx, "UPDATE snapshots SET released = TRUE, save_point = FALSE WHERE id = $1 AND NOT released", id)
	})
}

// ReleaseExpired hides the snapshots that have expired. One that is also a save point stays as a save point.
func (s SnapshotStore) ReleaseExpired(ctx context.Context, now time.Time) error {
	return s.exec(ctx, `UPDATE snapshots SET released = NOT save_point, name = '', expires_at = 0,
		kind = CASE WHEN save_point THEN 'save_point' ELSE kind END
		WHERE expires_at > 0 AND expires_at <= $1`, millis(now))
}

const isUnusedSnapshot = `(released OR kind = 'fork')
	AND NOT EXISTS (SELECT 1 FROM logins WHERE snapshot_id = snapshots.id)
	AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE origin_snapshot_id = snapshots.id AND ended_at IS NULL)
	AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE baseline_id = snapshots.id AND ended_at IS NULL)`

// Unused returns the ids of the snapshots that neither their owner, a profile nor a sandbox needs.
// It skips those of another live host, which may be about to start a fork of one.
func (s SnapshotStore) Unused(ctx context.Context) ([]string, error) {
	return list[string](ctx, s.reader(), "SELECT id FROM snapshots WHERE "+isUnusedSnapshot+`
		AND host IN (SELECT name FROM hosts WHERE lost UNION SELECT $1 UNION SELECT '') ORDER BY id`, s.host)
}

// DeleteUnused removes a snapshot's record. If it is in use or gone by now, the error is ErrConflict.
func (s SnapshotStore) DeleteUnused(ctx context.Context, id string) error {
	return s.execIf(ctx, "DELETE FROM snapshots WHERE id = $1 AND "+isUnusedSnapshot, id)
}

// CachedSnapshot is what the database knows of a snapshot whose folder is on a host's disk.
type CachedSnapshot struct {
	ID string `db:"id"`
	// Durable is set if the bucket has the snapshot, so that the folder can be evicted.
	Durable bool `db:"durable"`
}

// Cached looks up snapshots by the names of their folders. It omits those that have no record.
func (s SnapshotStore) Cached(ctx context.Context, ids []string) (found []CachedSnapshot, err error) {
	for batch := range slices.Chunk(ids, 500) {
		query, args, err := sqlx.In("SELECT id, durable FROM snapshots WHERE id IN (?)", batch)
		if err != nil {
			return nil, fmt.Errorf("build the query for cached snapshots: %w", err)
		}
		more, err := list[CachedSnapshot](ctx, s.reader(), s.db.Rebind(query), args...)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}
