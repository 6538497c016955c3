package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Webhook is where a tenant is told of things.
type Webhook struct {
	Tenant string
	// Sealed has its URL and its secret.
	Sealed []byte
	// Failure is that of the latest attempt, if it had one.
	UpdatedAt, AttemptedAt time.Time
	Failure                string
}

// Delivery is a message that a webhook has yet to accept.
type Delivery struct {
	ID, Tenant string
	// Subject is what the message is about. Messages with one subject are sent in the order in which they were queued.
	Subject    string
	SealedBody []byte
	Attempts   int
	DueAt      time.Time
}

const (
	webhookColumns  = "tenant, sealed, updated_at, attempted_at, failure"
	deliveryColumns = "id, tenant, subject, sealed_body, attempts, due_at"
)

func webhookFields(w *Webhook) []any {
	return []any{&w.Tenant, &w.Sealed, asTime{&w.UpdatedAt}, asTime{&w.AttemptedAt}, &w.Failure}
}

func deliveryFields(d *Delivery) []any {
	return []any{&d.ID, &d.Tenant, &d.Subject, &d.SealedBody, &d.Attempts, asTime{&d.DueAt}}
}

// PutWebhook adds or replaces a tenant's. What was waiting for the old one falls due.
func (s *Store) PutWebhook(ctx context.Context, hook Webhook) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, insert("webhooks", webhookColumns)+" ON CONFLICT (tenant) DO UPDATE SET sealed = $2, updated_at = $3, attempted_at = $4, failure = $5", webhookFields(&hook)...)
		if err == nil {
			_, err = tx.ExecContext(ctx, "UPDATE deliveries SET due_at = $1, attempts = 0 WHERE tenant = $2 AND due_at > $1", asTime{&hook.UpdatedAt}, hook.Tenant)
		}
		return err
	})
}

// Webhook returns a tenant's.
func (s *Store) Webhook(ctx context.Context, tenant string) (Webhook, error) {
	return one(ctx, s.db, webhookFields, "SELECT "+webhookColumns+" FROM webhooks WHERE tenant = $1", tenant)
}

// DeleteWebhook removes a tenant's, and what was waiting for it.
func (s *Store) DeleteWebhook(ctx context.Context, tenant string) error {
	return s.exec(ctx, "DELETE FROM webhooks WHERE tenant = $1", tenant)
}

// NoteAttempt saves the outcome of a webhook's latest attempt.
func (s *Store) NoteAttempt(ctx context.Context, tenant, failure string) error {
	now := time.Now()
	return s.exec(ctx, update("webhooks", "attempted_at, failure", "tenant"), asTime{&now}, failure, tenant)
}

// LoginAlerted reports whether a profile's tenant was last told that it needs a login.
func (s *Store) LoginAlerted(ctx context.Context, profileID string) (bool, error) {
	_, err := one(ctx, s.db, asID, "SELECT profile_id FROM login_alerts WHERE profile_id = $1", profileID)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// AlertLogin changes that, and in the same step queues the message that does the telling.
func (s *Store) AlertLogin(ctx context.Context, profileID string, required bool, message Delivery) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		change := "DELETE FROM login_alerts WHERE profile_id = $1"
		if required {
			change = insert("login_alerts", "profile_id")
		}
		if err := requireRow(tx.ExecContext(ctx, change, profileID)); err != nil {
			return err
		}
		return addDelivery(ctx, tx, message)
	})
}

// AddDelivery queues a message.
func (s *Store) AddDelivery(ctx context.Context, message Delivery) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error { return addDelivery(ctx, tx, message) })
}

// addDelivery numbers a message in the database, since the clocks of a fleet's hosts may differ.
func addDelivery(ctx context.Context, tx *sql.Tx, message Delivery) error {
	var last int64
	const selectLast = "SELECT COALESCE(MAX(number), 0) FROM deliveries WHERE tenant = $1"
	if err := tx.QueryRowContext(ctx, selectLast, message.Tenant).Scan(&last); err != nil {
		return err
	}
	values := append(deliveryFields(&message), last+1)
	return requireRow(tx.ExecContext(ctx, insert("deliveries", deliveryColumns+", number"), values...))
}

// TenantsWithDeliveries returns those that have one due.
func (s *Store) TenantsWithDeliveries(ctx context.Context, now time.Time) ([]string, error) {
	return all(ctx, s.db, asID, "SELECT DISTINCT tenant FROM deliveries WHERE due_at <= $1", asTime{&now})
}

// DueDelivery returns the one of a tenant's that has been due longest.
func (s *Store) DueDelivery(ctx context.Context, tenant string, now time.Time) (Delivery, error) {
	return one(ctx, s.db, deliveryFields, "SELECT "+deliveryColumns+" FROM deliveries WHERE tenant = $1 AND due_at <= $2 ORDER BY due_at LIMIT 1", tenant, asTime{&now})
}

// FirstDelivery returns the oldest message that must be sent before the given one, or else that one itself.
func (s *Store) FirstDelivery(ctx context.Context, of Delivery) (Delivery, error) {
	const oldest = " FROM deliveries WHERE tenant = $1 AND subject IN ($2, '') ORDER BY number, id LIMIT 1"
	return one(ctx, s.db, deliveryFields, "SELECT "+deliveryColumns+oldest, of.Tenant, of.Subject)
}

// PostponeDelivery saves its attempts, and when it is next due.
func (s *Store) PostponeDelivery(ctx context.Context, delivery Delivery) error {
	return s.exec(ctx, update("deliveries", "attempts, due_at", "id"), delivery.Attempts, asTime{&delivery.DueAt}, delivery.ID)
}

// FinishDelivery removes a message that was accepted. The messages that waited for it fall due.
func (s *Store) FinishDelivery(ctx context.Context, delivery Delivery, now time.Time) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := requireRow(tx.ExecContext(ctx, "DELETE FROM deliveries WHERE id = $1", delivery.ID)); err != nil {
			return err
		}
		const hasten = "UPDATE deliveries SET due_at = $1, attempts = 0 WHERE tenant = $2 AND $3 IN (subject, '') AND due_at > $1"
		_, err := tx.ExecContext(ctx, hasten, asTime{&now}, delivery.Tenant, delivery.Subject)
		return err
	})
}

// DeleteDelivery removes one.
func (s *Store) DeleteDelivery(ctx context.Context, id string) error {
	return s.exec(ctx, "DELETE FROM deliveries WHERE id = $1", id)
}
