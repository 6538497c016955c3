package store

import (
	"context"
	"time"
)

// Delivery is a queued message that a webhook has yet to accept.
type Delivery struct {
	ID, Tenant string
	// Subject is what the message is about. Messages with the same subject are sent in the order of their queueing.
	// An empty subject is unknown, so all later messages of the tenant wait for that message.
	Subject    string
	SealedBody []byte
	Attempts   int
	DueAt      time.Time
}

type deliveryRow struct {
	ID         column `db:"id"`
	Tenant     column `db:"tenant"`
	Subject    column `db:"subject"`
	SealedBody column `db:"sealed_body"`
	Attempts   column `db:"attempts"`
	DueAt      column `db:"due_at"`
}

func bindDelivery(_ columnKey, d *Delivery) deliveryRow {
	return deliveryRow{
		ID:         plain(&d.ID),
		Tenant:     plain(&d.Tenant),
		Subject:    plain(&d.Subject),
		SealedBody: plain(&d.SealedBody),
		Attempts:   plain(&d.Attempts),
		DueAt:      asTime(&d.DueAt),
	}
}

var deliveryTable = newTable("deliveries", bindDelivery)

// DeliveryStore is the queue of webhook messages.
type DeliveryStore struct{ *database }

// Add queues a message.
func (s DeliveryStore) Add(ctx context.Context, message Delivery) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error { return addDelivery(ctx, tx, message) })
}

// addDelivery numbers a message in the database, since the clocks of a fleet's hosts may differ.
func addDelivery(ctx context.Context, tx querier, message Delivery) error {
	const selectLast = "SELECT COALESCE(MAX(number), 0) FROM deliveries WHERE tenant = $1"
	last, err := get[int64](ctx, tx, selectLast, message.Tenant)
	if err != nil {
		return err
	}
	return tx.insert(ctx, "deliveries", struct {
		deliveryRow
		Number int64 `db:"number"`
	}{bindDelivery(tx.key, &message), last + 1})
}

// DueTenants returns the tenants that have a message due.
func (s DeliveryStore) DueTenants(ctx context.Context, now time.Time) ([]string, error) {
	return list[string](ctx, s.reader(), "SELECT DISTINCT tenant FROM deliveries WHERE due_at <= $1", millis(now))
}

// Due returns the message of a tenant that has been due longest.
func (s DeliveryStore) Due(ctx context.Context, tenant string, now time.Time) (Delivery, error) {
	const clauses = "WHERE tenant = $1 AND due_at <= $2 ORDER BY due_at LIMIT 1"
	return deliveryTable.get(ctx, s.reader(), clauses, tenant, millis(now))
}

// First returns the oldest message that must be sent before the given one, or else the given message.
func (s DeliveryStore) First(ctx context.Context, of Delivery) (Delivery, error) {
	const clauses = "WHERE tenant = $1 AND subject IN ($2, '') ORDER BY number, id LIMIT 1"
	return deliveryTable.get(ctx, s.reader(), clauses, of.Tenant, of.Subject)
}

// Postpone saves a message's count of attempts, and when it is next due.
func (s DeliveryStore) Postpone(ctx context.Context, delivery Delivery) error {
	const statement = "UPDATE deliveries SET attempts = $1, due_at = $2 WHERE id = $3"
	return s.execOne(ctx, statement, delivery.Attempts, millis(delivery.DueAt), delivery.ID)
}

// Finish removes a message that was accepted. The messages that waited for it fall due.
func (s DeliveryStore) Finish(ctx context.Context, delivery Delivery, now time.Time) error {
	return s.write(ctx, func(ctx context.Context, tx querier) error {
		if err := tx.execOne(ctx, "DELETE FROM deliveries WHERE id = $1", delivery.ID); err != nil {
			return err
		}
		return tx.exec(ctx, `UPDATE deliveries SET due_at = $1, attempts = 0
			WHERE tenant = $2 AND $3 IN (subject, '') AND due_at > $1`, millis(now), delivery.Tenant, delivery.Subject)
	})
}

// Delete removes a message without sending it.
func (s DeliveryStore) Delete(ctx context.Context, id string) error {
	return s.execOne(ctx, "DELETE FROM deliveries WHERE id = $1", id)
}
