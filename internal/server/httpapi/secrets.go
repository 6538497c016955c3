package httpapi

import (
	"context"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/network/egress"
)

// InSecret is the part of a request that names a secret.
type InSecret struct {
	Name string `path:"secret"`
}

func (s *server) addSecretRoutes() {
	handle(s, route{
		pattern: "PUT /v1/secrets/{secret}", id: "putSecret", resource: anyHost,
		summary: "Store or rotate a secret, for running sandboxes too",
	}, s.putSecret)
	handle(s, route{
		pattern: "GET /v1/secrets", id: "listSecrets", resource: anyHost,
		summary: "List secrets by name, without their values",
	}, s.listSecrets)
	handle(s, route{
		pattern: "GET /v1/secrets/{secret}", id: "getSecret", resource: anyHost,
		summary: "Describe a secret, without its value",
	}, s.getSecret)
	handle(s, route{
		pattern: "DELETE /v1/secrets/{secret}", id: "deleteSecret", resource: anyHost,
		summary: "Delete a secret, for running sandboxes too",
	}, s.deleteSecret)
}

func showSecret(secret core.Secret) client.Secret {
	return client.Secret{
		Name: secret.Name, Hosts: secret.Hosts, Headers: append([]string{}, secret.Headers...), AnyHeader: secret.AnyHeader,
		Login: secret.Login, CreatedAt: secret.CreatedAt, UpdatedAt: secret.UpdatedAt,
	}
}

func (s *server) putSecret(ctx context.Context, key core.Key, in *struct {
	InSecret
	Body client.SecretRequest
},
) (*body[client.Secret], error) {
	secret, err := s.Egress.PutSecret(ctx, key.Tenant, in.Name, egress.SecretRequest(in.Body))
	return reply(showSecret(secret), err)
}

func (s *server) listSecrets(ctx context.Context, key core.Key, _ *none) (*body[[]client.Secret], error) {
	secrets, err := s.Store.Secrets(ctx, key.Tenant)
	return reply(convertAll(secrets, showSecret), err)
}

func (s *server) getSecret(ctx context.Context, key core.Key, in *InSecret) (*body[client.Secret], error) {
	secret, err := s.Egress.Secret(ctx, key.Tenant, in.Name)
	return reply(showSecret(secret), err)
}

func (s *server) deleteSecret(ctx context.Context, key core.Key, in *InSecret) (*none, error) {
	return nil, s.Egress.DeleteSecret(ctx, key.Tenant, in.Name)
}
