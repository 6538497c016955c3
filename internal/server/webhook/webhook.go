// Package webhook tells a tenant's own server when a profile needs a person, in the form of Standard Webhooks.
//
// A message is stored before it is sent, and sent until it is accepted, so it arrives at least once, or has been tried for about a day.
// Messages about one profile arrive in the order in which they were queued.
package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

const (
	secretPrefix                   = "whsec_"
	minSecretBytes, maxSecretBytes = 24, 64
)

// Sender is safe for concurrent use.
type Sender struct {
	// Fleet, if set before Run, keeps two hosts from sending one message.
	Fleet *fleet.Member

	store  *store.Store
	key    seal.Key
	logger *slog.Logger
	http   *http.Client
	queued chan struct{}

	mu sync.Mutex
	// sending has the tenants whose messages are going out, so that one slow server holds up no other.
	sending map[string]bool
}

// target is what is stored encrypted: a URL's path may be a credential too.
type target struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
	// Console is this server's origin, as whoever set the webhook had reached it.
	Console string `json:"console"`
}

// New returns a sender whose Run must be running. The transport decides which addresses a tenant may have called.
func New(records *store.Store, key seal.Key, transport http.RoundTripper, logger *slog.Logger) *Sender {
	return &Sender{store: records, key: key, logger: logger, queued: make(chan struct{}, 1), sending: map[string]bool{}, http: &http.Client{
		Transport: transport, Timeout: attemptLimit, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Put sets a tenant's webhook. Given no secret it keeps the old one, or else makes one, which it returns this once.
func (s *Sender) Put(ctx context.Context, tenant string, request client.WebhookRequest, console string) (client.Webhook, error) {
	to := target{strings.TrimSpace(request.URL), strings.TrimSpace(request.Secret), console}
	if u, err := url.Parse(to.URL); err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Hostname() == "" {
		return client.Webhook{}, core.Errorf(core.CodeInvalid, "url must be a whole http or https URL, such as https://app.example/hooks/cubby")
	}
	_, old, err := s.open(ctx, tenant)
	if err != nil && core.CodeOf(err) != core.CodeNotFound {
		return client.Webhook{}, err
	}
	var made string
	if to.Secret = cmp.Or(to.Secret, old.Secret); to.Secret == "" {
		random := make([]byte, 32)
		rand.Read(random)
		made = secretPrefix + base64.StdEncoding.EncodeToString(random)
		to.Secret = made
	}
	if _, err := parseSecret(to.Secret); err != nil {
		return client.Webhook{}, err
	}
	text, err := json.Marshal(to)
	if err := cmp.Or(err, s.store.PutWebhook(ctx, store.Webhook{Tenant: tenant, Sealed: s.key.Seal("webhook "+tenant, text), UpdatedAt: time.Now()})); err != nil {
		return client.Webhook{}, err
	}
	s.ring()
	shown, err := s.Get(ctx, tenant)
	shown.Secret = made
	return shown, err
}

func parseSecret(secret string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, secretPrefix))
	if err != nil || len(key) < minSecretBytes || len(key) > maxSecretBytes {
		return nil, core.Errorf(core.CodeInvalid, "secret must be %s and then %d to %d bytes in base64; leave it out to have one made", secretPrefix, minSecretBytes, maxSecretBytes)
	}
	return key, nil
}

var errNone = core.Errorf(core.CodeNotFound, "no webhook is set; set one with: cubby webhook set URL")

func (s *Sender) open(ctx context.Context, tenant string) (record store.Webhook, to target, err error) {
	if record, err = s.store.Webhook(ctx, tenant); errors.Is(err, store.ErrNotFound) {
		return record, to, errNone
	} else if err != nil {
		return record, to, err
	}
	text, err := s.key.Open("webhook "+tenant, record.Sealed)
	if err == nil {
		err = json.Unmarshal(text, &to)
	}
	return record, to, err
}

// Get describes a tenant's webhook.
func (s *Sender) Get(ctx context.Context, tenant string) (client.Webhook, error) {
	record, to, err := s.open(ctx, tenant)
	if err != nil {
		return client.Webhook{}, err
	}
	u, err := url.Parse(to.URL)
	if err != nil {
		return client.Webhook{}, errors.New("a stored webhook's URL is damaged")
	}
	return client.Webhook{Origin: u.Scheme + "://" + u.Host, UpdatedAt: record.UpdatedAt, AttemptedAt: record.AttemptedAt, Failure: record.Failure}, nil
}

// Delete removes a tenant's webhook, and the messages that were waiting for it.
func (s *Sender) Delete(ctx context.Context, tenant string) error {
	err := s.store.DeleteWebhook(ctx, tenant)
	if errors.Is(err, store.ErrNotFound) {
		return errNone
	}
	return err
}

type message struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      subject   `json:"data"`
}

type subject struct {
	Tenant     string `json:"tenant"`
	Profile    string `json:"profile,omitempty"`
	Failure    string `json:"failure,omitempty"`
	ConsoleURL string `json:"console_url,omitempty"`
	// Cause is that of Failure, and ExpiresAt the end of a wait for a code.
	Cause     core.LoginCause `json:"cause,omitempty"`
	ExpiresAt time.Time       `json:"expires_at,omitzero"`
}

// Alert queues a message if a profile has come to need a person, or has ceased to.
func (s *Sender) Alert(ctx context.Context, p core.Profile, required bool) error {
	if alerted, err := s.store.LoginAlerted(ctx, p.ID); err != nil || alerted == required {
		return err
	}
	kind, about := "profile.login_resolved", subject{}
	if required {
		kind, about = "profile.login_required", subject{Failure: p.Failure, Cause: p.Cause}
	}
	return s.queue(ctx, p, kind, about, func(delivery store.Delivery) error { return s.store.AlertLogin(ctx, p.ID, required, delivery) })
}

// AskForCode queues a message that a profile's login waits for a one-time code.
func (s *Sender) AskForCode(ctx context.Context, p core.Profile) error {
	about := subject{ExpiresAt: p.CodeRequest.ExpiresAt}
	return s.queue(ctx, p, "profile.code_required", about, func(delivery store.Delivery) error { return s.store.AddDelivery(ctx, delivery) })
}

// queue has save store a message about a profile, if its tenant has a webhook.
func (s *Sender) queue(ctx context.Context, p core.Profile, kind string, about subject, save func(store.Delivery) error) error {
	_, to, err := s.open(ctx, p.Tenant)
	if errors.Is(err, errNone) {
		return nil
	} else if err != nil {
		return err
	}
	about.Tenant, about.Profile, about.ConsoleURL = p.Tenant, p.Name, to.Console+"/console/profiles/"+p.Name
	m := message{kind, time.Now().UTC(), about}
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	defer s.ring()
	id := core.NewID("msg")
	// The subject is the name, which is all that the listener knows of a profile that was deleted and made again.
	return save(store.Delivery{
		ID: id, Tenant: p.Tenant, Subject: p.Name, SealedBody: s.key.Seal("delivery "+id, body), DueAt: m.Timestamp,
	})
}

// Test sends a message at once, and only once. The result has its failure, if any.
func (s *Sender) Test(ctx context.Context, tenant string) (client.Webhook, error) {
	body, err := json.Marshal(message{"webhook.test", time.Now().UTC(), subject{Tenant: tenant}})
	if err == nil {
		_, err = s.attempt(ctx, tenant, core.NewID("msg"), body)
	}
	if err != nil {
		return client.Webhook{}, err
	}
	return s.Get(ctx, tenant)
}
