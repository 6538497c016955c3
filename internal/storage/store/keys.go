package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"cubby/internal/core"
)

type keyRow struct {
	ID        column `db:"id"`
	Tenant    column `db:"tenant"`
	Label     column `db:"label"`
	Admin     column `db:"admin"`
	Role      column `db:"role"`
	Profiles  column `db:"profiles"`
	CreatedAt column `db:"created_at"`
}

func bindKey(_ columnKey, k *core.Key) keyRow {
	return keyRow{
		ID:        plain(&k.ID),
		Tenant:    plain(&k.Tenant),
		Label:     plain(&k.Label),
		Admin:     plain(&k.Admin),
		Role:      plain(&k.Role),
		Profiles:  asJSON(&k.Profiles),
		CreatedAt: asTime(&k.CreatedAt),
	}
}

var keyTable = newTable("api_keys", bindKey)

// ErrRevoked is returned for a secret whose API key has been deleted.
var ErrRevoked = errors.New("the key has been revoked")

// hashKey returns the stored form of a secret. It needs no salt or stretching: a key is long and random.
func hashKey(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return "sha256:" + hex.EncodeToString(sum[:])
}

// KeyStore keeps API keys, with the hashes of their secrets.
type KeyStore struct{ *database }

// Put saves an API key with the hash of its secret, replacing the key that has the same id.
// It adds the key's tenant if that is new. A deleted key's secret is refused with ErrRevoked.
func (s KeyStore) Put(ctx context.Context, key core.Key, secret string) error {
	hash := hashKey(secret)
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		revoked, err := tx.exists(ctx, "SELECT 1 FROM revoked_keys WHERE hash = $1", hash)
		if err != nil {
			return err
		}
		if revoked {
			return ErrRevoked
		}
		if err := tx.exec(ctx, "INSERT INTO tenants (name) VALUES ($1) ON CONFLICT DO NOTHING", key.Tenant); err != nil {
			return err
		}
		if err := tx.exec(ctx, "DELETE FROM api_keys WHERE id = $1", key.ID); err != nil {
			return err
		}
		return tx.insert(ctx, "api_keys", struct {
			keyRow
			Hash string `db:"hash"`
		}{bindKey(tx.key, &key), hash})
	})
}

// BySecret returns the API key that has the given secret.
func (s KeyStore) BySecret(ctx context.Context, secret string) (core.Key, error) {
	return keyTable.get(ctx, s.reader(), "WHERE hash = $1", hashKey(secret))
}

// Get returns an API key by its id.
func (s KeyStore) Get(ctx context.Context, id string) (core.Key, error) {
	return keyTable.get(ctx, s.reader(), "WHERE id = $1", id)
}

// List returns all API keys, oldest first.
func (s KeyStore) List(ctx context.Context) ([]core.Key, error) {
	return keyTable.list(ctx, s.reader(), "ORDER BY created_at, id")
}

// Delete revokes an API key for good, unless it is the last admin key.
func (s KeyStore) Delete(ctx context.Context, id string) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		const revoke = "INSERT INTO revoked_keys (hash) SELECT hash FROM api_keys WHERE id = $1"
		if err := tx.execOne(ctx, revoke, id); err != nil {
			return err
		}
		if err := tx.exec(ctx, "DELETE FROM api_keys WHERE id = $1", id); err != nil {
			return err
		}
		hasAdmin, err := tx.exists(ctx, "SELECT 1 FROM api_keys WHERE admin")
		if err != nil {
			return err
		}
		if !hasAdmin {
			return core.Errorf(core.CodeConflict, "%s is the last admin key; make another before deleting it", id)
		}
		return nil
	})
}
