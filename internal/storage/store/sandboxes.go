package store

import (
	"context"
	"math"
	"time"

	"cubby/internal/core"
)

// SandboxStore keeps the records of sandboxes.
type SandboxStore struct{ *database }

// Add records a new sandbox on this host, with the volumes that were cloned for it, and attaches its volumes.
// A second writer of a volume is refused with CodeConflict.
func (s SandboxStore) Add(ctx context.Context, record core.Sandbox, clones ...core.Volume) error {
	record.Host = s.host
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		if err := checkFleetRules(ctx, tx, s.host, record); err != nil {
			return err
		}
		if err := tx.insert(ctx, "sandboxes", bindSandbox(tx.key, &record)); err != nil {
			return err
		}
		for _, clone := range clones {
			if err := addVolume(ctx, tx, s.host, clone); err != nil {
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

// Get returns one of a tenant's sandboxes, in any status.
func (s SandboxStore) Get(ctx context.Context, tenant, id string) (core.Sandbox, error) {
	return sandboxTable.get(ctx, s.reader(), "WHERE id = $1 AND tenant = $2", id, tenant)
}

// Locate returns a sandbox of any tenant, in any status.
func (s SandboxStore) Locate(ctx context.Context, id string) (core.Sandbox, error) {
	return sandboxTable.get(ctx, s.reader(), "WHERE id = $1", id)
}

// List returns a tenant's sandboxes, oldest first, without deleted sandboxes and login sandboxes.
func (s SandboxStore) List(ctx context.Context, tenant string) ([]core.Sandbox, error) {
	return s.ListAfter(ctx, core.Sandbox{Tenant: tenant}, "", math.MaxInt32)
}

// ListAfter returns a page of List: the sandboxes of last's tenant that come after last.
// A keyID that is not empty limits it to the sandboxes which that key created.
func (s SandboxStore) ListAfter(
	ctx context.Context, last core.Sandbox, keyID string, limit int,
) ([]core.Sandbox, error) {
	const clauses = `WHERE tenant = $1 AND (created_at, id) > ($2, $3) AND status <> 'deleted' AND NOT errand
		AND $5 IN ('', key_id) ORDER BY created_at, id LIMIT $4`
	return sandboxTable.list(ctx, s.reader(), clauses, last.Tenant, millis(last.CreatedAt), last.ID, limit, keyID)
}

// Hosted returns the ids of a tenant's sandboxes that have a machine on this host,
// and counts those that are hibernated here. It omits login sandboxes.
func (s SandboxStore) Hosted(ctx context.Context, tenant string) (ids []string, hibernated int, err error) {
	const hosted = " FROM sandboxes WHERE host = $1 AND tenant = $2 AND NOT errand AND "
	const hasMachine = "status IN ('creating', 'running', 'paused', 'stopping')"
	ids, err = list[string](ctx, s.reader(), "SELECT id"+hosted+hasMachine, s.host, tenant)
	if err != nil {
		return nil, 0, err
	}
	hibernated, err = get[int](ctx, s.reader(), "SELECT COUNT(*)"+hosted+"status = 'hibernated'", s.host, tenant)
	return ids, hibernated, err
}

// Awake returns each of this host's sandboxes that may have a machine.
func (s SandboxStore) Awake(ctx context.Context) ([]core.Sandbox, error) {
	return sandboxTable.list(ctx, s.reader(), "WHERE host = $1 AND status IN ($2, $3, $4, $5)",
		s.host, core.Creating, core.Running, core.Paused, core.Stopping)
}

// Interrupted returns this host's sandboxes that lost their machines while running, and await recovery.
func (s SandboxStore) Interrupted(ctx context.Context) ([]core.Sandbox, error) {
	const clauses = "WHERE host = $1 AND status = $2 AND come_back_as = 'running'"
	return sandboxTable.list(ctx, s.reader(), clauses, s.host, core.Hibernated)
}

// Overdue returns the hibernated sandboxes that have expired. It skips those that other hosts own.
func (s SandboxStore) Overdue(ctx context.Context, now time.Time) ([]core.Sandbox, error) {
	const clauses = "WHERE status = $1 AND expires_at > 0 AND expires_at <= $2 AND host IN ('', $3)"
	return sandboxTable.list(ctx, s.reader(), clauses, core.Hibernated, millis(now), s.host)
}

// Isolations returns each isolation that a generation or a sandbox on record has had, on any host.
func (s SandboxStore) Isolations(ctx context.Context) ([]core.Isolation, error) {
	const query = "SELECT isolation FROM generations UNION SELECT isolation FROM sandboxes"
	return list[core.Isolation](ctx, s.reader(), query)
}

// RevokeTokens invalidates the tokens in a sandbox's URLs, by raising its token epoch.
func (s SandboxStore) RevokeTokens(ctx context.Context, id string) error {
	return s.execOne(ctx, "UPDATE sandboxes SET token_epoch = token_epoch + 1 WHERE id = $1", id)
}

// LeaveTree takes a sandbox out of its tree of forks. With everyone, it takes the siblings out too, and returns their
// ids. Of two siblings that try that at once, one gets ErrConflict.
func (s SandboxStore) LeaveTree(ctx context.Context, id, treeID string, everyone bool) (siblings []string, err error) {
	return writeReturning(ctx, s.database, func(ctx context.Context, tx querier) ([]string, error) {
		const leave = "UPDATE sandboxes SET tree_id = '' WHERE id = $1 AND tree_id = $2 AND tree_id <> ''"
		if err := tx.execIf(ctx, leave, id, treeID); err != nil {
			return nil, err
		}
		if !everyone {
			return nil, nil
		}
		const dissolve = "UPDATE sandboxes SET tree_id = '' WHERE tree_id = $1 AND status <> $2 RETURNING id"
		return list[string](ctx, tx, dissolve, treeID, core.Deleted)
	})
}

// Forget removes the records, events, egress logs and save points of sandboxes that ended before a time.
// Their records of writes stay, for WriteStore.Forget.
func (s SandboxStore) Forget(ctx context.Context, before time.Time) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		return tx.execAll(ctx, []string{
			supersedeWhere + "sandbox_id IN (SELECT id FROM sandboxes WHERE ended_at < $1)",
			`UPDATE writes SET ended_at = (SELECT ended_at FROM sandboxes WHERE id = writes.sandbox_id)
				WHERE sandbox_id IN (SELECT id FROM sandboxes WHERE ended_at < $1)`,
			"DELETE FROM sandboxes WHERE ended_at < $1",
		}, millis(before))
	})
}
