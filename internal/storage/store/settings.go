package store

import (
	"context"
	"database/sql"

	"cubby/internal/core"
)

// InstallationSetting names these records, and the bucket and data folders that go with them.
const InstallationSetting = "installation"

// Installation returns that, and makes it the first time.
func (s *Store) Installation(ctx context.Context) (string, error) {
	return s.InitialSetting(ctx, InstallationSetting, core.NewID("cubby"))
}

// Setting returns what is stored under a name.
func (s *Store) Setting(ctx context.Context, name string) (string, error) {
	return one(ctx, s.db, asID, "SELECT value FROM settings WHERE name = $1", name)
}

// InitialSetting is Setting, but first stores a value if there is none.
func (s *Store) InitialSetting(ctx context.Context, name, initial string) (value string, err error) {
	err = s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		value, err = one(ctx, tx, asID, insert("settings", "name, value")+" ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING value", name, initial)
		return err
	})
	return value, err
}

// SetSetting replaces one.
func (s *Store) SetSetting(ctx context.Context, name, value string) error {
	return s.exec(ctx, insert("settings", "name, value")+" ON CONFLICT (name) DO UPDATE SET value = $2", name, value)
}
