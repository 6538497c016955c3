package httpapi

import (
	"context"
	"errors"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/host/template"
	"cubby/internal/network/egress"
	"cubby/internal/profile"
	"cubby/internal/server/recording"
)

// sandboxCreator creates sandboxes, and starts their recordings.
type sandboxCreator struct {
	fleet     Fleet
	templates *template.Catalog
	profiles  *profile.Manager
	host      *host.Host
	recorder  *recording.Recorder
}

func (c sandboxCreator) create(
	ctx context.Context, key core.Key, request client.CreateRequest,
) (record core.Sandbox, err error) {
	if err := authorizeCreate(key, request); err != nil {
		return record, err
	}
	if err := c.fleet.CheckWantedHost(request.Host); err != nil {
		return record, err
	}
	request.Template = resolveTemplateAlias(ctx, c.templates, key, request.Template)
	if request.Profile != "" {
		record, err = c.profiles.Create(ctx, request.Profile, specFrom(key, request), request.CheckLogin)
	} else {
		record, err = c.host.Create(ctx, specFrom(key, request))
	}
	if err != nil {
		return record, err
	}
	return record, c.recordIf(ctx, request.Record, record)
}

// recordIf starts to record new sandboxes if that is wanted. If one cannot be recorded it destroys them all, so that
// no task runs unseen.
func (c sandboxCreator) recordIf(ctx context.Context, wanted bool, made ...core.Sandbox) error {
	if !wanted {
		return nil
	}
	err := c.recordAll(ctx, made)
	if err == nil {
		return nil
	}
	for _, record := range made {
		err = errors.Join(err, c.host.Delete(context.WithoutCancel(ctx), record.Tenant, record.ID))
	}
	return err
}

func (c sandboxCreator) recordAll(ctx context.Context, sandboxes []core.Sandbox) (err error) {
	for _, record := range sandboxes {
		if c.fleet.Elsewhere(record.Host) {
			_, err = recordCall.Do(ctx, c.fleet, record.Host, record)
		} else {
			_, err = c.recorder.Start(ctx, record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func specFrom(key core.Key, request client.CreateRequest) host.Spec {
	return host.Spec{
		Tenant:           key.Tenant,
		KeyID:            key.ID,
		Template:         request.Template,
		FromSnapshot:     request.FromSnapshot,
		Network:          (*core.Network)(request.Network),
		Writes:           writesFrom(request.Writes),
		Proxy:            (*egress.ProxyRequest)(request.Proxy),
		Secrets:          request.Secrets,
		Browser:          browserFrom(request.BrowserSettings),
		Host:             request.Host,
		Env:              request.Env,
		Metadata:         request.Metadata,
		RequireIsolation: core.Isolation(request.RequireIsolation),
		Volumes: convertAll(request.Volumes, func(m client.VolumeMount) core.Attachment {
			return core.Attachment{Name: m.Name, MountPath: m.MountPath, ReadOnly: m.ReadOnly}
		}),
		Lifecycle: core.Lifecycle{
			TTL: seconds(request.TTLSeconds), MaxLifetime: seconds(request.MaxLifetimeSeconds),
			Persistent: request.Persistent, Reason: request.Reason,
			HibernateAfter: seconds(request.HibernateAfterSeconds), Autosave: seconds(request.AutosaveSeconds),
		},
	}
}
