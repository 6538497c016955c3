package httpapi

import (
	"context"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/server/webhook"
)

// webhookHandlers serves a tenant's webhook.
type webhookHandlers struct {
	webhooks *webhook.Sender
}

func (h webhookHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "PUT /v1/webhook", id: "putWebhook", resource: anyHost,
		summary: "Set where the tenant is told that a profile or a write needs a person",
	}, func(ctx context.Context, key core.Key, in *body[client.WebhookRequest]) (*body[client.Webhook], error) {
		return reply(h.webhooks.Put(ctx, key.Tenant, in.Body, exchangeOf(ctx).origin))
	})
	handle(api, route{
		pattern: "GET /v1/webhook", id: "getWebhook", resource: anyHost,
		summary: "Describe the tenant's webhook",
	}, func(ctx context.Context, key core.Key, _ *none) (*body[client.Webhook], error) {
		return reply(h.webhooks.Get(ctx, key.Tenant))
	})
	handle(api, route{
		pattern: "POST /v1/webhook/test", id: "testWebhook", resource: anyHost,
		summary: "Send the webhook a message now, and say what came of it",
	}, func(ctx context.Context, key core.Key, _ *none) (*body[client.Webhook], error) {
		return reply(h.webhooks.Test(ctx, key.Tenant))
	})
	handle(api, route{
		pattern: "DELETE /v1/webhook", id: "deleteWebhook", resource: anyHost,
		summary: "Remove the webhook, and the messages that are waiting for it",
	}, func(ctx context.Context, key core.Key, _ *none) (*none, error) {
		return nil, h.webhooks.Delete(ctx, key.Tenant)
	})
}
