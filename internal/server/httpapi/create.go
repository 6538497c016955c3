package httpapi

import (
	"context"
	"errors"

	"cubby/client"
	"cubby/internal/core"
)

func (s *server) create(ctx context.Context, key core.Key, request client.CreateRequest) (record core.Sandbox, err error) {
	if err := s.Fleet.CheckWantedHost(request.Host); err != nil {
		return record, err
	}
	request.Template = s.templateMeant(ctx, key, request.Template)
	if request.Profile != "" {
		record, err = s.Profiles.Create(ctx, request.Profile, specFrom(key, request), request.CheckLogin)
	} else {
		record, err = s.Host.Create(ctx, specFrom(key, request))
	}
	if err != nil {
		return record, err
	}
	return record, s.recordIf(ctx, request.Record, record)
}

// recordIf starts to record new sandboxes if that is wanted. If one cannot be recorded it destroys them all, so that
// no task runs unseen.
func (s *server) recordIf(ctx context.Context, wanted bool, made ...core.Sandbox) error {
	if !wanted {
		return nil
	}
	err := s.recordAll(ctx, made)
	if err == nil {
		return nil
	}
	for _, record := range made {
		err = errors.Join(err, s.Host.Delete(context.WithoutCancel(ctx), record.Tenant, record.ID))
	}
	return err
}

func (s *server) recordAll(ctx context.Context, sandboxes []core.Sandbox) (err error) {
	for _, record := range sandboxes {
		if s.Fleet.Elsewhere(record.Host) {
			_, err = recordCall.Do(ctx, s.Fleet, record.Host, record)
		} else {
			_, err = s.Recorder.Start(ctx, record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
