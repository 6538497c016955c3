package httpapi

import (
	"context"
	"errors"
	"slices"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host"
)

func (s *server) addLifecycleRoutes() {
	handle(s, route{
		pattern: "GET /v1/sandboxes/{id}/lifecycle", id: "getLifecycle", resource: aSandbox(fleet.NoWake),
		summary: "Say when a sandbox is saved, sleeps and ends",
	}, s.getLifecycle)
	handle(s, route{
		pattern: "PATCH /v1/sandboxes/{id}/lifecycle", id: "changeLifecycle", resource: aSandbox(fleet.NoWake),
		summary: "Change when a sandbox is saved, sleeps and ends",
	}, s.changeLifecycle)
	handle(s, route{
		pattern: "POST /v1/sandboxes/{id}/pause", id: "pause", resource: aSandbox(fleet.NoWake),
		summary: "Stop a sandbox's processors",
	}, s.pause)
	handle(s, route{
		pattern: "POST /v1/sandboxes/{id}/resume", id: "resume", resource: aSandbox(fleet.Resumes),
		summary: "Let a paused sandbox run again",
	}, s.resume)
	handle(s, route{
		pattern: "POST /v1/sandboxes/{id}/hibernate", id: "hibernate", resource: aSandbox(fleet.NoWake),
		summary: "Save a sandbox and end its machine; any use wakes it",
	}, s.hibernate)
	handle(s, route{
		pattern: "POST /v1/sandboxes/{id}/wake", id: "wake", resource: aSandbox(fleet.Wakes),
		summary: "Return when a sandbox can run a command",
	}, s.wake)
	handle(s, route{
		pattern: "POST /v1/sandboxes/{id}/reset", id: "reset", resource: aSandbox(fleet.SavedState),
		summary: "Start a sandbox again from an earlier state, with its volumes as they are",
	}, s.reset)
	handle(s, route{
		pattern: "GET /v1/persisted", id: "listPersisted", resource: anyHost,
		summary: "List all that outlives a task, with its reason and its reset",
	}, s.listPersisted)
}

// WithBody is a request about a sandbox whose body may be left out.
type WithBody[T any] struct {
	InSandbox
	Body *T
}

func orZero[T any](value *T) (result T) {
	setIfGiven(&result, value)
	return result
}

func setIfGiven[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func setSecondsIfGiven(field *time.Duration, count *int) {
	if count != nil {
		*field = seconds(*count)
	}
}

func showLifecycle(l core.Lifecycle, idle time.Duration) client.Lifecycle {
	return client.Lifecycle{
		TTLSeconds: int(l.EffectiveTTL().Seconds()), MaxLifetimeSeconds: int(l.EffectiveMaxLifetime().Seconds()),
		HibernateAfterSeconds: int(l.HibernateAfter.Seconds()), AutosaveSeconds: int(l.Autosave.Seconds()),
		Persistent: l.Persistent, IdleSeconds: int(idle.Seconds()),
	}
}

func (s *server) getLifecycle(ctx context.Context, key core.Key, in *InSandbox) (*body[client.Lifecycle], error) {
	lifecycle, idle, err := s.Host.Sandboxes.Lifecycle(ctx, key.Tenant, in.ID)
	return reply(showLifecycle(lifecycle, idle), err)
}

func (s *server) changeLifecycle(ctx context.Context, key core.Key, in *struct {
	InSandbox
	Body client.LifecycleChange
},
) (*body[client.Lifecycle], error) {
	change := in.Body
	lifecycle, err := s.Host.Sandboxes.ChangeLifecycle(ctx, key.Tenant, in.ID, func(l *core.Lifecycle) {
		setSecondsIfGiven(&l.TTL, change.TTLSeconds)
		setSecondsIfGiven(&l.MaxLifetime, change.MaxLifetimeSeconds)
		setSecondsIfGiven(&l.HibernateAfter, change.HibernateAfterSeconds)
		setSecondsIfGiven(&l.Autosave, change.AutosaveSeconds)
		setIfGiven(&l.Persistent, change.Persistent)
		setIfGiven(&l.Reason, change.Reason)
	})
	return reply(showLifecycle(lifecycle, 0), err)
}

func (s *server) pause(ctx context.Context, key core.Key, in *InSandbox) (*none, error) {
	return nil, s.Host.Sandboxes.Pause(ctx, key.Tenant, in.ID)
}

func (s *server) resume(ctx context.Context, key core.Key, in *InSandbox) (*none, error) {
	return nil, s.Host.Sandboxes.Resume(ctx, key.Tenant, in.ID)
}

// sandboxAfter replies with the sandbox, unless what was done to it has failed.
func (s *server) sandboxAfter(ctx context.Context, key core.Key, in InSandbox, err error) (*body[client.Sandbox], error) {
	if err != nil {
		return nil, err
	}
	return s.getSandbox(ctx, key, &in)
}

func (s *server) hibernate(ctx context.Context, key core.Key, in *WithBody[client.HibernateRequest]) (*body[client.Sandbox], error) {
	return s.sandboxAfter(ctx, key, in.InSandbox, s.Host.Sandboxes.Hibernate(ctx, key.Tenant, in.ID, orZero(in.Body).Reason))
}

func (s *server) wake(ctx context.Context, key core.Key, in *struct {
	InSandbox
	SkipLogin bool   `query:"skip_login" doc:"Do not check its profile's login, as to get at its files when that cannot be renewed."`
	Host      string `query:"host" maxLength:"64" doc:"The one of a fleet to wake it on. One that is awake stays where it is."`
},
) (*body[client.Sandbox], error) {
	if err := s.Fleet.CheckWantedHost(in.Host); err != nil {
		return nil, err
	}
	wake := s.Host.Sandboxes.Wake
	if in.SkipLogin {
		wake = s.Host.Sandboxes.WakeWithoutLogin
	}
	return s.sandboxAfter(ctx, key, in.InSandbox, wake(ctx, key.Tenant, in.ID))
}

func (s *server) reset(ctx context.Context, key core.Key, in *WithBody[client.ResetRequest]) (*body[client.Sandbox], error) {
	return s.sandboxAfter(ctx, key, in.InSandbox, s.Host.Reset(ctx, key.Tenant, in.ID, host.ResetTarget(orZero(in.Body))))
}

func (s *server) listPersisted(ctx context.Context, key core.Key, _ *none) (*body[[]client.Persisted], error) {
	profiles, profilesErr := s.Profiles.Persisted(ctx, key.Tenant)
	recordings, recordingsErr := s.persistedRecordings(ctx, key.Tenant)
	rest, err := s.Host.Persisted(ctx, key.Tenant)
	return reply(convertAll(slices.Concat(profiles, rest, recordings), func(p host.Persisted) client.Persisted { return client.Persisted(p) }), errors.Join(profilesErr, recordingsErr, err))
}
