package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// message is the body of a webhook's request.
type message struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      any       `json:"data"`
}

type payload struct {
	Tenant     string `json:"tenant"`
	Profile    string `json:"profile,omitempty"`
	Failure    string `json:"failure,omitempty"`
	ConsoleURL string `json:"console_url,omitempty"`
	// Cause is a stable name for the reason of Failure.
	Cause core.LoginCause `json:"cause,omitempty"`
	// ExpiresAt is when a login stops waiting for a code.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// approvalPayload is the data of a message about a held request.
type approvalPayload struct {
	client.Approval
	Tenant     string `json:"tenant"`
	ConsoleURL string `json:"console_url"`
	// Decision and Outcome are set once the wait has ended. Every outcome but an approval is a denial.
	Decision string               `json:"decision,omitempty"`
	Outcome  core.ApprovalOutcome `json:"outcome,omitempty"`
}

// bodyPurpose binds an encrypted message to its id.
func bodyPurpose(messageID string) string { return "delivery " + messageID }

// Alert queues a message that a profile needs a person to log in, or no longer does. It queues nothing if the previous
// alert said the same.
func (s *Sender) Alert(ctx context.Context, p core.Profile, required bool) error {
	alerted, err := s.store.Webhooks.LoginAlerted(ctx, p.ID)
	if err != nil {
		return err
	}
	if alerted == required {
		return nil
	}
	save := func(delivery store.Delivery) error { return s.store.Webhooks.AlertLogin(ctx, p.ID, required, delivery) }
	if required {
		return s.enqueueAbout(ctx, p, "profile.login_required", payload{Failure: p.Failure, Cause: p.Cause}, save)
	}
	return s.enqueueAbout(ctx, p, "profile.login_resolved", payload{}, save)
}

// AskForCode queues a message that a profile's login is waiting for a one-time code.
func (s *Sender) AskForCode(ctx context.Context, p core.Profile) error {
	save := func(delivery store.Delivery) error { return s.store.Deliveries.Add(ctx, delivery) }
	return s.enqueueAbout(ctx, p, "profile.code_required", payload{ExpiresAt: p.CodeRequest.ExpiresAt}, save)
}

// TellOfApproval queues a message that a request waits for a person, or with an outcome, that it no longer does.
func (s *Sender) TellOfApproval(
	ctx context.Context, tenant string, approval client.Approval, outcome core.ApprovalOutcome,
) error {
	messageType, data := "approval.decided", approvalPayload{Approval: approval, Tenant: tenant, Outcome: outcome}
	switch outcome {
	case "":
		messageType = "approval.requested"
	case core.Approved:
		data.Decision = client.Approve
	default:
		data.Decision = client.Deny
	}
	withLink := func(console string) any {
		data.ConsoleURL = console + "/console/approvals/" + approval.ID
		return data
	}
	save := func(delivery store.Delivery) error { return s.store.Deliveries.Add(ctx, delivery) }
	return s.enqueue(ctx, store.Delivery{Tenant: tenant, Subject: approval.ID}, messageType, withLink, save)
}

// enqueueAbout builds a message about a profile, and stores it with save.
func (s *Sender) enqueueAbout(
	ctx context.Context, p core.Profile, messageType string, data payload, save func(store.Delivery) error,
) error {
	data.Tenant = p.Tenant
	data.Profile = p.Name
	withLink := func(console string) any {
		data.ConsoleURL = console + "/console/profiles/" + p.Name
		return data
	}
	// Messages are ordered by the profile's name, and not by its id: to the receiver, a profile that was deleted
	// and created again is the same profile.
	return s.enqueue(ctx, store.Delivery{Tenant: p.Tenant, Subject: p.Name}, messageType, withLink, save)
}

// enqueue gives a delivery its message, and stores it with save. It does nothing if the tenant has no webhook.
// Data is given the console's origin.
func (s *Sender) enqueue(
	ctx context.Context, delivery store.Delivery, messageType string, data func(console string) any,
	save func(store.Delivery) error,
) error {
	_, to, err := s.load(ctx, delivery.Tenant)
	if errors.Is(err, errNoWebhook) {
		return nil
	}
	if err != nil {
		return err
	}
	now := time.Now().UTC()
	body, err := json.Marshal(message{Type: messageType, Timestamp: now, Data: data(to.Console)})
	if err != nil {
		return fmt.Errorf("encode a webhook's message: %w", err)
	}
	delivery.ID, delivery.DueAt = core.NewID("msg"), now
	delivery.SealedBody = s.key.Seal(bodyPurpose(delivery.ID), body)
	defer s.notify()
	return save(delivery)
}

// Test sends a test message at once, with no retry. A failed delivery is reported in the result's Failure.
func (s *Sender) Test(ctx context.Context, tenant string) (client.Webhook, error) {
	body, err := json.Marshal(message{Type: "webhook.test", Timestamp: time.Now().UTC(), Data: payload{Tenant: tenant}})
	if err != nil {
		return client.Webhook{}, fmt.Errorf("encode a webhook's message: %w", err)
	}
	if _, err := s.attempt(ctx, tenant, core.NewID("msg"), body); err != nil {
		return client.Webhook{}, err
	}
	return s.Get(ctx, tenant)
}
