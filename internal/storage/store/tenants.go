package store

import (
	"context"

	"cubby/internal/core"
)

type quotaRow struct {
	MaxSandboxes column `db:"max_sandboxes"`
	MaxMemoryMB  column `db:"max_memory_mb"`
	MaxDiskMB    column `db:"max_disk_mb"`
	MaxTemplates column `db:"max_templates"`
	MaxStorageMB column `db:"max_storage_mb"`
}

func bindQuota(_ columnKey, q *core.Quota) quotaRow {
	return quotaRow{
		MaxSandboxes: plain(&q.MaxSandboxes),
		MaxMemoryMB:  plain(&q.MaxMemoryMB),
		MaxDiskMB:    plain(&q.MaxDiskMB),
		MaxTemplates: plain(&q.MaxTemplates),
		MaxStorageMB: plain(&q.MaxStorageMB),
	}
}

type tenantRow struct {
	quotaRow
	Name    column `db:"name"`
	Network column `db:"network"`
}

func bindTenant(key columnKey, t *core.Tenant) tenantRow {
	return tenantRow{
		quotaRow: bindQuota(key, &t.Quota),
		Name:     plain(&t.Name),
		Network:  asJSON(&t.Network),
	}
}

var (
	tenantTable  = newTable("tenants", bindTenant)
	upsertTenant = insertStatement("tenants", tenantRow{}) +
		" ON CONFLICT (name) DO UPDATE SET " + assignments(columnNames(quotaRow{}))
)

// TenantStore keeps tenants, with their quotas and network policies.
type TenantStore struct{ *database }

// Put adds a tenant, or changes its quota. An existing tenant keeps its policy: see EditNetwork.
func (s TenantStore) Put(ctx context.Context, tenant core.Tenant) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		return tx.execNamed(ctx, upsertTenant, bindTenant(tx.key, &tenant))
	})
}

// Get returns a tenant by its name.
func (s TenantStore) Get(ctx context.Context, name string) (core.Tenant, error) {
	return tenantTable.get(ctx, s.reader(), "WHERE name = $1", name)
}

// List returns all tenants, by name.
func (s TenantStore) List(ctx context.Context) ([]core.Tenant, error) {
	return tenantTable.list(ctx, s.reader(), "ORDER BY name")
}
