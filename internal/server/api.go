package server

import (
	"context"
	"fmt"
	"net/http"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/server/auth"
	"cubby/internal/server/httpapi"
	"cubby/internal/server/idempotency"
)

// newAPI connects the REST API to the server's parts.
func (s *server) newAPI(preparing *preparer) http.Handler {
	membership := s.membership()
	return httpapi.New(httpapi.Config{
		Host:      s.host,
		Profiles:  s.profiles,
		Templates: s.templates,
		Store:     s.records,
		Ledger:    s.ledger,
		Egress:    s.egress,
		Calls:     idempotency.New(s.records, s.key, core.ErrStopping),
		Controls:  s.controls,
		Recorder:  s.recorder,
		Webhooks:  s.webhooks,
		Auth:      auth.New(auth.Config{Store: s.records, DataKey: s.key, ConsoleNames: s.names, Fleet: membership}),
		Logger:    s.logger,
		DataDir:   s.settings.DataDir,
		HostName:  s.name,
		Fleet:     membership,
		Router:    s.router(),
		BucketUse: s.bucketUse,
		Ready:     s.readiness(preparing),
		Metrics:   s.metrics.handler(),
		Observe:   s.metrics.request,
	})
}

func (s *server) router() httpapi.Router {
	if s.fleet == nil {
		return fleet.NoRouter{}
	}
	needs := s.needs()
	needs.CurrentLogin = s.profiles.Current
	return fleet.Router{Member: s.fleet, Needs: needs, Sandboxes: s.host.Sandboxes}
}

// bucketUse describes this host's use of its bucket. It returns nil for a host that has none.
func (s *server) bucketUse(ctx context.Context) (*client.BucketUse, error) {
	if s.chunks == nil {
		return nil, nil
	}
	held, err := s.records.Owners.Holdings(ctx)
	if err != nil {
		return nil, fmt.Errorf("count what the host holds: %w", err)
	}
	use := &client.BucketUse{
		Sandboxes: held.Sandboxes, Volumes: held.Volumes, Uploads: held.Uploads,
		SentBytes: s.chunks.Sent.Load(), ReceivedBytes: s.chunks.Received.Load(),
	}
	if trouble := s.host.Uploader.Trouble(); trouble != nil {
		use.Trouble = trouble.Error()
	}
	return use, nil
}
