package store

import "context"

// JarStore keeps the sealed cookies of profiles.
type JarStore struct{ *database }

// Add stores a profile's sealed cookies, and its HTTP Basic login if it has one.
func (s JarStore) Add(ctx context.Context, profileID, id string, sealed, sealedBasic []byte) error {
	return s.exec(ctx, "INSERT INTO jars (id, profile_id, sealed, sealed_basic) VALUES ($1, $2, $3, $4)",
		id, profileID, sealed, sealedBasic)
}

// Basic returns a jar's encrypted HTTP Basic login, which is empty if the jar has none.
func (s JarStore) Basic(ctx context.Context, id string) ([]byte, error) {
	return get[[]byte](ctx, s.reader(), "SELECT sealed_basic FROM jars WHERE id = $1", id)
}

// Save replaces a jar's cookies.
func (s JarStore) Save(ctx context.Context, id string, sealed []byte) error {
	return s.execOne(ctx, "UPDATE jars SET sealed = $1 WHERE id = $2", sealed, id)
}

// Get returns a jar's cookies, encrypted.
func (s JarStore) Get(ctx context.Context, id string) ([]byte, error) {
	return get[[]byte](ctx, s.reader(), "SELECT sealed FROM jars WHERE id = $1", id)
}

// DeleteUnused removes a profile's jars that no generation refers to, and returns their ids.
func (s JarStore) DeleteUnused(ctx context.Context, profileID string) (ids []string, err error) {
	return writeReturning(ctx, s.database, func(ctx context.Context, tx querier) ([]string, error) {
		return list[string](ctx, tx, `DELETE FROM jars
			WHERE profile_id = $1 AND id NOT IN (SELECT jar_id FROM logins WHERE profile_id = $1)
			RETURNING id`, profileID)
	})
}
