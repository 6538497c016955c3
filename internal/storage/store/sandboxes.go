package store

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"time"

	"cubby/internal/core"
)

// A sandbox's keeper rewrites the changing columns at will. Others may alter only the rest.
const (
	changingColumns = `status, failure, template, generation_id, cpu, memory_mb, disk_mb, driver, isolation, platform, agent_token,
		ttl, max_lifetime, persistent, reason, hibernate_after, autosave, origin_template, origin_generation_id, origin_snapshot_id,
		baseline_id, head_id, saved, saved_at, cold, pooled, boot_time, started_at, stopped_at, awake_before, come_back_as, expires_at, login`
	sandboxColumns  = changingColumns + ", id, tenant, tree_id, network, proxy, secrets, sealed_env, volumes, metadata, created_at, browser, profile_id, profile, errand, jar_id, token_epoch, host"
	selectSandboxes = "SELECT " + sandboxColumns + ", (SELECT MAX(created_at) FROM snapshots WHERE sandbox_id = sandboxes.id AND save_point AND durable) FROM sandboxes "
)

func (k columnKey) changingFields(s *core.Sandbox) []any {
	l := &s.Lifecycle
	return []any{
		&s.Status, k.text(sandboxFailure, &s.Failure), &s.Template, &s.GenerationID, &s.Size.CPU, &s.Size.MemoryMB, &s.Size.DiskMB, &s.Driver, &s.Isolation, asJSON{&s.Platform}, &s.AgentToken,
		asDuration{&l.TTL}, asDuration{&l.MaxLifetime}, &l.Persistent, &l.Reason, asDuration{&l.HibernateAfter}, asDuration{&l.Autosave},
		&s.Origin.Template, &s.Origin.GenerationID, &s.Origin.SnapshotID,
		&s.BaselineID, &s.HeadID, &s.Saved, asTime{&s.SavedAt}, &s.Cold, &s.Pooled, asDuration{&s.BootTime},
		asTime{&s.StartedAt}, asTime{&s.StoppedAt}, asDuration{&s.AwakeBefore}, &s.ComeBackAs, asTime{&s.ExpiresAt}, &s.Login,
	}
}

func (k columnKey) sandboxFields(s *core.Sandbox) []any {
	return append(k.changingFields(s), &s.ID, &s.Tenant, &s.TreeID, asJSON{&s.Network}, asJSON{&s.Proxy}, asJSON{&s.Secrets},
		&s.SealedEnv, asJSON{&s.Volumes}, asJSON{&s.Metadata}, asTime{&s.CreatedAt}, asJSON{&s.Browser}, &s.ProfileID, &s.Profile, &s.Errand, &s.JarID, &s.TokenEpoch, &s.Host)
}

func (k columnKey) storedSandboxFields(s *core.Sandbox) []any {
	return append(k.sandboxFields(s), asTime{&s.DurableAt})
}

// AddSandbox records a new sandbox, with the volumes that were cloned for it, and
// gives it its volumes. A second writer of one is a conflict.
func (s *Store) AddSandbox(ctx context.Context, record core.Sandbox, clones ...core.Volume) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if record.Host = s.host; s.host != "" {
			if err := s.mayStartOn(ctx, tx, s.host, record); err != nil {
				return err
			}
		}
		if _, err := tx.ExecContext(ctx, insert("sandboxes", sandboxColumns), s.key.sandboxFields(&record)...); err != nil {
			return err
		}
		for _, clone := range clones {
			if err := s.addVolume(ctx, tx, clone); err != nil {
				return err
			}
		}
		for _, attachment := range record.Volumes {
			if err := attach(ctx, tx, record.ID, attachment); err != nil {
				return err
			}
		}
		return nil
	})
}

// Sandbox returns one of a tenant's sandboxes, in any status.
func (s *Store) Sandbox(ctx context.Context, tenant, id string) (core.Sandbox, error) {
	return one(ctx, s.db, s.key.storedSandboxFields, selectSandboxes+"WHERE id = $1 AND tenant = $2", id, tenant)
}

// Sandboxes returns a tenant's sandboxes but for deleted ones and the server's own, oldest first.
func (s *Store) Sandboxes(ctx context.Context, tenant string) ([]core.Sandbox, error) {
	return s.SandboxesAfter(ctx, core.Sandbox{Tenant: tenant}, math.MaxInt32)
}

// SandboxesAfter returns the next of them.
func (s *Store) SandboxesAfter(ctx context.Context, last core.Sandbox, limit int) ([]core.Sandbox, error) {
	return all(ctx, s.db, s.key.storedSandboxFields, selectSandboxes+"WHERE tenant = $1 AND (created_at, id) > ($2, $3) AND status <> 'deleted' AND NOT errand ORDER BY created_at, id LIMIT $4",
		last.Tenant, asTime{&last.CreatedAt}, last.ID, limit)
}

// HostedSandboxes returns those of a tenant's on this host that have a machine, and counts those that are hibernated.
func (s *Store) HostedSandboxes(ctx context.Context, tenant string) (ids []string, hibernated int, err error) {
	const ours = " FROM sandboxes WHERE host = $1 AND tenant = $2 AND NOT errand AND status "
	ids, idsErr := all(ctx, s.db, asID, "SELECT id"+ours+"IN ('creating', 'running', 'paused', 'stopping')", s.host, tenant)
	hibernated, err = one(ctx, s.db, func(count *int) []any { return []any{count} }, "SELECT COUNT(*)"+ours+"= 'hibernated'", s.host, tenant)
	return ids, hibernated, errors.Join(idsErr, err)
}

// AwakeSandboxes returns each of this host's sandboxes that may have a machine.
func (s *Store) AwakeSandboxes(ctx context.Context) ([]core.Sandbox, error) {
	return all(ctx, s.db, s.key.storedSandboxFields, selectSandboxes+"WHERE host = $5 AND status IN ($1, $2, $3, $4)", core.Creating, core.Running, core.Paused, core.Stopping, s.host)
}

// InterruptedSandboxes returns those that were running when they lost their machines, and have yet to come back.
func (s *Store) InterruptedSandboxes(ctx context.Context) ([]core.Sandbox, error) {
	return all(ctx, s.db, s.key.storedSandboxFields, selectSandboxes+"WHERE host = $2 AND status = $1 AND come_back_as = 'running'", core.Hibernated, s.host)
}

// OverdueSandboxes returns the hibernated sandboxes whose time has run out.
func (s *Store) OverdueSandboxes(ctx context.Context, now time.Time) ([]core.Sandbox, error) {
	return all(ctx, s.db, s.key.storedSandboxFields, selectSandboxes+"WHERE status = $1 AND expires_at > 0 AND expires_at <= $2 AND host IN ('', $3)", core.Hibernated, asTime{&now}, s.host)
}

// Change is a step in a sandbox's life, made all or not at all.
type Change struct {
	// From is the status that the sandbox must have. Sandbox's must be the same, or one that may follow it.
	From    core.Status
	Sandbox core.Sandbox
	// Taken is a new snapshot of it.
	Taken *core.Snapshot
	// Superseded are save points that it will not go back to.
	Superseded []string
	Events     []core.Event
	// Starting has a fleet hold it to its tenant's quota and its profile's host.
	Starting bool
}

// Apply makes a change. An illegal one is a conflict.
func (s *Store) Apply(ctx context.Context, change Change) error {
	record := change.Sandbox
	if change.From != record.Status && !change.From.CanBecome(record.Status) {
		return core.Errorf(core.CodeConflict, "sandbox %s is %s, and cannot become %s", record.ID, change.From, record.Status)
	}
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error { return s.apply(ctx, tx, s.host, change) })
}

// apply makes a change to one of a host's sandboxes. One that has failed is any host's to delete.
func (s *Store) apply(ctx context.Context, tx *sql.Tx, host string, change Change) error {
	record := change.Sandbox
	ended := record.Status == core.Deleted || record.Status == core.Failed
	statement, args := update("sandboxes", changingColumns, "id", "status", "host"), append(s.key.changingFields(&record), record.ID, change.From, host)
	if change.From == core.Failed {
		statement, args = update("sandboxes", changingColumns, "id", "status"), args[:len(args)-1]
	}
	err := requireRow(tx.ExecContext(ctx, statement, args...))
	if errors.Is(err, ErrNotFound) {
		return core.Errorf(core.CodeConflict, "sandbox %s is no longer %s", record.ID, change.From)
	}
	if err == nil && change.Starting && host != "" {
		err = s.mayStartOn(ctx, tx, host, record)
	}
	if err == nil && change.Taken != nil {
		err = s.addSnapshot(ctx, tx, host, *change.Taken)
	}
	// Its volumes are to be copied as they are now.
	if err == nil && len(record.Volumes) > 0 && (ended || change.Taken != nil || record.Status == core.Hibernated) {
		_, err = tx.ExecContext(ctx, "UPDATE volumes SET changes = changes + 1 WHERE host = $1 AND id IN (SELECT volume_id FROM attachments WHERE sandbox_id = $2 AND NOT read_only)", host, record.ID)
	}
	if err == nil && ended {
		err = endSandbox(ctx, tx, record)
	}
	for _, id := range change.Superseded {
		if err == nil {
			_, err = tx.ExecContext(ctx, supersede+"id = $1", id)
		}
	}
	if err != nil {
		return err
	}
	return s.addEvents(ctx, tx, record.ID, change.Events)
}

// endSandbox lets go of what a sandbox held. A failed one keeps its save points, which may be all that is left of it.
func endSandbox(ctx context.Context, tx *sql.Tx, record core.Sandbox) error {
	now := time.Now()
	err := runAll(ctx, tx, []any{asTime{&now}, record.ID}, "UPDATE sandboxes SET ended_at = $1, sealed_env = NULL, proxy = '{}' WHERE id = $2",
		"UPDATE volumes SET last_used_at = $1 WHERE id IN (SELECT volume_id FROM attachments WHERE sandbox_id = $2)")
	if err == nil {
		_, err = tx.ExecContext(ctx, "DELETE FROM attachments WHERE sandbox_id = $1", record.ID)
	}
	if err == nil && record.Status == core.Deleted {
		_, err = tx.ExecContext(ctx, supersede+"sandbox_id = $1", record.ID)
	}
	return err
}

// RevokeTokens ends a sandbox's epoch of tokens.
func (s *Store) RevokeTokens(ctx context.Context, id string) error {
	return s.exec(ctx, "UPDATE sandboxes SET token_epoch = token_epoch + 1 WHERE id = $1", id)
}

// LeaveTree takes a sandbox out of its tree of forks, and with everyone, its
// siblings too, whose ids it returns. Of two siblings that try that at once, one gets ErrConflict.
func (s *Store) LeaveTree(ctx context.Context, id, treeID string, everyone bool) (siblings []string, err error) {
	err = s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		err := asConflict(requireRow(tx.ExecContext(ctx, "UPDATE sandboxes SET tree_id = '' WHERE id = $1 AND tree_id = $2 AND tree_id <> ''", id, treeID)))
		if err == nil && everyone {
			siblings, err = all(ctx, tx, asID, "UPDATE sandboxes SET tree_id = '' WHERE tree_id = $1 AND status <> $2 RETURNING id", treeID, core.Deleted)
		}
		return err
	})
	return siblings, err
}

// ForgetSandboxes removes the records, events, egress logs and save points of sandboxes that ended before a time.
func (s *Store) ForgetSandboxes(ctx context.Context, before time.Time) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, supersede+"sandbox_id IN (SELECT id FROM sandboxes WHERE ended_at < $1)", asTime{&before})
		if err == nil {
			_, err = tx.ExecContext(ctx, "DELETE FROM sandboxes WHERE ended_at < $1", asTime{&before})
		}
		return err
	})
}
