package client

import (
	"context"
	"net/http"
)

// Health returns nil if the server is up. It needs no key.
func (c *Client) Health(ctx context.Context) error {
	return c.send(ctx, route{method: http.MethodGet, segments: []string{"healthz"}})
}

// Ready returns nil once the server has prepared its templates. Until then it returns
// an [*Error] whose message gives the progress. It needs no key.
func (c *Client) Ready(ctx context.Context) error {
	return c.send(ctx, route{method: http.MethodGet, segments: []string{"readyz"}})
}

// Me returns the record of the client's own key.
func (c *Client) Me(ctx context.Context) (Key, error) {
	return call[Key](ctx, c, v1(http.MethodGet, "me"), nil)
}

// GetHost describes the server's machine.
func (c *Client) GetHost(ctx context.Context) (Host, error) {
	return call[Host](ctx, c, v1(http.MethodGet, "host"), nil)
}

// CreateKey creates an API key. Its Secret is returned only this once. It needs an admin key.
func (c *Client) CreateKey(ctx context.Context, req KeyRequest) (Key, error) {
	return call[Key](ctx, c, v1(http.MethodPost, "keys"), req)
}

// ListKeys returns the records of all keys. It needs an admin key.
func (c *Client) ListKeys(ctx context.Context) ([]Key, error) {
	return call[[]Key](ctx, c, v1(http.MethodGet, "keys"), nil)
}

// DeleteKey revokes a key. It needs an admin key.
func (c *Client) DeleteKey(ctx context.Context, keyID string) error {
	return c.send(ctx, v1(http.MethodDelete, "keys", keyID))
}

// ListTenants returns all tenants with their quotas. It needs an admin key.
func (c *Client) ListTenants(ctx context.Context) ([]Tenant, error) {
	return call[[]Tenant](ctx, c, v1(http.MethodGet, "tenants"), nil)
}

// SetQuota replaces all of a tenant's limits. It needs an admin key.
func (c *Client) SetQuota(ctx context.Context, tenant string, quota Quota) (Tenant, error) {
	return call[Tenant](ctx, c, v1(http.MethodPut, "tenants", tenant), quota)
}
