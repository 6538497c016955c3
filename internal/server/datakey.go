package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"cubby/internal/sys/disk"
	"cubby/internal/sys/local"
	"cubby/internal/sys/seal"
)

// keyMark says which key a data folder's snapshots are encrypted with.
type keyMark struct {
	Version int    `json:"version"`
	KeyID   string `json:"key_id"`
}

const keyMarkVersion = 1

// loadKey returns the key for snapshots, and makes one on a first start. It
// refuses to go on with another key than the stored ones need.
func (s *server) loadKey(ctx context.Context) (seal.Key, error) {
	path, err := s.settings.keyPath()
	if err != nil {
		return seal.Key{}, err
	}
	var mark keyMark
	markPath := filepath.Join(s.settings.DataDir, "key.json")
	if err := disk.ReadManifest(markPath, keyMarkVersion, &mark); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return seal.Key{}, err
	}
	inUse, err := s.records.HasSealedData(ctx)
	if err != nil {
		return seal.Key{}, err
	}
	needed := inUse && mark.KeyID != ""
	remedy := fmt.Sprintf("put the right key there, or name it with --key-file; to start without it, and lose every secret, snapshot and hibernated sandbox, remove %s", markPath)
	key, err := seal.Load(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && needed:
		return key, fmt.Errorf("the data folder is encrypted with a key, and %s does not exist; %s", path, remedy)
	case errors.Is(err, fs.ErrNotExist):
		if key, err = seal.Create(path); err == nil {
			s.logger.Info("made the key that encrypts snapshots; keep it as safe as the data folder, and apart from it", "file", path)
		}
	}
	switch {
	case err != nil:
		return key, fmt.Errorf("%s: %w", s.settings.source("key-file"), err)
	case key.ID() == mark.KeyID:
		return key, nil
	case needed:
		return key, fmt.Errorf("the data folder is encrypted with another key than the one in %s; %s", path, remedy)
	}
	if strings.HasPrefix(path, s.settings.DataDir+"/") {
		s.logger.Warn("the key is inside the data folder, so a copy of that folder can read its snapshots", "file", path)
	}
	return key, disk.WriteDurableManifest(markPath, keyMark{keyMarkVersion, key.ID()})
}

func (s *Settings) keyPath() (string, error) {
	if s.KeyFile != "" {
		return s.KeyFile, nil
	}
	dir, err := local.ConfigDir()
	if err != nil {
		return "", fmt.Errorf("%w, or give --key-file", err)
	}
	return filepath.Join(dir, "data.key"), nil
}
