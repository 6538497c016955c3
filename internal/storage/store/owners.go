package store

import (
	"context"
	"errors"

	"cubby/internal/core"
)

// Conditions on a row of the table sandboxes.
const (
	// isAwake holds if the sandbox has a machine, is getting one, or has lost one since its last snapshot.
	isAwake = "ended_at IS NULL AND (status <> 'hibernated' OR NOT saved)"
	// isActive is isAwake without the sandboxes that no host is going to start.
	isActive = isAwake + " AND host <> '' AND (status <> 'hibernated' OR come_back_as = 'running')"
	// isUploaded holds if the sandbox needs nothing from its host's disk but its volumes.
	isUploaded = `NOT EXISTS (SELECT 1 FROM snapshots WHERE sandbox_id = sandboxes.id AND save_point AND NOT durable)
		AND NOT EXISTS (SELECT 1 FROM snapshots WHERE id IN (sandboxes.baseline_id, sandboxes.origin_snapshot_id)
			AND NOT durable AND host = sandboxes.host)`
)

// OwnerStore says which host of a fleet owns each sandbox, profile and volume.
type OwnerStore struct{ *database }

// AssignSandbox gives a host a sandbox that has no host.
// If the sandbox has a host by now, or the given host is lost, the error is ErrConflict.
func (s OwnerStore) AssignSandbox(ctx context.Context, id, host string) error {
	return s.execIf(ctx, `UPDATE sandboxes SET host = $1
		WHERE id = $2 AND host = '' AND EXISTS (SELECT 1 FROM hosts WHERE name = $1 AND NOT lost)`, host, id)
}

// ReleaseSandbox ends this host's ownership of a sandbox.
// Unless the sandbox is this host's, is hibernated and has been uploaded, the error is ErrConflict.
func (s OwnerStore) ReleaseSandbox(ctx context.Context, id string) error {
	return s.execIf(ctx, `UPDATE sandboxes SET host = ''
		WHERE id = $1 AND host = $2 AND host <> '' AND status = 'hibernated' AND `+isUploaded, id, s.host)
}

// ReleaseHibernated ends this host's ownership of all that needs no supervisor to move: sandboxes that have ended or
// are hibernated in the bucket, and profiles with no awake sandbox here.
func (s OwnerStore) ReleaseHibernated(ctx context.Context) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		return tx.execAll(ctx, []string{
			`UPDATE sandboxes SET host = ''
				WHERE host = $1 AND (ended_at IS NOT NULL OR (status = 'hibernated' AND saved AND ` + isUploaded + "))",
			`UPDATE profiles SET host = '' WHERE host = $1 AND host <> ''
				AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE profile_id = profiles.id AND host = $1 AND ` + isAwake + ")",
		}, s.host)
	})
}

// SandboxesToMove returns this host's awake sandboxes, which only their supervisors can move. It omits login sandboxes.
func (s OwnerStore) SandboxesToMove(ctx context.Context) ([]core.Sandbox, error) {
	return sandboxTable.list(ctx, s.reader(), "WHERE host = $1 AND NOT errand AND "+isAwake, s.host)
}

// Orphans returns sandboxes that have no host and are waiting to be recovered, those that have waited longest first.
func (s OwnerStore) Orphans(ctx context.Context) ([]core.Sandbox, error) {
	return sandboxTable.list(ctx, s.reader(),
		"WHERE host = '' AND come_back_as = 'running' AND status = 'hibernated' ORDER BY stopped_at LIMIT 256")
}

// ActiveHosts returns the hosts that run a machine for a tenant, or for one of its profiles if one is named.
func (s OwnerStore) ActiveHosts(ctx context.Context, tenant, profile string) ([]string, error) {
	const query = "SELECT DISTINCT host FROM sandboxes WHERE tenant = $1 AND ($2 = '' OR profile = $2) AND " + isActive
	return list[string](ctx, s.reader(), query, tenant, profile)
}

// SharedVolumeHost returns the host on which other sandboxes are using one of a sandbox's volumes, or ErrNotFound.
func (s OwnerStore) SharedVolumeHost(ctx context.Context, id string) (string, error) {
	return get[string](ctx, s.reader(), `SELECT host FROM volumes
		WHERE id IN (SELECT volume_id FROM attachments WHERE sandbox_id = $1)
		AND EXISTS (SELECT 1 FROM attachments JOIN sandboxes ON sandboxes.id = sandbox_id
			WHERE volume_id = volumes.id AND sandbox_id <> $1 AND host = volumes.host AND `+isActive+`)
		ORDER BY id LIMIT 1`, id)
}

// checkFleetRules refuses a start that would break a rule which spans hosts. A single host has no such rules.
func checkFleetRules(ctx context.Context, tx querier, host string, record core.Sandbox) error {
	if host == "" || record.ForLogin {
		return nil
	}
	if record.ProfileID != "" {
		// A drain may have released the profile while this start was waiting.
		profile, err := profileTable.get(ctx, tx, "WHERE id = $1", record.ProfileID)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if profile.Pinned() && profile.Host != host {
			return core.Errorf(core.CodeNotReady, "profile %s is moving between hosts; try again", profile.Name)
		}
	}
	return checkFleetQuota(ctx, tx, record)
}

// checkFleetQuota counts the tenant's machines on all hosts, with the one that is about to start.
func checkFleetQuota(ctx context.Context, tx querier, record core.Sandbox) error {
	tenant, err := tenantTable.get(ctx, tx, "WHERE name = $1", record.Tenant)
	if err != nil {
		return err
	}
	if quota := tenant.Quota; quota.MaxSandboxes+quota.MaxMemoryMB+quota.MaxDiskMB == 0 {
		return nil
	}
	type usage struct {
		Machines int `db:"machines"`
		MemoryMB int `db:"memory_mb"`
		DiskMB   int `db:"disk_mb"`
	}
	others, err := get[usage](ctx, tx, `SELECT COUNT(*) AS machines,
		COALESCE(SUM(memory_mb), 0) AS memory_mb, COALESCE(SUM(disk_mb), 0) AS disk_mb
		FROM sandboxes WHERE tenant = $1 AND id <> $2 AND NOT errand AND `+isActive, record.Tenant, record.ID)
	if err != nil {
		return err
	}
	return tenant.Admits(others.Machines+1, others.MemoryMB+record.Size.MemoryMB, others.DiskMB+record.Size.DiskMB)
}

// PinProfile makes this host a profile's owner, unless the profile has one. It returns the owner.
func (s OwnerStore) PinProfile(ctx context.Context, id string) (host string, err error) {
	return writeReturning(ctx, s.database, func(ctx context.Context, tx querier) (string, error) {
		return get[string](ctx, tx, `UPDATE profiles SET host = CASE WHEN host = '' THEN $1 ELSE host END
			WHERE id = $2 RETURNING host`, s.host, id)
	})
}

// TakeVolume makes this host a volume's owner. If another owner is not lost, or the volume's copy in the bucket is
// no longer the one that record names, the error is ErrConflict.
func (s OwnerStore) TakeVolume(ctx context.Context, record core.Volume) error {
	return s.execIf(ctx, `UPDATE volumes SET host = $1, changes = changes + 1, uploaded = changes + 1
		WHERE id = $2 AND parcel_id = $3 AND NOT EXISTS (SELECT 1 FROM hosts WHERE name = volumes.host AND NOT lost)`,
		s.host, record.ID, record.ParcelID)
}

// ReleaseVolume ends this host's ownership of a volume.
// Unless the bucket has all of the volume and no machine here is using it, the error is ErrConflict.
func (s OwnerStore) ReleaseVolume(ctx context.Context, id string) error {
	return s.execIf(ctx, `UPDATE volumes SET host = '' WHERE id = $1 AND host = $2 AND uploaded = changes
		AND NOT EXISTS (SELECT 1 FROM attachments JOIN sandboxes ON sandboxes.id = sandbox_id
			WHERE volume_id = $1 AND host = $2 AND `+isActive+")", id, s.host)
}

// Holdings counts what a host owns that no other host could serve. A drain is done when all are zero.
type Holdings struct {
	Sandboxes int `db:"sandboxes"`
	Volumes   int `db:"volumes"`
	Uploads   int `db:"uploads"`
}

// Holdings counts this host's sandboxes, volumes and pending uploads.
func (s OwnerStore) Holdings(ctx context.Context) (Holdings, error) {
	return get[Holdings](ctx, s.reader(), `SELECT
		(SELECT COUNT(*) FROM sandboxes
			WHERE host = $1 AND status IN ('creating', 'running', 'paused', 'hibernated', 'stopping')) AS sandboxes,
		(SELECT COUNT(*) FROM volumes WHERE host = $1) AS volumes,
		(SELECT COUNT(*) FROM snapshots WHERE `+needsUpload+`)
			+ (SELECT COUNT(*) FROM volumes WHERE host = $1 AND uploaded < changes) AS uploads`, s.host)
}
