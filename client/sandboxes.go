package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

// CreateSandbox creates a sandbox, and returns when it can run a command. If its template
// is not ready, that takes minutes; [Client.PrepareTemplate] lets you follow the progress.
// Cancelling ctx leaves no sandbox.
func (c *Client) CreateSandbox(ctx context.Context, req CreateRequest) (Sandbox, error) {
	deadline := time.Now().Add(c.createRetry)
	for {
		sandbox, err := call[Sandbox](ctx, c, v1(http.MethodPost, "sandboxes"), req)
		refusal, ok := errors.AsType[*Error](err)
		if !ok || refusal.Status != http.StatusTooManyRequests || refusal.replayed {
			return sandbox, err
		}
		// The jitter stops callers that were refused together from retrying together.
		pause := refusal.RetryAfter + 100*time.Millisecond + rand.N(200*time.Millisecond)
		if pause > time.Until(deadline) {
			return Sandbox{}, err
		}
		if err := sleep(ctx, pause); err != nil {
			return Sandbox{}, err
		}
	}
}

// ListSandboxes returns the tenant's sandboxes.
func (c *Client) ListSandboxes(ctx context.Context) ([]Sandbox, error) {
	return call[[]Sandbox](ctx, c, v1(http.MethodGet, "sandboxes"), nil)
}

// ListSandboxesAfter returns a page of the tenant's sandboxes. An empty id selects the first page.
func (c *Client) ListSandboxesAfter(ctx context.Context, sandboxID string, limit int) ([]Sandbox, error) {
	r := v1(http.MethodGet, "sandboxes").with("after", sandboxID).with("limit", strconv.Itoa(limit))
	return call[[]Sandbox](ctx, c, r, nil)
}

// GetSandbox returns a sandbox. It does not reset the sandbox's idle timer.
func (c *Client) GetSandbox(ctx context.Context, sandboxID string) (Sandbox, error) {
	return call[Sandbox](ctx, c, inSandbox(http.MethodGet, sandboxID), nil)
}

// DeleteSandbox destroys a sandbox and its disk.
func (c *Client) DeleteSandbox(ctx context.Context, sandboxID string) error {
	return c.send(ctx, inSandbox(http.MethodDelete, sandboxID))
}

// GetLifecycle returns the settings that decide when a sandbox is saved, hibernated or destroyed.
func (c *Client) GetLifecycle(ctx context.Context, sandboxID string) (Lifecycle, error) {
	return call[Lifecycle](ctx, c, inSandbox(http.MethodGet, sandboxID, "lifecycle"), nil)
}

// ChangeLifecycle alters the fields that are set in change, and returns the outcome.
func (c *Client) ChangeLifecycle(ctx context.Context, sandboxID string, change LifecycleChange) (Lifecycle, error) {
	return call[Lifecycle](ctx, c, inSandbox(http.MethodPatch, sandboxID, "lifecycle"), change)
}

// ListEvents returns a sandbox's events. They stay available for a while after the sandbox has ended.
func (c *Client) ListEvents(ctx context.Context, sandboxID string) ([]Event, error) {
	return call[[]Event](ctx, c, inSandbox(http.MethodGet, sandboxID, "events"), nil)
}

// FollowEvents calls handle for each event until the sandbox ends or handle fails.
func (c *Client) FollowEvents(ctx context.Context, sandboxID string, handle func(Event) error) error {
	_, err := readItems(ctx, c, inSandbox(http.MethodGet, sandboxID, "events").with("follow", "1"), "event", handle)
	return err
}
