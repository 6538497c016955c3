package httpapi

import (
	"context"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host"
	"cubby/internal/host/supervisor"
)

// lifecycleHandlers pauses, hibernates, wakes and resets sandboxes.
type lifecycleHandlers struct {
	sandboxes *supervisor.Registry
	fleet     Fleet
	host      *host.Host
	views     sandboxViews
}

func (h lifecycleHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}/lifecycle", id: "getLifecycle", resource: aSandbox(fleet.NoWake),
		summary: "Say when a sandbox is saved, sleeps and ends",
	}, h.getLifecycle)
	handle(api, route{
		pattern: "PATCH /v1/sandboxes/{id}/lifecycle", id: "changeLifecycle", resource: aSandbox(fleet.NoWake),
		summary: "Change when a sandbox is saved, sleeps and ends",
	}, h.changeLifecycle)
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/pause", id: "pause", resource: aSandbox(fleet.NoWake),
		summary: "Stop a sandbox's processors",
	}, h.pause)
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/resume", id: "resume", resource: aSandbox(fleet.Resumes),
		summary: "Let a paused sandbox run again",
	}, h.resume)
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/hibernate", id: "hibernate", resource: aSandbox(fleet.NoWake),
		summary: "Save a sandbox and end its machine; any use wakes it",
	}, h.hibernate)
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/wake", id: "wake", resource: aSandbox(fleet.Wakes),
		summary: "Return when a sandbox can run a command",
	}, h.wake)
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/reset", id: "reset", resource: aSandbox(fleet.SavedState),
		summary: "Start a sandbox again from an earlier state, with its volumes as they are",
	}, h.reset)
}

func showLifecycle(l core.Lifecycle, idle time.Duration) client.Lifecycle {
	return client.Lifecycle{
		TTLSeconds: int(l.EffectiveTTL().Seconds()), MaxLifetimeSeconds: int(l.EffectiveMaxLifetime().Seconds()),
		HibernateAfterSeconds: int(l.HibernateAfter.Seconds()), AutosaveSeconds: int(l.Autosave.Seconds()),
		Persistent: l.Persistent, IdleSeconds: int(idle.Seconds()),
	}
}

func (h lifecycleHandlers) getLifecycle(
	ctx context.Context, key core.Key, in *InSandbox,
) (*body[client.Lifecycle], error) {
	lifecycle, idle, err := h.sandboxes.Lifecycle(ctx, key.Tenant, in.ID)
	return reply(showLifecycle(lifecycle, idle), err)
}

func (h lifecycleHandlers) changeLifecycle(ctx context.Context, key core.Key, in *struct {
	InSandbox
	Body client.LifecycleChange
},
) (*body[client.Lifecycle], error) {
	change := in.Body
	lifecycle, err := h.sandboxes.ChangeLifecycle(ctx, key.Tenant, in.ID, func(l *core.Lifecycle) {
		setSecondsIfGiven(&l.TTL, change.TTLSeconds)
		setSecondsIfGiven(&l.MaxLifetime, change.MaxLifetimeSeconds)
		setSecondsIfGiven(&l.HibernateAfter, change.HibernateAfterSeconds)
		setSecondsIfGiven(&l.Autosave, change.AutosaveSeconds)
		setIfGiven(&l.Persistent, change.Persistent)
		setIfGiven(&l.Reason, change.Reason)
	})
	return reply(showLifecycle(lifecycle, 0), err)
}

func (h lifecycleHandlers) pause(ctx context.Context, key core.Key, in *InSandbox) (*none, error) {
	return nil, h.sandboxes.Pause(ctx, key.Tenant, in.ID)
}

func (h lifecycleHandlers) resume(ctx context.Context, key core.Key, in *InSandbox) (*none, error) {
	return nil, h.sandboxes.Resume(ctx, key.Tenant, in.ID)
}

func (h lifecycleHandlers) hibernate(
	ctx context.Context, key core.Key, in *WithBody[client.HibernateRequest],
) (*body[client.Sandbox], error) {
	if err := h.sandboxes.Hibernate(ctx, key.Tenant, in.ID, orZero(in.Body).Reason); err != nil {
		return nil, err
	}
	return h.views.getSandbox(ctx, key, &in.InSandbox)
}

func (h lifecycleHandlers) wake(ctx context.Context, key core.Key, in *struct {
	InSandbox
	SkipLogin bool   `query:"skip_login" doc:"Do not check its profile's login, as to get at its files when that cannot be renewed."`
	Host      string `query:"host" maxLength:"64" doc:"The one of a fleet to wake it on. One that is awake stays where it is."`
},
) (*body[client.Sandbox], error) {
	if err := h.fleet.CheckWantedHost(in.Host); err != nil {
		return nil, err
	}
	wake := h.sandboxes.Wake
	if in.SkipLogin {
		wake = h.sandboxes.WakeWithoutLogin
	}
	if err := wake(ctx, key.Tenant, in.ID); err != nil {
		return nil, err
	}
	return h.views.getSandbox(ctx, key, &in.InSandbox)
}

func (h lifecycleHandlers) reset(
	ctx context.Context, key core.Key, in *WithBody[client.ResetRequest],
) (*body[client.Sandbox], error) {
	// A snapshot or a template may hold what the key's profiles do not.
	if target := orZero(in.Body); key.Role != "" && target.Snapshot+target.Template != "" {
		return nil, forbidden(key, "a reset to a snapshot or a template")
	}
	if err := h.host.Reset(ctx, key.Tenant, in.ID, host.ResetTarget(orZero(in.Body))); err != nil {
		return nil, err
	}
	return h.views.getSandbox(ctx, key, &in.InSandbox)
}
