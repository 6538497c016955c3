package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"

	"cubby/internal/core"
)

const (
	tenantColumns = "name, max_sandboxes, max_memory_mb, max_disk_mb, max_templates, max_storage_mb, network"
	keyColumns    = "id, tenant, label, admin, created_at"
)

func tenantFields(t *core.Tenant) []any {
	return []any{&t.Name, &t.Quota.MaxSandboxes, &t.Quota.MaxMemoryMB, &t.Quota.MaxDiskMB, &t.Quota.MaxTemplates, &t.Quota.MaxStorageMB, asJSON{&t.Network}}
}

func keyFields(k *core.Key) []any {
	return []any{&k.ID, &k.Tenant, &k.Label, &k.Admin, asTime{&k.CreatedAt}}
}

// ErrRevoked is returned for a secret whose key has been deleted.
var ErrRevoked = errors.New("the key has been revoked")

// hashKey needs no salt or stretching: a key is long and random, unlike a password.
func hashKey(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return "sha256:" + hex.EncodeToString(sum[:])
}

// PutTenant adds a tenant, or changes its quota.
func (s *Store) PutTenant(ctx context.Context, tenant core.Tenant) error {
	return s.exec(ctx, insert("tenants", tenantColumns)+` ON CONFLICT (name) DO UPDATE SET
		max_sandboxes = $2, max_memory_mb = $3, max_disk_mb = $4, max_templates = $5, max_storage_mb = $6`, tenantFields(&tenant)...)
}

// Tenant returns a tenant.
func (s *Store) Tenant(ctx context.Context, name string) (core.Tenant, error) {
	return one(ctx, s.db, tenantFields, "SELECT "+tenantColumns+" FROM tenants WHERE name = $1", name)
}

// Tenants returns all tenants by name.
func (s *Store) Tenants(ctx context.Context) ([]core.Tenant, error) {
	return all(ctx, s.db, tenantFields, "SELECT "+tenantColumns+" FROM tenants ORDER BY name")
}

// PutKey saves a key's hash, replacing the key that has the same id, and adds its tenant if that is new.
// A deleted key's secret is refused with ErrRevoked.
func (s *Store) PutKey(ctx context.Context, key core.Key, secret string) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		var revoked bool
		if err := tx.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM revoked_keys WHERE hash = $1)", hashKey(secret)).Scan(&revoked); err != nil {
			return err
		}
		if revoked {
			return ErrRevoked
		}
		if _, err := tx.ExecContext(ctx, insert("tenants", "name")+" ON CONFLICT DO NOTHING", key.Tenant); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, "DELETE FROM api_keys WHERE id = $1", key.ID); err != nil {
			return err
		}
		return requireRow(tx.ExecContext(ctx, insert("api_keys", keyColumns+", hash"), append(keyFields(&key), hashKey(secret))...))
	})
}

// KeyFor returns the record of the key that secret is.
func (s *Store) KeyFor(ctx context.Context, secret string) (core.Key, error) {
	return one(ctx, s.db, keyFields, "SELECT "+keyColumns+" FROM api_keys WHERE hash = $1", hashKey(secret))
}

// Key returns a key's record.
func (s *Store) Key(ctx context.Context, id string) (core.Key, error) {
	return one(ctx, s.db, keyFields, "SELECT "+keyColumns+" FROM api_keys WHERE id = $1", id)
}

// Keys returns all keys, oldest first.
func (s *Store) Keys(ctx context.Context) ([]core.Key, error) {
	return all(ctx, s.db, keyFields, "SELECT "+keyColumns+" FROM api_keys ORDER BY created_at, id")
}

// DeleteKey revokes a key for good, unless it is the last admin key.
func (s *Store) DeleteKey(ctx context.Context, id string) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := requireRow(tx.ExecContext(ctx, "INSERT INTO revoked_keys (hash) SELECT hash FROM api_keys WHERE id = $1", id)); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, "DELETE FROM api_keys WHERE id = $1", id); err != nil {
			return err
		}
		var admins int
		if err := tx.QueryRowContext(ctx, "SELECT COUNT(*) FROM api_keys WHERE admin").Scan(&admins); err != nil {
			return err
		}
		if admins == 0 {
			return core.Errorf(core.CodeConflict, "%s is the last admin key; make another before deleting it", id)
		}
		return nil
	})
}
