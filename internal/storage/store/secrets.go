package store

import (
	"context"
	"database/sql"

	"cubby/internal/core"
)

const (
	secretColumns = "tenant, name, hosts, headers, sealed_value, created_at, updated_at, login, any_header, sealed_earlier"
	selectSecrets = "SELECT " + secretColumns + " FROM secrets "
)

func secretFields(s *core.Secret) []any {
	return []any{
		&s.Tenant, &s.Name, asJSON{&s.Hosts}, asJSON{&s.Headers}, &s.SealedValue,
		asTime{&s.CreatedAt}, asTime{&s.UpdatedAt}, &s.Login, &s.AnyHeader, &s.SealedEarlier,
	}
}

// PutSecret adds a secret, or replaces all of one.
func (s *Store) PutSecret(ctx context.Context, secret core.Secret) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		var others int
		if err := tx.QueryRowContext(ctx, "SELECT COUNT(*) FROM secrets WHERE tenant = $1 AND name <> $2", secret.Tenant, secret.Name).Scan(&others); err != nil {
			return err
		}
		if others >= core.MaxSecretsPerTenant {
			return core.Errorf(core.CodeTooLarge, "a tenant keeps at most %d secrets; delete one", core.MaxSecretsPerTenant)
		}
		return requireRow(tx.ExecContext(ctx, insert("secrets", secretColumns)+` ON CONFLICT (tenant, name) DO UPDATE SET
			hosts = $3, headers = $4, sealed_value = $5, created_at = $6, updated_at = $7,
			login = $8, any_header = $9, sealed_earlier = $10`, secretFields(&secret)...))
	})
}

// Secret returns one of a tenant's secrets.
func (s *Store) Secret(ctx context.Context, tenant, name string) (core.Secret, error) {
	return one(ctx, s.db, secretFields, selectSecrets+"WHERE tenant = $1 AND name = $2", tenant, name)
}

// Secrets returns a tenant's secrets by name.
func (s *Store) Secrets(ctx context.Context, tenant string) ([]core.Secret, error) {
	return all(ctx, s.db, secretFields, selectSecrets+"WHERE tenant = $1 ORDER BY name", tenant)
}

// DeleteSecret removes a secret.
func (s *Store) DeleteSecret(ctx context.Context, tenant, name string) error {
	return s.exec(ctx, "DELETE FROM secrets WHERE tenant = $1 AND name = $2", tenant, name)
}
