package httpapi

import (
	"context"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/host/records"
	"cubby/internal/host/supervisor"
	"cubby/internal/server/auth"
	"cubby/internal/server/liveview"
	"cubby/internal/server/recording"
)

// sandboxViews describes sandboxes to the caller.
type sandboxViews struct {
	fleet     Fleet
	tokens    *auth.Tokens
	controls  *liveview.Controls
	recorder  *recording.Recorder
	sandboxes *supervisor.Registry
	records   *records.Service
}

func (v sandboxViews) showSandbox(ctx context.Context, record core.Sandbox) client.Sandbox {
	lifecycle := showLifecycle(record.Lifecycle, 0)
	if record.Metadata == nil {
		record.Metadata = map[string]string{}
	}
	bootMode := "restore"
	if record.Cold {
		bootMode = "cold"
	} else if record.Pooled {
		bootMode = "pool"
	}
	return client.Sandbox{
		ID:                    record.ID,
		Template:              record.Template,
		Status:                string(record.ShownStatus()),
		Failure:               record.Failure,
		CPU:                   record.Size.CPU,
		MemoryMB:              record.Size.MemoryMB,
		DiskMB:                record.Size.DiskMB,
		Driver:                record.Driver,
		Isolation:             string(record.Isolation),
		Host:                  v.fleet.ShownHost(record.Host),
		BootMode:              bootMode,
		BootMS:                record.BootTime.Milliseconds(),
		CDPURL:                cdpURL(ctx, v.tokens, record),
		LiveURL:               liveURL(ctx, v.tokens, record, defaultGrant()),
		TakenOver:             v.controls.Taken(record.ID),
		RecordingID:           v.recorder.InProgress(record.ID),
		MemoryUsedMB:          int(v.sandboxes.MemoryUsed(record.Tenant, record.ID) >> 20),
		TTLSeconds:            lifecycle.TTLSeconds,
		MaxLifetimeSeconds:    lifecycle.MaxLifetimeSeconds,
		Persistent:            lifecycle.Persistent,
		Reason:                record.Lifecycle.Reason,
		HibernateAfterSeconds: lifecycle.HibernateAfterSeconds,
		AutosaveSeconds:       lifecycle.AutosaveSeconds,
		SavedAt:               record.SavedAt,
		DurableAt:             record.DurableAt,
		FromSnapshot:          record.Origin.SnapshotID,
		TreeID:                record.TreeID,
		Volumes:               convertAll(record.Volumes, showAttachment),
		Network:               client.Network(record.Network),
		Writes:                unlessZero(showWrites(record.Writes.Own)),
		InheritedWrites:       convertKeepingNil(record.Writes.Inherited, showWrites),
		RememberedWrites:      unlessZero(showWrites(record.Writes.Remembered)),
		Proxy:                 record.Proxy.Server,
		Secrets:               append([]string{}, record.Secrets...),
		Metadata:              record.Metadata,
		CreatedAt:             record.CreatedAt,
		Profile:               record.Profile,
		Login:                 string(record.Login),
		BrowserSettings:       showBrowser(record.Browser),
	}
}

func (v sandboxViews) showSandboxes(ctx context.Context, records []core.Sandbox) []client.Sandbox {
	return convertAll(records, func(record core.Sandbox) client.Sandbox { return v.showSandbox(ctx, record) })
}

func (v sandboxViews) getSandbox(ctx context.Context, key core.Key, in *InSandbox) (*body[client.Sandbox], error) {
	record, err := v.records.Get(ctx, key.Tenant, in.ID)
	return reply(v.showSandbox(ctx, record), err)
}
