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

const minKeyLength = 20

// ensureAdminKey makes sure that someone can use the server. Each source has one
// record, so changing CUBBY_API_KEY revokes the key that it gave before.
func ensureAdminKey(ctx context.Context, records *store.Store, dataDir string, logger *slog.Logger) error {
	key := core.Key{ID: "key-env", Label: "from CUBBY_API_KEY", Tenant: core.DefaultTenant, Admin: true, CreatedAt: time.Now()}
	secret := strings.TrimSpace(os.Getenv("CUBBY_API_KEY"))
	given := secret != ""
	if !given {
		key.ID, key.Label = strings.TrimSuffix("key-local-"+records.HostName(), "-"), "saved for the local CLI"
		secret, _ = local.LoadKey(dataDir) // one that cannot be read is replaced
	}
	// A key that the server knows keeps its tenant and its rights, even in the variable.
	if _, err := records.KeyFor(ctx, secret); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if given {
		err := records.PutKey(ctx, key, secret)
		if errors.Is(err, store.ErrRevoked) {
			// Another admin key exists, since the last one cannot be deleted.
			logger.Warn("CUBBY_API_KEY holds a key that was revoked, and is ignored; set a new one, or unset it")
			return nil
		}
		if len(secret) < minKeyLength {
			logger.Warn("CUBBY_API_KEY is short enough to guess; use a long, random one")
		}
		return err
	}
	secret = core.NewSecret()
	if err := local.SaveKey(dataDir, secret); err != nil {
		return fmt.Errorf("save an admin key: %w; or set CUBBY_API_KEY", err)
	}
	path, err := local.KeyPath(dataDir)
	logger.Info("made an admin key, which the CLI on this machine finds by itself", "file", path)
	return errors.Join(err, records.PutKey(ctx, key, secret))
}
