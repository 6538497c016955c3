package httpapi

import (
	"cmp"
	"context"
	"net/http"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/network/egress"
	"cubby/internal/server/auth"
	"cubby/internal/storage/store"
)

// accountHandlers serves API keys and tenants.
type accountHandlers struct {
	keys   *auth.Keys
	store  *store.Store
	egress *egress.Manager
}

func (h accountHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "GET /v1/me", id: "getMe", resource: anyHost,
		summary: "Describe the caller's key",
	}, func(_ context.Context, key core.Key, _ *none) (*body[client.Key], error) {
		return reply(showKey(key), nil)
	})
	handle(api, route{
		pattern: "POST /v1/keys", id: "createKey", resource: anyHost, admin: true, keyOnly: true,
		status:  http.StatusCreated,
		summary: "Make an API key",
	}, h.createKey)
	handle(api, route{
		pattern: "GET /v1/keys", id: "listKeys", resource: anyHost, admin: true,
		summary: "List all API keys",
	}, h.listKeys)
	handle(api, route{
		pattern: "DELETE /v1/keys/{key}", id: "deleteKey", resource: anyHost, admin: true,
		summary: "Revoke an API key",
	}, h.deleteKey)
	handle(api, route{
		pattern: "GET /v1/tenants", id: "listTenants", resource: anyHost, admin: true,
		summary: "List tenants with their quotas",
	}, h.listTenants)
	handle(api, route{
		pattern: "PUT /v1/tenants/{name}", id: "setQuota", resource: anyHost, admin: true,
		summary: "Make a tenant, or replace its quota",
	}, h.setQuota)
	handle(api, route{
		pattern: "PUT /v1/tenants/{name}/network", id: "setTenantNetwork", resource: anyHost, admin: true,
		summary: "Make a tenant, or replace at once the policy that binds all its sandboxes and builds",
	}, h.setTenantNetwork)
}

func showKey(key core.Key) client.Key {
	return client.Key{
		ID: key.ID, Tenant: key.Tenant, Label: key.Label, Admin: key.Admin, Role: string(key.Role), Profiles: key.Profiles,
		CreatedAt: key.CreatedAt,
	}
}

func showTenant(tenant core.Tenant) client.Tenant {
	return client.Tenant{Name: tenant.Name, Quota: client.Quota(tenant.Quota), Network: client.Network(tenant.Network)}
}

func (h accountHandlers) createKey(
	ctx context.Context, caller core.Key, in *struct{ Body *client.KeyRequest },
) (*body[client.Key], error) {
	request := cmp.Or(in.Body, &client.KeyRequest{})
	key, secret, err := h.keys.Create(ctx, core.Key{
		Tenant: cmp.Or(request.Tenant, caller.Tenant), Label: request.Label, Admin: request.Admin,
		Role: core.Role(request.Role), Profiles: request.Profiles,
	})
	shown := showKey(key)
	shown.Secret = secret
	return reply(shown, err)
}

func (h accountHandlers) listKeys(ctx context.Context, _ core.Key, _ *none) (*body[[]client.Key], error) {
	keys, err := h.keys.List(ctx)
	return reply(convertAll(keys, showKey), err)
}

func (h accountHandlers) deleteKey(ctx context.Context, _ core.Key, in *struct {
	ID string `path:"key"`
},
) (*none, error) {
	return nil, h.keys.Revoke(ctx, in.ID)
}

func (h accountHandlers) listTenants(ctx context.Context, _ core.Key, _ *none) (*body[[]client.Tenant], error) {
	tenants, err := h.store.Tenants.List(ctx)
	return reply(convertAll(tenants, showTenant), err)
}

func (h accountHandlers) setQuota(ctx context.Context, _ core.Key, in *struct {
	Name string `path:"name"`
	Body client.Quota
},
) (*body[client.Tenant], error) {
	if err := core.ValidateName("tenant", in.Name); err != nil {
		return nil, err
	}
	if err := h.store.Tenants.Put(ctx, core.Tenant{Name: in.Name, Quota: core.Quota(in.Body)}); err != nil {
		return nil, err
	}
	return h.describeTenant(ctx, in.Name)
}

func (h accountHandlers) setTenantNetwork(ctx context.Context, _ core.Key, in *struct {
	Name string `path:"name"`
	Body client.Network
},
) (*body[client.Tenant], error) {
	if err := core.ValidateName("tenant", in.Name); err != nil {
		return nil, err
	}
	if err := h.egress.SetTenantNetwork(ctx, in.Name, core.Network(in.Body)); err != nil {
		return nil, err
	}
	return h.describeTenant(ctx, in.Name)
}

func (h accountHandlers) describeTenant(ctx context.Context, name string) (*body[client.Tenant], error) {
	tenant, err := h.store.Tenants.Get(ctx, name)
	return reply(showTenant(tenant), err)
}
