package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/storage/store"
)

func (s *server) addAccountRoutes() {
	handle(s, route{pattern: "GET /v1/me", id: "getMe", summary: "Describe the caller's key"},
		func(_ context.Context, key core.Key, _ *none) (*body[client.Key], error) {
			return reply(showKey(key), nil)
		})
	handle(s, route{pattern: "POST /v1/keys", id: "createKey", admin: true, keyOnly: true, status: http.StatusCreated, summary: "Make an API key"}, s.createKey)
	handle(s, route{pattern: "GET /v1/keys", id: "listKeys", admin: true, summary: "List all API keys"}, s.listKeys)
	handle(s, route{pattern: "DELETE /v1/keys/{key}", id: "deleteKey", admin: true, summary: "Revoke an API key"}, s.deleteKey)
	handle(s, route{pattern: "GET /v1/tenants", id: "listTenants", admin: true, summary: "List tenants with their quotas"}, s.listTenants)
	handle(s, route{pattern: "PUT /v1/tenants/{name}", id: "setQuota", admin: true, summary: "Make a tenant, or replace its quota"}, s.setQuota)
	handle(s, route{pattern: "PUT /v1/tenants/{name}/network", id: "setTenantNetwork", admin: true,
		summary: "Make a tenant, or replace at once the policy that binds all its sandboxes and builds"}, s.setTenantNetwork)
}

func showKey(key core.Key) client.Key {
	return client.Key{ID: key.ID, Tenant: key.Tenant, Label: key.Label, Admin: key.Admin, CreatedAt: key.CreatedAt}
}

func showTenant(tenant core.Tenant) client.Tenant {
	return client.Tenant{Name: tenant.Name, Quota: client.Quota(tenant.Quota), Network: client.Network(tenant.Network)}
}

func (s *server) createKey(ctx context.Context, caller core.Key, in *struct{ Body *client.KeyRequest }) (*body[client.Key], error) {
	request := cmp.Or(in.Body, &client.KeyRequest{})
	key := core.Key{
		ID: core.NewID("key"), Tenant: cmp.Or(request.Tenant, caller.Tenant),
		Label: request.Label, Admin: request.Admin, CreatedAt: time.Now().UTC().Truncate(time.Millisecond),
	}
	if err := core.ValidateName("tenant", key.Tenant); err != nil {
		return nil, err
	}
	shown := showKey(key)
	shown.Secret = core.NewSecret()
	return reply(shown, s.Store.PutKey(ctx, key, shown.Secret))
}

func (s *server) listKeys(ctx context.Context, _ core.Key, _ *none) (*body[[]client.Key], error) {
	keys, err := s.Store.Keys(ctx)
	return reply(convertAll(keys, showKey), err)
}

func (s *server) deleteKey(ctx context.Context, _ core.Key, in *struct {
	ID string `path:"key"`
},
) (*none, error) {
	err := s.Store.DeleteKey(ctx, in.ID)
	if errors.Is(err, store.ErrNotFound) {
		// The id is not repeated: it may be the key itself, given by mistake.
		return nil, core.Errorf(core.CodeNotFound, "no key has that id; see the ids with: cubby key list")
	}
	if err == nil {
		s.links.cut(func(l *link) bool { return l.keyID == in.ID })
		err = s.Fleet.Notify(ctx, nil, revokedNotice, in.ID)
	}
	return nil, err
}

func (s *server) listTenants(ctx context.Context, _ core.Key, _ *none) (*body[[]client.Tenant], error) {
	tenants, err := s.Store.Tenants(ctx)
	return reply(convertAll(tenants, showTenant), err)
}

func (s *server) setQuota(ctx context.Context, _ core.Key, in *struct {
	Name string `path:"name"`
	Body client.Quota
},
) (*body[client.Tenant], error) {
	if err := core.ValidateName("tenant", in.Name); err != nil {
		return nil, err
	}
	return s.tenantAfter(ctx, in.Name, s.Store.PutTenant(ctx, core.Tenant{Name: in.Name, Quota: core.Quota(in.Body)}))
}

func (s *server) setTenantNetwork(ctx context.Context, _ core.Key, in *struct {
	Name string `path:"name"`
	Body client.Network
},
) (*body[client.Tenant], error) {
	if err := core.ValidateName("tenant", in.Name); err != nil {
		return nil, err
	}
	return s.tenantAfter(ctx, in.Name, s.Egress.SetTenantNetwork(ctx, in.Name, core.Network(in.Body)))
}

// tenantAfter replies with a tenant, unless what was done to it has failed.
func (s *server) tenantAfter(ctx context.Context, name string, err error) (*body[client.Tenant], error) {
	if err != nil {
		return nil, err
	}
	tenant, err := s.Store.Tenant(ctx, name)
	return reply(showTenant(tenant), err)
}
