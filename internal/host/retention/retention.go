// Package retention has the operator's rules for data that outlives a task: it may need a reason, and it must fit the
// tenant's storage quota.
package retention

import (
	"context"
	"fmt"
	"strings"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// Rules decides whether a tenant may store something.
type Rules struct {
	Store *store.Store
	// RequireReasons refuses anything that would outlive a task and has no reason.
	RequireReasons bool
}

// RequireReason refuses a blank reason, if the operator asks for reasons. What names the thing, as in "a volume".
func (r Rules) RequireReason(what, reason string) error {
	if r.RequireReasons && strings.TrimSpace(reason) == "" {
		return core.Errorf(core.CodeReasonRequired, "this server keeps nothing without a reason; give one for %s", what)
	}
	return nil
}

// CheckLifecycle requires a reason for a sandbox that is meant to last.
func (r Rules) CheckLifecycle(lifecycle core.Lifecycle) error {
	if !lifecycle.Lasting() {
		return nil
	}
	return r.RequireReason("a sandbox that is persistent, hibernates or autosaves", lifecycle.Reason)
}

// CheckQuota refuses a tenant that would be over its storage quota with moreMB added.
// A caller that cannot know the size passes 0, and is refused if the quota is already used up.
func (r Rules) CheckQuota(ctx context.Context, tenantName string, moreMB int) error {
	tenant, err := r.Store.Tenants.Get(ctx, tenantName)
	if err != nil {
		return fmt.Errorf("read the tenant's quota: %w", err)
	}
	limit := tenant.Quota.MaxStorageMB
	if limit == 0 {
		return nil
	}
	used, err := r.usedMB(ctx, tenantName)
	if err != nil {
		return err
	}
	total := used + moreMB
	if total > limit || (total == limit && moreMB == 0) {
		return core.Errorf(core.CodeQuotaExceeded,
			"this would take tenant %s to %d MiB of snapshots and volumes or more, and its max_storage_mb is %d; "+
				"see them with: cubby persisted", tenantName, total, limit)
	}
	return nil
}

func (r Rules) usedMB(ctx context.Context, tenant string) (int, error) {
	snapshots, err := r.Store.Snapshots.StoredLayers(ctx, tenant)
	if err != nil {
		return 0, fmt.Errorf("measure the tenant's snapshots: %w", err)
	}
	volumes, err := r.Store.Volumes.List(ctx, tenant)
	if err != nil {
		return 0, fmt.Errorf("measure the tenant's volumes: %w", err)
	}
	total := int(core.StoredBytes(snapshots...) >> 20)
	for _, volume := range volumes {
		total += volume.SizeMB
	}
	return total, nil
}
