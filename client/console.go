package client

import (
	"context"
	"net/http"
)

// CreateLiveLink returns a link at which a person can watch a sandbox and, unless it is view-only, take control.
func (c *Client) CreateLiveLink(ctx context.Context, sandboxID string, req LiveLinkRequest) (LiveLink, error) {
	return call[LiveLink](ctx, c, inSandbox(http.MethodPost, sandboxID, "live-links"), req)
}

// Thumbnail returns a small JPEG of what a sandbox shows, or nothing if there is nothing to show.
// It does not reset the sandbox's idle timer, and does not wake it.
func (c *Client) Thumbnail(ctx context.Context, sandboxID string) ([]byte, error) {
	return c.fetch(ctx, inSandbox(http.MethodGet, sandboxID, "thumbnail"))
}

// CreateConsoleLink returns a link that signs one browser in to the console with this client's key, once.
func (c *Client) CreateConsoleLink(ctx context.Context) (ConsoleLink, error) {
	return call[ConsoleLink](ctx, c, v1(http.MethodPost, "console-links"), nil)
}

// BeginInteractiveLogin opens a profile's site for a person to log in to, or returns the login that is already open.
func (c *Client) BeginInteractiveLogin(
	ctx context.Context, profile string, req InteractiveLoginRequest,
) (InteractiveLogin, error) {
	return call[InteractiveLogin](ctx, c, inProfile(http.MethodPost, profile, "interactive-login"), req)
}

// GetInteractiveLogin returns an interactive login. With wait, it first waits up to 30 seconds for the login to end.
func (c *Client) GetInteractiveLogin(ctx context.Context, id string, wait bool) (InteractiveLogin, error) {
	return call[InteractiveLogin](ctx, c, v1(http.MethodGet, "interactive-logins", id).withFlag("wait", wait), nil)
}

// AwaitInteractiveLogin waits until an interactive login is done or has failed, and returns it.
func (c *Client) AwaitInteractiveLogin(ctx context.Context, id string) (InteractiveLogin, error) {
	for {
		login, err := c.GetInteractiveLogin(ctx, id, true)
		if err != nil || login.Status == "done" || login.Status == "failed" {
			return login, err
		}
	}
}

// CancelInteractiveLogin ends an interactive login, and discards its state.
func (c *Client) CancelInteractiveLogin(ctx context.Context, id string) error {
	return c.send(ctx, v1(http.MethodDelete, "interactive-logins", id))
}

// ListHosts returns each host, with the tenant's usage of it.
func (c *Client) ListHosts(ctx context.Context) ([]HostLoad, error) {
	return call[[]HostLoad](ctx, c, v1(http.MethodGet, "hosts"), nil)
}

// DrainHost starts to move all sandboxes and volumes off a host of a fleet. [HostLoad.Bucket] says what is left.
func (c *Client) DrainHost(ctx context.Context, name string) error {
	return c.send(ctx, v1(http.MethodPut, "hosts", name, "drain"))
}

// UndrainHost lets a drained host take sandboxes again.
func (c *Client) UndrainHost(ctx context.Context, name string) error {
	return c.send(ctx, v1(http.MethodDelete, "hosts", name, "drain"))
}

// ForgetHost removes a lost host from the fleet, with everything that it had not uploaded.
func (c *Client) ForgetHost(ctx context.Context, name string) error {
	return c.send(ctx, v1(http.MethodDelete, "hosts", name))
}

// PutWebhook sets the URL that is notified when one of the tenant's profiles needs a person.
func (c *Client) PutWebhook(ctx context.Context, req WebhookRequest) (Webhook, error) {
	return call[Webhook](ctx, c, v1(http.MethodPut, "webhook"), req)
}

// GetWebhook describes the tenant's webhook.
func (c *Client) GetWebhook(ctx context.Context) (Webhook, error) {
	return call[Webhook](ctx, c, v1(http.MethodGet, "webhook"), nil)
}

// TestWebhook sends a test message to the webhook. A failed delivery is not an error: check [Webhook.Failure].
func (c *Client) TestWebhook(ctx context.Context) (Webhook, error) {
	return call[Webhook](ctx, c, v1(http.MethodPost, "webhook", "test"), nil)
}

// DeleteWebhook removes the tenant's webhook.
func (c *Client) DeleteWebhook(ctx context.Context) error {
	return c.send(ctx, v1(http.MethodDelete, "webhook"))
}
