package local

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cubby/internal/sys/disk"
)

// SaveKey stores the admin key of a data folder's server for this user's CLI.
// It goes in ConfigDir, so that a copy of the data folder holds no key.
func SaveKey(dataDir, key string) error {
	path, err := KeyPath(dataDir)
	if err != nil {
		return fmt.Errorf("save the local API key: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return fmt.Errorf("save the local API key: %w", err)
	}
	if err := writeAtomically(path, []byte(key+"\n")); err != nil {
		return fmt.Errorf("save the local API key: %w", err)
	}
	return nil
}

// LoadKey returns what SaveKey stored. If that is nothing, the error matches fs.ErrNotExist.
func LoadKey(dataDir string) (string, error) {
	path, err := KeyPath(dataDir)
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("read the local API key: %w", err)
	}
	key := strings.TrimSpace(string(text))
	if key == "" {
		return "", fmt.Errorf("the local API key in %s is empty: %w", path, fs.ErrNotExist)
	}
	return key, nil
}

// KeyPath returns the file that holds a data folder's key, however the folder's path is spelled.
func KeyPath(dataDir string) (string, error) {
	configDir, err := ConfigDir()
	if err != nil {
		return "", err
	}
	absolute, err := filepath.Abs(dataDir)
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(resolveLinks(absolute)))
	return filepath.Join(configDir, "api-keys", fmt.Sprintf("%x", digest[:12])), nil
}

// resolveLinks follows symbolic links in as much of an absolute path as exists.
func resolveLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	return filepath.Join(resolveLinks(parent), filepath.Base(path))
}

// writeAtomically replaces path with a file that only its owner can read.
func writeAtomically(path string, content []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	if err := disk.WriteAndClose(temp, content); err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return nil
}
