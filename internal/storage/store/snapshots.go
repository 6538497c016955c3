package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"cubby/internal/core"
)

const (
	snapshotColumns = `id, tenant, name, kind, reason, sandbox_id, parent_id, template, generation_id, platform, agent_token, network, proxy, secrets,
		sealed_env, volumes, hosts, layers, checksum, memory_bytes, disk_bytes, pause, created_at, last_used_at, expires_at, browser, profile_id, profile, host, durable`
	selectSnapshots = "SELECT " + snapshotColumns + " FROM snapshots "
	// supersede spares a save point that its owner has asked to keep.
	supersede = "UPDATE snapshots SET save_point = FALSE, released = released OR kind = 'save_point' WHERE save_point AND "
)

func (k columnKey) snapshotFields(s *core.Snapshot) []any {
	return []any{
		&s.ID, &s.Tenant, &s.Name, &s.Kind, &s.Reason, &s.SandboxID, &s.ParentID, &s.Template, &s.GenerationID, asJSON{&s.Platform}, &s.AgentToken, asJSON{&s.Network},
		asJSON{&s.Proxy}, asJSON{&s.Secrets}, &s.SealedEnv, asJSON{&s.Volumes}, k.hosts(&s.Hosts), asJSON{&s.Layers}, &s.Checksum, &s.MemoryBytes, &s.DiskBytes,
		asDuration{&s.Pause}, asTime{&s.CreatedAt}, asTime{&s.LastUsedAt}, asTime{&s.ExpiresAt}, asJSON{&s.Browser}, &s.ProfileID, &s.Profile, &s.Host, &s.Durable,
	}
}

// NameTaken is the error for a second snapshot of one name.
func NameTaken(name string) error {
	return core.Errorf(core.CodeConflict, "there is a snapshot named %q already; delete or rename it, or choose another name", name)
}

func (s *Store) addSnapshot(ctx context.Context, tx *sql.Tx, host string, record core.Snapshot) error {
	record.Host = host
	_, err := tx.ExecContext(ctx, insert("snapshots", snapshotColumns+", save_point, released"),
		append(s.key.snapshotFields(&record), record.Kind == core.SavePoint, record.Kind == core.ProfileSnapshot)...)
	return ifDuplicate(err, NameTaken(record.Name))
}

// Snapshot returns one of a tenant's snapshots by id or by name.
func (s *Store) Snapshot(ctx context.Context, tenant, idOrName string) (core.Snapshot, error) {
	return one(ctx, s.db, s.key.snapshotFields, selectSnapshots+"WHERE tenant = $1 AND NOT released AND id = $2 UNION ALL "+
		selectSnapshots+"WHERE tenant = $1 AND NOT released AND name <> '' AND name = $2", tenant, idOrName)
}

// HeldSnapshot returns a snapshot that a record names, even if it has been released.
func (s *Store) HeldSnapshot(ctx context.Context, id string) (core.Snapshot, error) {
	return one(ctx, s.db, s.key.snapshotFields, selectSnapshots+"WHERE id = $1", id)
}

// Snapshots returns a tenant's snapshots, oldest first: all, or those of one sandbox.
func (s *Store) Snapshots(ctx context.Context, tenant, sandboxID string) ([]core.Snapshot, error) {
	if sandboxID == "" {
		return all(ctx, s.db, s.key.snapshotFields, selectSnapshots+"WHERE tenant = $1 AND NOT released ORDER BY number", tenant)
	}
	return all(ctx, s.db, s.key.snapshotFields, selectSnapshots+"WHERE tenant = $1 AND sandbox_id = $2 AND NOT released ORDER BY number", tenant, sandboxID)
}

// SavePoints returns what a sandbox can wake or recover from, oldest first.
func (s *Store) SavePoints(ctx context.Context, sandboxID string) ([]core.Snapshot, error) {
	return all(ctx, s.db, s.key.snapshotFields, selectSnapshots+"WHERE sandbox_id = $1 AND save_point ORDER BY number", sandboxID)
}

// StoredLayers returns the layers of all that a tenant has stored, released or not.
func (s *Store) StoredLayers(ctx context.Context, tenant string) ([]core.Snapshot, error) {
	return all(ctx, s.db, func(s *core.Snapshot) []any { return []any{asJSON{&s.Layers}} }, "SELECT layers FROM snapshots WHERE tenant = $1", tenant)
}

// KeepSnapshot makes a snapshot a manual one, with record's name, reason and expiry.
func (s *Store) KeepSnapshot(ctx context.Context, record core.Snapshot) error {
	return ifDuplicate(s.exec(ctx, update("snapshots", "kind, name, reason, expires_at", "id", "released"),
		core.ManualSnapshot, record.Name, record.Reason, asTime{&record.ExpiresAt}, record.ID, false), NameTaken(record.Name))
}

// TouchSnapshot notes that a snapshot has been used.
func (s *Store) TouchSnapshot(ctx context.Context, id string, now time.Time) error {
	return s.exec(ctx, update("snapshots", "last_used_at", "id"), asTime{&now}, id)
}

// ReleaseSnapshot hides a snapshot, to be collected once no sandbox needs it.
// One that a sandbox is asleep in is a conflict.
func (s *Store) ReleaseSnapshot(ctx context.Context, id string) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		sleepers, err := all(ctx, tx, asID, `SELECT b.id FROM snapshots s JOIN sandboxes b ON b.id = s.sandbox_id
			WHERE s.id = $1 AND s.save_point AND b.saved AND b.head_id = s.id AND b.ended_at IS NULL`, id)
		if err != nil {
			return err
		}
		if len(sleepers) > 0 {
			return core.Errorf(core.CodeConflict, "sandbox %s is hibernated in snapshot %s; wake or delete that sandbox first", sleepers[0], id)
		}
		return requireRow(tx.ExecContext(ctx, "UPDATE snapshots SET released = TRUE, save_point = FALSE WHERE id = $1 AND NOT released", id))
	})
}

// ReleaseExpiredSnapshots hides the snapshots whose time has run out. One that is also a save point goes on as that.
func (s *Store) ReleaseExpiredSnapshots(ctx context.Context, now time.Time) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE snapshots SET released = NOT save_point, name = '', expires_at = 0,
			kind = CASE WHEN save_point THEN 'save_point' ELSE kind END WHERE expires_at > 0 AND expires_at <= $1`, asTime{&now})
		return err
	})
}

const unusedSnapshot = `(released OR kind = 'fork')
	AND NOT EXISTS (SELECT 1 FROM logins WHERE snapshot_id = snapshots.id)
	AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE origin_snapshot_id = snapshots.id AND ended_at IS NULL)
	AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE baseline_id = snapshots.id AND ended_at IS NULL)`

// UnusedSnapshots returns the ids of those that neither their owner nor any sandbox keeps.
// Another host's are left to that, which may be about to start a fork of one.
func (s *Store) UnusedSnapshots(ctx context.Context) ([]string, error) {
	return all(ctx, s.db, asID, "SELECT id FROM snapshots WHERE "+unusedSnapshot+" AND host IN (SELECT name FROM hosts WHERE lost UNION SELECT $1 UNION SELECT '') ORDER BY id", s.host)
}

// DeleteUnusedSnapshot removes a snapshot's record. If it has come into use meanwhile, that is ErrConflict.
func (s *Store) DeleteUnusedSnapshot(ctx context.Context, id string) error {
	return s.execIf(ctx, "DELETE FROM snapshots WHERE id = $1 AND "+unusedSnapshot, id)
}

// Keeping is what is known of a snapshot whose folder a host has.
type Keeping struct {
	ID      string
	Durable bool
}

// Keepings returns those of some ids that have a record.
func (s *Store) Keepings(ctx context.Context, ids []string) (found []Keeping, err error) {
	for batch := range slices.Chunk(ids, 500) {
		args := make([]any, len(batch))
		for i, id := range batch {
			args[i] = id
		}
		more, err := all(ctx, s.db, func(k *Keeping) []any { return []any{&k.ID, &k.Durable} }, "SELECT id, durable FROM snapshots WHERE id IN ("+places(len(args))+")", args...)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// HasSealedData reports whether anything that is stored needs the server's key.
func (s *Store) HasSealedData(ctx context.Context) (bool, error) {
	return one(ctx, s.db, func(found *bool) []any { return []any{found} },
		`SELECT EXISTS (SELECT 1 FROM snapshots) OR EXISTS (SELECT 1 FROM secrets) OR EXISTS (SELECT 1 FROM profiles)
			OR EXISTS (SELECT 1 FROM events WHERE reason LIKE '`+sealedPrefix+`%')
			OR EXISTS (SELECT 1 FROM sandboxes WHERE ended_at IS NULL AND (length(sealed_env) > 0 OR proxy <> '{}'))`)
}
