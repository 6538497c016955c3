package store

import (
	"context"

	"cubby/internal/core"
)

type secretRow struct {
	Tenant        column `db:"tenant"`
	Name          column `db:"name"`
	Hosts         column `db:"hosts"`
	Headers       column `db:"headers"`
	AnyHeader     column `db:"any_header"`
	Login         column `db:"login"`
	SealedValue   column `db:"sealed_value"`
	SealedEarlier column `db:"sealed_earlier"`
	CreatedAt     column `db:"created_at"`
	UpdatedAt     column `db:"updated_at"`
}

func bindSecret(_ columnKey, s *core.Secret) secretRow {
	return secretRow{
		Tenant:        plain(&s.Tenant),
		Name:          plain(&s.Name),
		Hosts:         asJSON(&s.Hosts),
		Headers:       asJSON(&s.Headers),
		AnyHeader:     plain(&s.AnyHeader),
		Login:         plain(&s.Login),
		SealedValue:   plain(&s.SealedValue),
		SealedEarlier: plain(&s.SealedEarlier),
		CreatedAt:     asTime(&s.CreatedAt),
		UpdatedAt:     asTime(&s.UpdatedAt),
	}
}

var (
	secretTable  = newTable("secrets", bindSecret)
	upsertSecret = insertStatement("secrets", secretRow{}) +
		" ON CONFLICT (tenant, name) DO UPDATE SET " + assignments(columnNames(secretRow{}))
)

// SecretStore keeps tenants' secrets.
type SecretStore struct{ *database }

// Put adds a secret, or replaces every field of the secret with that name.
func (s SecretStore) Put(ctx context.Context, secret core.Secret) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		const countOthers = "SELECT COUNT(*) FROM secrets WHERE tenant = $1 AND name <> $2"
		others, err := get[int](ctx, tx, countOthers, secret.Tenant, secret.Name)
		if err != nil {
			return err
		}
		if others >= core.MaxSecretsPerTenant {
			return core.Errorf(core.CodeTooLarge, "a tenant keeps at most %d secrets; delete one", core.MaxSecretsPerTenant)
		}
		return tx.execNamed(ctx, upsertSecret, bindSecret(tx.key, &secret))
	})
}

// Get returns one of a tenant's secrets.
func (s SecretStore) Get(ctx context.Context, tenant, name string) (core.Secret, error) {
	return secretTable.get(ctx, s.reader(), "WHERE tenant = $1 AND name = $2", tenant, name)
}

// List returns a tenant's secrets, by name.
func (s SecretStore) List(ctx context.Context, tenant string) ([]core.Secret, error) {
	return secretTable.list(ctx, s.reader(), "WHERE tenant = $1 ORDER BY name", tenant)
}

// Delete removes a secret.
func (s SecretStore) Delete(ctx context.Context, tenant, name string) error {
	return s.execOne(ctx, "DELETE FROM secrets WHERE tenant = $1 AND name = $2", tenant, name)
}
