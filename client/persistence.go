package client

import (
	"context"
	"net/http"
)

// Pause stops a sandbox's processors. It keeps its memory, and takes no calls until it is resumed.
func (c *Client) Pause(ctx context.Context, sandboxID string) error {
	return c.send(ctx, inSandbox(http.MethodPost, sandboxID, "pause"))
}

// Resume lets a paused sandbox run again.
func (c *Client) Resume(ctx context.Context, sandboxID string) error {
	return c.send(ctx, inSandbox(http.MethodPost, sandboxID, "resume"))
}

// Hibernate saves a sandbox and stops its machine. Any use wakes it.
func (c *Client) Hibernate(ctx context.Context, sandboxID string, req HibernateRequest) (Sandbox, error) {
	return call[Sandbox](ctx, c, inSandbox(http.MethodPost, sandboxID, "hibernate"), req)
}

// Wake wakes a hibernated sandbox, and returns when it can run a command.
func (c *Client) Wake(ctx context.Context, sandboxID string) (Sandbox, error) {
	return call[Sandbox](ctx, c, inSandbox(http.MethodPost, sandboxID, "wake"), nil)
}

// WakeOn is like [Client.Wake], but on the named host of a fleet.
func (c *Client) WakeOn(ctx context.Context, sandboxID, host string) (Sandbox, error) {
	return call[Sandbox](ctx, c, inSandbox(http.MethodPost, sandboxID, "wake").with("host", host), nil)
}

// WakeWithoutLogin wakes a profile's sandbox without checking its login, so that its files can be read even if it has
// been logged out.
func (c *Client) WakeWithoutLogin(ctx context.Context, sandboxID string) (Sandbox, error) {
	return call[Sandbox](ctx, c, inSandbox(http.MethodPost, sandboxID, "wake").with("skip_login", "1"), nil)
}

// Reset drops a sandbox's memory and disk, and starts it again from an earlier state.
func (c *Client) Reset(ctx context.Context, sandboxID string, req ResetRequest) (Sandbox, error) {
	return call[Sandbox](ctx, c, inSandbox(http.MethodPost, sandboxID, "reset"), req)
}

// ListPersisted returns everything of the tenant's that outlives a task.
func (c *Client) ListPersisted(ctx context.Context) ([]Persisted, error) {
	return call[[]Persisted](ctx, c, v1(http.MethodGet, "persisted"), nil)
}
