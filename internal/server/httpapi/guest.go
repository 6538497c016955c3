package httpapi

import (
	"context"
	"net/http"

	"cubby/internal/core"
	"cubby/internal/host/supervisor"
)

// sessionOpener is Registry.Use, which counts as use of the sandbox, or Registry.Inspect, which does not.
type sessionOpener = func(ctx context.Context, tenant, id string) (*supervisor.Session, error)

// inSession runs work in a session, which keeps the sandbox awake until work returns.
func inSession[T any](
	ctx context.Context, open sessionOpener, key core.Key, id string, work func(*supervisor.Session) (T, error),
) (result T, err error) {
	session, err := open(ctx, key.Tenant, id)
	if err != nil {
		return result, err
	}
	defer session.Close()
	result, err = work(session)
	noteWork(ctx, err)
	return result, session.Explain(err)
}

// useSandbox is inSession for a call that counts as use and writes its own reply.
func useSandbox(
	r *http.Request, sandboxes *supervisor.Registry, key core.Key, id string, work func(*supervisor.Session) error,
) error {
	_, err := inSession(r.Context(), sandboxes.Use, key, id, func(session *supervisor.Session) (none, error) {
		return none{}, work(session)
	})
	return err
}
