package store

import (
	"context"

	"cubby/internal/core"
)

// InstallationSetting holds the id that ties this database to its bucket and its data folders.
const InstallationSetting = "installation"

// SettingStore keeps named values that apply to the whole installation.
type SettingStore struct{ *database }

// Installation returns the installation's id. The first call creates it.
func (s SettingStore) Installation(ctx context.Context) (string, error) {
	return s.GetOrSet(ctx, InstallationSetting, core.NewID("cubby"))
}

// Get returns the value that is stored under a name.
func (s SettingStore) Get(ctx context.Context, name string) (string, error) {
	return get[string](ctx, s.reader(), "SELECT value FROM settings WHERE name = $1", name)
}

// GetOrSet is Get, but first stores the initial value if there is none.
func (s SettingStore) GetOrSet(ctx context.Context, name, initial string) (value string, err error) {
	return writeReturning(ctx, s.database, func(ctx context.Context, tx querier) (string, error) {
		// The update changes nothing. It makes RETURNING give the row that is there already.
		return get[string](ctx, tx, `INSERT INTO settings (name, value) VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING value`, name, initial)
	})
}

// Set adds or replaces a setting.
func (s SettingStore) Set(ctx context.Context, name, value string) error {
	return s.exec(ctx, `INSERT INTO settings (name, value) VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE SET value = $2`, name, value)
}
