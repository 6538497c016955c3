package client

import (
	"context"
	"net/http"
)

// SetNetwork replaces a sandbox's network policy, and returns when the policy applies to its open connections too.
// It does not wake the sandbox.
func (c *Client) SetNetwork(ctx context.Context, sandboxID string, network Network) (Network, error) {
	return call[Network](ctx, c, inSandbox(http.MethodPut, sandboxID, "network"), network)
}

// SetTenantNetwork replaces the policy that applies to all of a tenant's sandboxes and builds. It needs an admin key.
func (c *Client) SetTenantNetwork(ctx context.Context, tenant string, network Network) (Tenant, error) {
	return call[Tenant](ctx, c, v1(http.MethodPut, "tenants", tenant, "network"), network)
}

// SetProxy replaces a sandbox's proxy, or with [NoProxy] removes it. Its open connections are cut.
func (c *Client) SetProxy(ctx context.Context, sandboxID string, proxy Proxy) (Sandbox, error) {
	return call[Sandbox](ctx, c, inSandbox(http.MethodPut, sandboxID, "proxy"), proxy)
}

// ListEgress returns what a sandbox tried to reach, with the gateway's verdicts.
// The log stays available for a while after the sandbox has ended.
func (c *Client) ListEgress(ctx context.Context, sandboxID string) ([]Egress, error) {
	return call[[]Egress](ctx, c, inSandbox(http.MethodGet, sandboxID, "egress"), nil)
}

// SuggestNetwork returns a policy that allows just what a sandbox has connected to.
func (c *Client) SuggestNetwork(ctx context.Context, sandboxID string) (Network, error) {
	return call[Network](ctx, c, inSandbox(http.MethodGet, sandboxID, "egress", "suggestion"), nil)
}

// PutSecret stores or rotates a secret, and returns when running sandboxes use the new value.
func (c *Client) PutSecret(ctx context.Context, name string, req SecretRequest) (Secret, error) {
	return call[Secret](ctx, c, v1(http.MethodPut, "secrets", name), req)
}

// ListSecrets returns the records of the tenant's secrets, by name.
func (c *Client) ListSecrets(ctx context.Context) ([]Secret, error) {
	return call[[]Secret](ctx, c, v1(http.MethodGet, "secrets"), nil)
}

// GetSecret returns a secret's record.
func (c *Client) GetSecret(ctx context.Context, name string) (Secret, error) {
	return call[Secret](ctx, c, v1(http.MethodGet, "secrets", name), nil)
}

// DeleteSecret deletes a secret, and returns when no sandbox can use it any more.
func (c *Client) DeleteSecret(ctx context.Context, name string) error {
	return c.send(ctx, v1(http.MethodDelete, "secrets", name))
}
