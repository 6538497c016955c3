package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"cubby/internal/storage/store"
	"cubby/internal/sys/disk"
	"cubby/internal/sys/local"
	"cubby/internal/sys/seal"
)

// Migrate turns a stopped single host into the first host of a fleet, and returns the host's name. If it is
// interrupted, it can be run again.
func Migrate(ctx context.Context, s *Settings) (name string, err error) {
	if s.Database == "" {
		return "", errors.New("give the fleet's empty database with --database")
	}
	unlock, err := local.LockDataDir(s.DataDir)
	if err != nil {
		return "", fmt.Errorf("%w; stop it first", err)
	}
	defer unlock()
	if err := s.validateDatabase(); err != nil {
		return "", err
	}
	oldMark, err := s.readFleetMark()
	if err != nil {
		return "", err
	}
	name, err = s.hostName(oldMark)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(s.databasePath()); err != nil {
		return "", fmt.Errorf("%s has no single host's records to move; start it with cubby serve --database",
			s.DataDir)
	}
	to, key, err := s.openDatabase(ctx, oldMark)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, to.Close()) }()

	var own keyMark
	if disk.ReadManifest(s.keyMarkPath(), keyMarkVersion, &own) == nil && own.KeyID != key.ID() {
		return "", errors.New("the data folder is encrypted with another key; name the right one with --key-file")
	}
	installation, err := s.copyRecords(ctx, to, key, name)
	if err != nil {
		return "", err
	}
	if err := to.Settings.Set(ctx, keySetting, key.ID()); err != nil {
		return "", fmt.Errorf("record the fleet's key: %w", err)
	}
	mark := fleetMark{Version: fleetMarkVersion, Installation: installation, Host: name, Folder: rand.Text()}
	if err := disk.WriteDurableManifest(s.markPath(), mark); err != nil {
		return "", fmt.Errorf("mark the data folder as the fleet's: %w", err)
	}
	if err := os.Rename(s.databasePath(), s.databasePath()+".migrated"); err != nil {
		return "", fmt.Errorf("set the old database aside: %w", err)
	}
	return name, disk.Sync(s.DataDir)
}

// copyRecords copies a single host's records into a fleet's database, and returns their installation's id.
func (s *Settings) copyRecords(
	ctx context.Context, to *store.Store, key seal.Key, hostName string,
) (installation string, err error) {
	from, err := store.Open(ctx, s.databasePath())
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, from.Close()) }()
	// Encrypt first, so that neither the fleet's database nor the file that stays behind has clear text.
	from.UseKey(key)
	if err := from.SealClearText(ctx); err != nil {
		return "", fmt.Errorf("encrypt old logs and events: %w", err)
	}
	installation, err = from.Settings.Installation(ctx)
	if err != nil {
		return "", err
	}
	return installation, to.Import(ctx, from, hostName)
}
