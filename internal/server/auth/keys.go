package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// ErrUnknownKey refuses a secret that is no API key of this server's.
var ErrUnknownKey = core.Errorf(core.CodeUnauthorized, "the API key is not one of this server's; check CUBBY_API_KEY")

// Keys manages API keys. The store has only the hashes of their secrets.
type Keys struct {
	store       *store.Store
	fleet       Fleet
	connections *Connections
}

// Authenticate returns the API key that has the given secret, or ErrUnknownKey.
func (k *Keys) Authenticate(ctx context.Context, secret string) (core.Key, error) {
	key, err := k.store.Keys.BySecret(ctx, strings.TrimSpace(secret))
	if errors.Is(err, store.ErrNotFound) {
		return core.Key{}, ErrUnknownKey
	}
	return key, err
}

// Recheck returns ErrRevoked if an API key has been deleted since its caller was authenticated.
func (k *Keys) Recheck(ctx context.Context, keyID string) error {
	_, err := k.store.Keys.Get(ctx, keyID)
	if errors.Is(err, store.ErrNotFound) {
		return ErrRevoked
	}
	return err
}

// Create gives an API key its id and its secret, and stores it, with its tenant if that is new.
// The secret cannot be read again later.
func (k *Keys) Create(ctx context.Context, key core.Key) (_ core.Key, secret string, err error) {
	if err := key.Validate(); err != nil {
		return core.Key{}, "", err
	}
	key.ID, key.CreatedAt = core.NewID("key"), core.Now()
	secret = core.NewSecret()
	if err := k.store.Keys.Put(ctx, key, secret); err != nil {
		return core.Key{}, "", err
	}
	return key, secret, nil
}

// List returns the API keys of all tenants.
func (k *Keys) List(ctx context.Context) ([]core.Key, error) { return k.store.Keys.List(ctx) }

// Revoke deletes an API key, and cuts its connections on all hosts. Its sessions and tokens end with it.
func (k *Keys) Revoke(ctx context.Context, keyID string) error {
	err := k.store.Keys.Delete(ctx, keyID)
	if errors.Is(err, store.ErrNotFound) {
		// The message does not repeat the id: the caller may have given the secret by mistake.
		return core.Errorf(core.CodeNotFound, "no key has that id; see the ids with: cubby key list")
	}
	if err != nil {
		return err
	}
	k.connections.cutKey(keyID)
	return k.fleet.Notify(ctx, nil, keyNotice, keyID)
}

// cutIfDeleted cuts the connections of an API key that another host has deleted.
func (k *Keys) cutIfDeleted(ctx context.Context, keyID string) error {
	err := k.Recheck(ctx, keyID)
	if errors.Is(err, ErrRevoked) {
		k.connections.cutKey(keyID)
		return nil
	}
	if err != nil {
		return fmt.Errorf("read a key that may be revoked: %w", err)
	}
	return nil
}
