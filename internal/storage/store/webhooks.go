package store

import (
	"context"
	"time"
)

// Webhook is the address at which a tenant is sent messages.
type Webhook struct {
	Tenant string
	// Sealed is its URL and its secret, encrypted.
	Sealed                 []byte
	UpdatedAt, AttemptedAt time.Time
	// Failure says why the latest attempt failed, if it did.
	Failure string
}

type webhookRow struct {
	Tenant      column `db:"tenant"`
	Sealed      column `db:"sealed"`
	UpdatedAt   column `db:"updated_at"`
	AttemptedAt column `db:"attempted_at"`
	Failure     column `db:"failure"`
}

func bindWebhook(_ columnKey, w *Webhook) webhookRow {
	return webhookRow{
		Tenant:      plain(&w.Tenant),
		Sealed:      plain(&w.Sealed),
		UpdatedAt:   asTime(&w.UpdatedAt),
		AttemptedAt: asTime(&w.AttemptedAt),
		Failure:     plain(&w.Failure),
	}
}

var (
	webhookTable  = newTable("webhooks", bindWebhook)
	upsertWebhook = insertStatement("webhooks", webhookRow{}) + ` ON CONFLICT (tenant) DO UPDATE
		SET sealed = :sealed, updated_at = :updated_at, attempted_at = :attempted_at, failure = :failure`
)

// WebhookStore keeps each tenant's webhook, and which profiles it has been alerted to.
type WebhookStore struct{ *database }

// Put adds or replaces a tenant's webhook. The messages that were waiting for a retry fall due at once.
func (s WebhookStore) Put(ctx context.Context, hook Webhook) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		if err := tx.execNamed(ctx, upsertWebhook, bindWebhook(tx.key, &hook)); err != nil {
			return err
		}
		const makeDue = "UPDATE deliveries SET due_at = $1, attempts = 0 WHERE tenant = $2 AND due_at > $1"
		return tx.exec(ctx, makeDue, millis(hook.UpdatedAt), hook.Tenant)
	})
}

// Get returns a tenant's webhook.
func (s WebhookStore) Get(ctx context.Context, tenant string) (Webhook, error) {
	return webhookTable.get(ctx, s.reader(), "WHERE tenant = $1", tenant)
}

// Delete removes a tenant's webhook, with its queued messages.
func (s WebhookStore) Delete(ctx context.Context, tenant string) error {
	return s.execOne(ctx, "DELETE FROM webhooks WHERE tenant = $1", tenant)
}

// SetOutcome saves the outcome of a webhook's latest attempt. An empty failure is a success.
func (s WebhookStore) SetOutcome(ctx context.Context, tenant, failure string) error {
	const statement = "UPDATE webhooks SET attempted_at = $1, failure = $2 WHERE tenant = $3"
	return s.execOne(ctx, statement, millis(time.Now()), failure, tenant)
}

// LoginAlerted reports whether the latest message about a profile said that it needs a login.
func (s WebhookStore) LoginAlerted(ctx context.Context, profileID string) (bool, error) {
	return s.reader().exists(ctx, "SELECT 1 FROM login_alerts WHERE profile_id = $1", profileID)
}

// AlertLogin raises or clears a profile's alert, and queues the message that says so in the same transaction.
// If there is no alert to clear, the error is ErrNotFound.
func (s WebhookStore) AlertLogin(ctx context.Context, profileID string, required bool, message Delivery) error {
	statement := "DELETE FROM login_alerts WHERE profile_id = $1"
	if required {
		statement = "INSERT INTO login_alerts (profile_id) VALUES ($1)"
	}
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		if err := tx.execOne(ctx, statement, profileID); err != nil {
			return err
		}
		return addDelivery(ctx, tx, message)
	})
}
