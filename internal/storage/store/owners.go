package store

import (
	"context"
	"database/sql"
	"errors"

	"cubby/internal/core"
)

const (
	// awake is true of a sandbox that has a machine, is getting one, or has lost one.
	awake = "ended_at IS NULL AND (status <> 'hibernated' OR NOT saved)"
	// active leaves out those of them that nothing is starting.
	active = awake + " AND host <> '' AND (status <> 'hibernated' OR come_back_as = 'running')"
	// uploaded is true of a sandbox that needs nothing of its host's disk but its volumes.
	uploaded = `NOT EXISTS (SELECT 1 FROM snapshots WHERE sandbox_id = sandboxes.id AND save_point AND NOT durable)
		AND NOT EXISTS (SELECT 1 FROM snapshots WHERE id IN (sandboxes.baseline_id, sandboxes.origin_snapshot_id) AND NOT durable AND host = sandboxes.host)`
)

// Locate returns a sandbox of any tenant.
func (s *Store) Locate(ctx context.Context, id string) (core.Sandbox, error) {
	return one(ctx, s.db, s.key.storedSandboxFields, selectSandboxes+"WHERE id = $1", id)
}

// AssignSandbox gives a host a sandbox that has none. If it has one by now, or that host is lost, the error is ErrConflict.
func (s *Store) AssignSandbox(ctx context.Context, id, host string) error {
	return s.execIf(ctx, "UPDATE sandboxes SET host = $1 WHERE id = $2 AND host = '' AND EXISTS (SELECT 1 FROM hosts WHERE name = $1 AND NOT lost)", host, id)
}

// ReleaseSandbox gives up one of this host's. Unless it is hibernated and the bucket has it, that is ErrConflict.
func (s *Store) ReleaseSandbox(ctx context.Context, id string) error {
	return s.execIf(ctx, "UPDATE sandboxes SET host = '' WHERE id = $1 AND host = $2 AND host <> '' AND status = 'hibernated' AND "+uploaded, id, s.host)
}

// ReleaseSleepers gives up all that this host can without a keeper: sandboxes that sleep in the bucket or have ended, and the profiles of none that are awake.
func (s *Store) ReleaseSleepers(ctx context.Context) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return runAll(ctx, tx, []any{s.host},
			"UPDATE sandboxes SET host = '' WHERE host = $1 AND (ended_at IS NOT NULL OR (status = 'hibernated' AND saved AND "+uploaded+"))",
			"UPDATE profiles SET host = '' WHERE host = $1 AND host <> '' AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE profile_id = profiles.id AND host = $1 AND "+awake+")")
	})
}

// Unsettled returns this host's sandboxes that only their keepers can give up.
func (s *Store) Unsettled(ctx context.Context) ([]core.Sandbox, error) {
	return all(ctx, s.db, s.key.storedSandboxFields, selectSandboxes+"WHERE host = $1 AND NOT errand AND "+awake, s.host)
}

// Orphans returns the sandboxes that are waiting for a host to bring them back.
func (s *Store) Orphans(ctx context.Context) ([]core.Sandbox, error) {
	return all(ctx, s.db, s.key.storedSandboxFields, selectSandboxes+"WHERE host = '' AND come_back_as = 'running' AND status = 'hibernated' ORDER BY stopped_at LIMIT 256")
}

// ActiveHosts returns those with a machine of a tenant's, or if one is named, of that profile's.
func (s *Store) ActiveHosts(ctx context.Context, tenant, profile string) ([]string, error) {
	return all(ctx, s.db, asID, "SELECT DISTINCT host FROM sandboxes WHERE tenant = $1 AND ($2 = '' OR profile = $2) AND "+active, tenant, profile)
}

// HostOfFellowReaders returns the host on which others are using a volume of a sandbox's, or ErrNotFound.
func (s *Store) HostOfFellowReaders(ctx context.Context, id string) (string, error) {
	return one(ctx, s.db, asID, `SELECT host FROM volumes WHERE id IN (SELECT volume_id FROM attachments WHERE sandbox_id = $1)
		AND EXISTS (SELECT 1 FROM attachments JOIN sandboxes ON sandboxes.id = sandbox_id WHERE volume_id = volumes.id AND sandbox_id <> $1 AND host = volumes.host AND `+active+") ORDER BY id LIMIT 1", id)
}

// mayStartOn holds a sandbox to the rules that span a fleet.
func (s *Store) mayStartOn(ctx context.Context, tx *sql.Tx, host string, record core.Sandbox) error {
	if record.ProfileID != "" && !record.Errand {
		// A drain may have given the profile up while this waited for its turn.
		p, err := one(ctx, tx, s.key.profileFields, selectProfiles+"WHERE id = $1", record.ProfileID)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if p.Pinned() && p.Host != host {
			return core.Errorf(core.CodeNotReady, "profile %s is moving between hosts; try again", p.Name)
		}
	}
	return withinFleetQuota(ctx, tx, record)
}

// withinFleetQuota counts the tenant's machines on all hosts, with the one that is about to start.
func withinFleetQuota(ctx context.Context, tx *sql.Tx, record core.Sandbox) error {
	tenant, err := one(ctx, tx, tenantFields, "SELECT "+tenantColumns+" FROM tenants WHERE name = $1", record.Tenant)
	if quota := tenant.Quota; err != nil || record.Errand || quota.MaxSandboxes+quota.MaxMemoryMB+quota.MaxDiskMB == 0 {
		return err
	}
	var count, memory, disk int
	if err := tx.QueryRowContext(ctx, "SELECT COUNT(*), COALESCE(SUM(memory_mb), 0), COALESCE(SUM(disk_mb), 0) FROM sandboxes WHERE tenant = $1 AND id <> $2 AND NOT errand AND "+active,
		record.Tenant, record.ID).Scan(&count, &memory, &disk); err != nil {
		return err
	}
	return tenant.Admits(count+1, memory+record.Size.MemoryMB, disk+record.Size.DiskMB)
}

// HomeProfile makes this host a profile's, if that has none, and returns the one that it has then.
func (s *Store) HomeProfile(ctx context.Context, id string) (host string, err error) {
	err = s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		host, err = one(ctx, tx, asID, "UPDATE profiles SET host = CASE WHEN host = '' THEN $1 ELSE host END WHERE id = $2 RETURNING host", s.host, id)
		return err
	})
	return host, err
}

// TakeVolume makes this host a volume's, if that has none or a lost one, and still has the copy that record names.
func (s *Store) TakeVolume(ctx context.Context, record core.Volume) error {
	return s.execIf(ctx, `UPDATE volumes SET host = $1, changes = changes + 1, uploaded = changes + 1 WHERE id = $2 AND parcel_id = $3
		AND NOT EXISTS (SELECT 1 FROM hosts WHERE name = volumes.host AND NOT lost)`, s.host, record.ID, record.ParcelID)
}

// ReleaseVolume gives up one of this host's. Unless the bucket has all of it and no machine here does, that is ErrConflict.
func (s *Store) ReleaseVolume(ctx context.Context, id string) error {
	return s.execIf(ctx, `UPDATE volumes SET host = '' WHERE id = $1 AND host = $2 AND uploaded = changes
		AND NOT EXISTS (SELECT 1 FROM attachments JOIN sandboxes ON sandboxes.id = sandbox_id WHERE volume_id = $1 AND host = $2 AND `+active+")", id, s.host)
}

// Holdings is what a host has that no other could serve.
type Holdings struct{ Sandboxes, Volumes, Uploads int }

// Holdings counts this host's.
func (s *Store) Holdings(ctx context.Context) (Holdings, error) {
	return one(ctx, s.db, func(h *Holdings) []any { return []any{&h.Sandboxes, &h.Volumes, &h.Uploads} },
		`SELECT (SELECT COUNT(*) FROM sandboxes WHERE host = $1 AND status IN ('creating', 'running', 'paused', 'hibernated', 'stopping')), (SELECT COUNT(*) FROM volumes WHERE host = $1),
		(SELECT COUNT(*) FROM snapshots WHERE `+toUpload+`) + (SELECT COUNT(*) FROM volumes WHERE host = $1 AND uploaded < changes)`, s.host)
}

// PutBake notes the generation of a template that this host uses, which is new if it is given. If the template has been built again, that is ErrConflict.
func (s *Store) PutBake(ctx context.Context, template core.Template, generation *core.Generation) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		stored, err := one(ctx, tx, templateFields, "SELECT "+templateColumns+" FROM templates WHERE tenant = $1 AND name = $2", template.Tenant, template.Name)
		if template.Tenant == "" && errors.Is(err, ErrNotFound) {
			err = nil
		} else if err == nil && template.Tenant != "" && stored.ImageID != template.ImageID {
			err = ErrConflict
		}
		if err == nil && generation != nil {
			err = putTemplate(ctx, tx, template, generation)
		}
		if err != nil {
			return asConflict(err)
		}
		return putBake(ctx, tx, s.host, template)
	})
}

func putBake(ctx context.Context, tx *sql.Tx, host string, t core.Template) error {
	return requireRow(tx.ExecContext(ctx, insert("bakes", "host, tenant, name, base, image_id, generation_id")+
		" ON CONFLICT (tenant, name, host) DO UPDATE SET base = $4, image_id = $5, generation_id = $6", host, t.Tenant, t.Name, t.Base, t.ImageID, t.GenerationID))
}

// Bake is the generation of a template that one host uses.
type Bake struct{ Host, Base, ImageID, GenerationID string }

// Bakes returns a template's.
func (s *Store) Bakes(ctx context.Context, tenant, name string) ([]Bake, error) {
	return all(ctx, s.db, func(b *Bake) []any { return []any{&b.Host, &b.Base, &b.ImageID, &b.GenerationID} },
		"SELECT host, base, image_id, generation_id FROM bakes WHERE tenant = $1 AND name = $2 ORDER BY host", tenant, name)
}

// CallHost returns the host on which a call was begun.
func (s *Store) CallHost(ctx context.Context, id string) (string, error) {
	return one(ctx, s.db, asID, "SELECT host FROM calls WHERE id = $1", id)
}

// RecordingHost returns the one that has a recording's files.
func (s *Store) RecordingHost(ctx context.Context, tenant, id string) (string, error) {
	return one(ctx, s.db, asID, "SELECT host FROM recordings WHERE id = $1 AND tenant = $2", id, tenant)
}

// IsComing reports whether another host uses an image or a generation, and so will upload it.
func (s *Store) IsComing(ctx context.Context, id string) (bool, error) {
	return one(ctx, s.db, func(found *bool) []any { return []any{found} },
		"SELECT EXISTS (SELECT 1 FROM bakes WHERE host <> $1 AND $2 IN (image_id, generation_id))", s.host, id)
}
