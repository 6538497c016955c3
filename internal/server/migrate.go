package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"cubby/internal/storage/store"
	"cubby/internal/sys/disk"
	"cubby/internal/sys/local"
)

// Migrate makes a single host, which has been stopped, the first of a fleet, and returns its name. If it is cut short, it can be run again.
func Migrate(ctx context.Context, s *Settings) (name string, err error) {
	if s.Database == "" {
		return "", errors.New("give the fleet's empty database with --database")
	}
	unlock, lockErr := local.LockDataDir(s.DataDir)
	if lockErr != nil {
		return "", fmt.Errorf("%w; stop it first", lockErr)
	}
	defer unlock()
	mark, markErr := s.readFleetMark()
	name, nameErr := s.hostName(mark)
	if err := errors.Join(s.validateDatabase(), markErr, nameErr); err != nil {
		return "", err
	}
	if _, err := os.Stat(s.databasePath()); err != nil {
		return "", fmt.Errorf("%s has no single host's records to move; start it with cubby serve --database", s.DataDir)
	}
	to, key, err := s.openDatabase(ctx, mark)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	var own keyMark
	if disk.ReadManifest(filepath.Join(s.DataDir, "key.json"), keyMarkVersion, &own) == nil && own.KeyID != key.ID() {
		return "", errors.New("the data folder is encrypted with another key; name the right one with --key-file")
	}
	from, err := store.Open(ctx, s.databasePath())
	if err != nil {
		return "", err
	}
	// First, so that neither the fleet's database nor the file that stays behind has clear text.
	from.UseKey(key)
	if err := from.SealClearText(ctx); err != nil {
		return "", errors.Join(err, from.Close())
	}
	mark = fleetMark{Version: fleetMarkVersion, Host: name, Folder: rand.Text()}
	if mark.Installation, err = from.Installation(ctx); err == nil {
		err = to.Import(ctx, from, name)
	}
	if err := errors.Join(err, from.Close()); err != nil {
		return "", err
	}
	if err := errors.Join(to.SetSetting(ctx, keySetting, key.ID()), disk.WriteDurableManifest(s.markPath(), mark)); err != nil {
		return "", err
	}
	return name, errors.Join(os.Rename(s.databasePath(), s.databasePath()+".migrated"), disk.Sync(s.DataDir))
}
