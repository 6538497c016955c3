// Package local is how the CLI and a server on the same machine find each other.
//
// They share a data folder. Whether a server is alive is read from locks on
// files in it, which the kernel drops when their holder dies, and never from a
// process id or the mere presence of a file.
package local

import (
	"fmt"
	"os"
	"path/filepath"
)

// ConfigDir returns the folder for what must stay out of the data folder, such as keys.
func ConfigDir() (string, error) {
	base, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("find the config folder: %w; set XDG_CONFIG_HOME", err)
	}
	return filepath.Join(base, "cubby"), nil
}

// DataDir returns the absolute path of the default data folder.
func DataDir() (string, error) {
	if dir := os.Getenv("CUBBY_DATA_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	// The XDG specification says to ignore a relative path.
	if base := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "cubby"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("find the data folder: %w; set CUBBY_DATA_DIR", err)
	}
	return filepath.Abs(filepath.Join(home, ".local", "share", "cubby"))
}

// CacheDir returns the absolute path of the folder for built guest images.
func CacheDir() (string, error) {
	if dir := os.Getenv("CUBBY_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache folder: %w; set CUBBY_CACHE_DIR", err)
	}
	return filepath.Join(base, "cubby"), nil
}
