package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
	"cubby/internal/sys/local"
)

// minKeyLength is the length below which the server warns that an API key could be guessed.
const minKeyLength = 20

// ensureAdminKey makes sure that someone can use the server, with the key in CUBBY_API_KEY or else with a key that is
// saved for the local CLI. Each of the two has a record with a fixed id, so a new key revokes the key that it replaces.
func ensureAdminKey(ctx context.Context, records *store.Store, dataDir string, logger *slog.Logger) error {
	secret := strings.TrimSpace(os.Getenv("CUBBY_API_KEY"))
	fromEnvironment := secret != ""
	if !fromEnvironment {
		secret, _ = local.LoadKey(dataDir) // a key that cannot be read is replaced
	}
	_, err := records.Keys.BySecret(ctx, secret)
	if !errors.Is(err, store.ErrNotFound) {
		// A key that the server already knows keeps its tenant and its rights, even if it is in CUBBY_API_KEY.
		return err
	}
	if fromEnvironment {
		return addEnvironmentKey(ctx, records, secret, logger)
	}
	return createLocalKey(ctx, records, dataDir, logger)
}

func newAdminKey(id, label string) core.Key {
	return core.Key{ID: id, Label: label, Tenant: core.DefaultTenant, Admin: true, CreatedAt: time.Now()}
}

func addEnvironmentKey(ctx context.Context, records *store.Store, secret string, logger *slog.Logger) error {
	err := records.Keys.Put(ctx, newAdminKey("key-env", "from CUBBY_API_KEY"), secret)
	if errors.Is(err, store.ErrRevoked) {
		// Another admin key exists, because the last admin key cannot be deleted.
		logger.Warn("CUBBY_API_KEY holds a key that was revoked, and is ignored; set a new one, or unset it")
		return nil
	}
	if err != nil {
		return fmt.Errorf("store the key from CUBBY_API_KEY: %w", err)
	}
	if len(secret) < minKeyLength {
		logger.Warn("CUBBY_API_KEY is short enough to guess; use a long, random one")
	}
	return nil
}

func createLocalKey(ctx context.Context, records *store.Store, dataDir string, logger *slog.Logger) error {
	secret := core.NewSecret()
	if err := local.SaveKey(dataDir, secret); err != nil {
		return fmt.Errorf("save an admin key: %w; or set CUBBY_API_KEY", err)
	}
	// In a fleet, each host has its own local key.
	id := "key-local"
	if host := records.HostName(); host != "" {
		id += "-" + host
	}
	if err := records.Keys.Put(ctx, newAdminKey(id, "saved for the local CLI"), secret); err != nil {
		return fmt.Errorf("store an admin key: %w", err)
	}
	path, err := local.KeyPath(dataDir)
	if err != nil {
		return err
	}
	logger.Info("made an admin key, which the CLI on this machine finds by itself", "file", path)
	return nil
}
