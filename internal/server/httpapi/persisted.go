package httpapi

import (
	"context"
	"errors"
	"slices"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/profile"
	"cubby/internal/server/recording"
)

// persistedHandlers lists what outlives a task.
type persistedHandlers struct {
	profiles *profile.Manager
	host     *host.Host
	recorder *recording.Recorder
}

func (h persistedHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "GET /v1/persisted", id: "listPersisted", resource: anyHost,
		summary: "List all that outlives a task, with its reason and its reset",
	}, h.listPersisted)
}

func (h persistedHandlers) listPersisted(
	ctx context.Context, key core.Key, _ *none,
) (*body[[]client.Persisted], error) {
	profiles, profilesErr := h.profiles.Persisted(ctx, key.Tenant)
	recordings, recordingsErr := h.persistedRecordings(ctx, key.Tenant)
	rest, restErr := h.host.Persisted(ctx, key.Tenant)
	show := func(p host.Persisted) client.Persisted { return client.Persisted(p) }
	shown := convertAll(slices.Concat(profiles, rest, recordings), show)
	return reply(shown, errors.Join(profilesErr, recordingsErr, restErr))
}

func (h persistedHandlers) persistedRecordings(ctx context.Context, tenant string) ([]host.Persisted, error) {
	records, err := h.recorder.List(ctx, tenant)
	return convertAll(records, func(r core.Recording) host.Persisted {
		return host.Persisted{
			Kind: "recording", Name: r.ID, Reason: "it was asked for of sandbox " + r.SandboxID,
			CreatedAt: r.StartedAt, LastUsedAt: r.StartedAt,
			SizeBytes: r.SizeBytes, Reset: "cubby recording delete " + r.ID,
		}
	}), err
}
