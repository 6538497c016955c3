package hosttest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"cubby/internal/core"
	"cubby/internal/machine/image"
	"cubby/internal/storage/snapshot"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

const (
	databaseName = "cubby.db"
	cacheName    = "cache"
)

func testKey() (seal.Key, error) { return seal.Parse([]byte(strings.Repeat("test key ", 4))) }

// fillDataDir gives a data folder a database that has the tenant, and a cache that has the built-in images.
func fillDataDir(dir string) error {
	database, err := newDatabase()
	if err != nil {
		return fmt.Errorf("make a database: %w", err)
	}
	if err := os.WriteFile(filepath.Join(dir, databaseName), database, 0o600); err != nil {
		return err
	}
	for _, recipe := range []image.Recipe{image.Browser, image.Base} {
		imageDir := filepath.Join(dir, cacheName, "images", recipe.ID())
		if err := os.MkdirAll(imageDir, 0o700); err != nil {
			return err
		}
		for name, content := range map[string]string{"image.json": `{"version":1}`, "root.ext4": "", "vmlinux": ""} {
			if err := os.WriteFile(filepath.Join(imageDir, name), []byte(content), 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

// newDatabase returns the content of a database file. The migrations run once, since they take longer than most tests.
var newDatabase = sync.OnceValues(func() ([]byte, error) {
	key, err := testKey()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "cubby-hosttest-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	ctx, path := context.Background(), filepath.Join(dir, databaseName)
	records, err := store.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	records.UseKey(key)
	err = records.Tenants.Put(ctx, core.Tenant{Name: Tenant})
	if err := errors.Join(err, records.Close()); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
})

// All snapshots share one compressor, which makes a channel at its first use. A channel that is made in a synctest
// bubble works in no other bubble, so that first use must be here.
func init() {
	if err := writeThrowawaySnapshot(); err != nil {
		panic(err)
	}
}

func writeThrowawaySnapshot() error {
	key, err := testKey()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "cubby-hosttest-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx, files := context.Background(), &snapshot.Store{Dir: dir, Key: key}
	writer, err := files.Begin(ctx, "throwaway", snapshot.Options{})
	if err != nil {
		return err
	}
	defer writer.Close()
	if err := writer.SaveBytes(ctx, "part", []byte("content")); err != nil {
		return err
	}
	_, err = writer.Commit(ctx)
	return err
}
