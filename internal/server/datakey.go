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

// keyMark is the file in a data folder that says which key the folder is encrypted with.
type keyMark struct {
	Version int    `json:"version"`
	KeyID   string `json:"key_id"`
}

const keyMarkVersion = 1

func (s *Settings) keyMarkPath() string { return filepath.Join(s.DataDir, "key.json") }

// loadKey returns a single host's encryption key, and creates the key on the first start. It refuses any other key
// than the key that the stored data needs.
func (s *server) loadKey(ctx context.Context) (seal.Key, error) {
	path, err := s.settings.keyPath()
	if err != nil {
		return seal.Key{}, err
	}
	var mark keyMark
	markPath := s.settings.keyMarkPath()
	if err := disk.ReadManifest(markPath, keyMarkVersion, &mark); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return seal.Key{}, err
	}
	hasEncryptedData, err := s.records.HasSealedData(ctx)
	if err != nil {
		return seal.Key{}, err
	}
	needsMarkedKey := hasEncryptedData && mark.KeyID != ""
	remedy := "put the right key there, or name it with --key-file; to start without it, " +
		"and lose every secret, snapshot and hibernated sandbox, remove " + markPath

	key, err := seal.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		if needsMarkedKey {
			return key, fmt.Errorf("the data folder is encrypted with a key, and %s does not exist; %s", path, remedy)
		}
		key, err = s.createKey(path)
	}
	if err != nil {
		return key, fmt.Errorf("%s: %w", s.settings.source("key-file"), err)
	}
	if key.ID() == mark.KeyID {
		return key, nil
	}
	if needsMarkedKey {
		return key, fmt.Errorf("the data folder is encrypted with another key than the one in %s; %s", path, remedy)
	}
	if strings.HasPrefix(path, s.settings.DataDir+"/") {
		s.logger.Warn("the key is inside the data folder, so a copy of that folder can read its snapshots",
			"file", path)
	}
	return key, disk.WriteDurableManifest(markPath, keyMark{Version: keyMarkVersion, KeyID: key.ID()})
}

func (s *server) createKey(path string) (seal.Key, error) {
	key, err := seal.Create(path)
	if err != nil {
		return seal.Key{}, err
	}
	s.logger.Info("made the key that encrypts snapshots; keep it as safe as the data folder, and apart from it",
		"file", path)
	return key, nil
}

// keyPath returns the path of the encryption key's file.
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
