package httpapi

import (
	"context"

	"cubby/client"
	"cubby/internal/core"
)

func (s *server) addWebhookRoutes() {
	handle(s, route{
		pattern: "PUT /v1/webhook", id: "putWebhook", resource: anyHost,
		summary: "Set where the tenant is told that a profile needs a person",
	}, func(ctx context.Context, key core.Key, in *body[client.WebhookRequest]) (*body[client.Webhook], error) {
		return reply(s.Webhooks.Put(ctx, key.Tenant, in.Body, exchangeOf(ctx).origin))
	})
	handle(s, route{
		pattern: "GET /v1/webhook", id: "getWebhook", resource: anyHost,
		summary: "Describe the tenant's webhook",
	}, func(ctx context.Context, key core.Key, _ *none) (*body[client.Webhook], error) {
		return reply(s.Webhooks.Get(ctx, key.Tenant))
	})
	handle(s, route{
		pattern: "POST /v1/webhook/test", id: "testWebhook", resource: anyHost,
		summary: "Send the webhook a message now, and say what came of it",
	}, func(ctx context.Context, key core.Key, _ *none) (*body[client.Webhook], error) {
		return reply(s.Webhooks.Test(ctx, key.Tenant))
	})
	handle(s, route{
		pattern: "DELETE /v1/webhook", id: "deleteWebhook", resource: anyHost,
		summary: "Remove the webhook, and the messages that are waiting for it",
	}, func(ctx context.Context, key core.Key, _ *none) (*none, error) {
		return nil, s.Webhooks.Delete(ctx, key.Tenant)
	})
}
