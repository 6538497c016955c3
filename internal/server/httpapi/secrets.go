package httpapi

import (
	"context"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/network/egress"
	"cubby/internal/storage/store"
)

// InSecret is the part of a request that names a secret.
type InSecret struct {
	Name string `path:"secret"`
}

// secretHandlers serves a tenant's secrets.
type secretHandlers struct {
	egress *egress.Manager
	store  *store.Store
}

func (h secretHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "PUT /v1/secrets/{secret}", id: "putSecret", resource: anyHost,
		summary: "Store or rotate a secret, for running sandboxes too",
	}, h.putSecret)
	handle(api, route{
		pattern: "GET /v1/secrets", id: "listSecrets", resource: anyHost,
		summary: "List secrets by name, without their values",
	}, h.listSecrets)
	handle(api, route{
		pattern: "GET /v1/secrets/{secret}", id: "getSecret", resource: anyHost,
		summary: "Describe a secret, without its value",
	}, h.getSecret)
	handle(api, route{
		pattern: "DELETE /v1/secrets/{secret}", id: "deleteSecret", resource: anyHost,
		summary: "Delete a secret, for running sandboxes too",
	}, h.deleteSecret)
}

func showSecret(secret core.Secret) client.Secret {
	return client.Secret{
		Name: secret.Name, Hosts: secret.Hosts, Headers: append([]string{}, secret.Headers...), AnyHeader: secret.AnyHeader,
		Login: secret.Login, CreatedAt: secret.CreatedAt, UpdatedAt: secret.UpdatedAt,
	}
}

func (h secretHandlers) putSecret(ctx context.Context, key core.Key, in *struct {
	InSecret
	Body client.SecretRequest
},
) (*body[client.Secret], error) {
	secret, err := h.egress.PutSecret(ctx, key.Tenant, in.Name, egress.SecretRequest(in.Body))
	return reply(showSecret(secret), err)
}

func (h secretHandlers) listSecrets(ctx context.Context, key core.Key, _ *none) (*body[[]client.Secret], error) {
	secrets, err := h.store.Secrets.List(ctx, key.Tenant)
	return reply(convertAll(secrets, showSecret), err)
}

func (h secretHandlers) getSecret(ctx context.Context, key core.Key, in *InSecret) (*body[client.Secret], error) {
	secret, err := h.egress.Secret(ctx, key.Tenant, in.Name)
	return reply(showSecret(secret), err)
}

func (h secretHandlers) deleteSecret(ctx context.Context, key core.Key, in *InSecret) (*none, error) {
	return nil, h.egress.DeleteSecret(ctx, key.Tenant, in.Name)
}
