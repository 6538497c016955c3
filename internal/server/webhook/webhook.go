// Package webhook notifies a tenant's own server when a profile or a write needs a person. It follows Standard
// Webhooks.
//
// A message is stored before it is sent, and is retried for about a day until it is accepted, so it may arrive more
// than once. Messages about one profile, or one approval, arrive in the order in which they were queued.
package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/core/standalone"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

const (
	secretPrefix                   = "whsec_"
	minSecretBytes, maxSecretBytes = 24, 64
)

var errNoWebhook = core.Errorf(core.CodeNotFound, "no webhook is set; set one with: cubby webhook set URL")

// Fleet is what a Sender needs of the other hosts.
type Fleet interface {
	// TryLock takes a lock that one host holds at a time. It fails if another host has the lock.
	TryLock(ctx context.Context, name string) (unlock func(), err error)
	// Leased reports whether this host still holds its lease.
	Leased() bool
}

// Sender stores tenants' webhooks, and queues and delivers their messages. It is safe for concurrent use.
type Sender struct {
	// Fleet, if it is set before Run, prevents two hosts from sending the same message.
	Fleet Fleet

	store  *store.Store
	key    seal.Key
	logger *slog.Logger
	http   *http.Client
	// wake is signalled when a message may have become due.
	wake chan struct{}

	mu sync.Mutex
	// sending has the tenants whose messages are being sent. Each has its own goroutine, so that one tenant's slow
	// server delays no other tenant.
	sending map[string]bool
}

// endpoint is a webhook's settings. All of them are stored encrypted, because a URL's path may be a credential too.
type endpoint struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
	// Console is this server's origin, as seen by the caller who set the webhook.
	Console string `json:"console"`
}

// endpointPurpose binds an encrypted endpoint to its tenant.
func endpointPurpose(tenant string) string { return "webhook " + tenant }

// New returns a sender, which delivers queued messages only while Run is running. The transport decides which
// addresses a webhook may have.
func New(records *store.Store, key seal.Key, transport http.RoundTripper, logger *slog.Logger) *Sender {
	return &Sender{
		Fleet:  standalone.Fleet{},
		store:  records,
		key:    key,
		logger: logger,
		http: &http.Client{
			Transport:     transport,
			Timeout:       attemptTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		wake:    make(chan struct{}, 1),
		sending: map[string]bool{},
	}
}

// Put sets a tenant's webhook. If the request has no secret, Put keeps the current secret. If there is none either, it
// generates a secret, and returns it only this once.
func (s *Sender) Put(
	ctx context.Context, tenant string, request client.WebhookRequest, consoleOrigin string,
) (client.Webhook, error) {
	to := endpoint{URL: strings.TrimSpace(request.URL), Console: consoleOrigin}
	if err := validateURL(to.URL); err != nil {
		return client.Webhook{}, err
	}
	_, old, err := s.load(ctx, tenant)
	if err != nil && !errors.Is(err, errNoWebhook) {
		return client.Webhook{}, err
	}
	var generated string
	to.Secret = cmp.Or(strings.TrimSpace(request.Secret), old.Secret)
	if to.Secret == "" {
		generated = newSecret()
		to.Secret = generated
	}
	if _, err := parseSecret(to.Secret); err != nil {
		return client.Webhook{}, err
	}
	if err := s.save(ctx, tenant, to); err != nil {
		return client.Webhook{}, err
	}
	s.notify()
	webhook, err := s.Get(ctx, tenant)
	if err != nil {
		return client.Webhook{}, err
	}
	webhook.Secret = generated
	return webhook, nil
}

func validateURL(address string) error {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Hostname() == "" {
		return core.Errorf(core.CodeInvalid,
			"url must be a whole http or https URL, such as https://app.example/hooks/cubby")
	}
	return nil
}

func newSecret() string {
	random := make([]byte, 32)
	rand.Read(random)
	return secretPrefix + base64.StdEncoding.EncodeToString(random)
}

// parseSecret returns the signing key that a secret encodes.
func parseSecret(secret string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, secretPrefix))
	if err != nil || len(key) < minSecretBytes || len(key) > maxSecretBytes {
		return nil, core.Errorf(core.CodeInvalid,
			"secret must be %s and then %d to %d bytes in base64; leave it out to have one made",
			secretPrefix, minSecretBytes, maxSecretBytes)
	}
	return key, nil
}

func (s *Sender) save(ctx context.Context, tenant string, to endpoint) error {
	encoded, err := json.Marshal(to)
	if err != nil {
		return fmt.Errorf("encode the webhook: %w", err)
	}
	encrypted := s.key.Seal(endpointPurpose(tenant), encoded)
	return s.store.Webhooks.Put(ctx, store.Webhook{Tenant: tenant, Sealed: encrypted, UpdatedAt: time.Now()})
}

// load returns the record of a tenant's webhook and its decrypted endpoint, or errNoWebhook.
func (s *Sender) load(ctx context.Context, tenant string) (store.Webhook, endpoint, error) {
	record, err := s.store.Webhooks.Get(ctx, tenant)
	if errors.Is(err, store.ErrNotFound) {
		return record, endpoint{}, errNoWebhook
	}
	if err != nil {
		return record, endpoint{}, err
	}
	encoded, err := s.key.Open(endpointPurpose(tenant), record.Sealed)
	if err != nil {
		return record, endpoint{}, fmt.Errorf("decrypt the webhook: %w", err)
	}
	var to endpoint
	if err := json.Unmarshal(encoded, &to); err != nil {
		return record, endpoint{}, fmt.Errorf("decode the webhook: %w", err)
	}
	return record, to, nil
}

// Get describes a tenant's webhook, without its secret or its URL's path.
func (s *Sender) Get(ctx context.Context, tenant string) (client.Webhook, error) {
	record, to, err := s.load(ctx, tenant)
	if err != nil {
		return client.Webhook{}, err
	}
	u, err := url.Parse(to.URL)
	if err != nil {
		return client.Webhook{}, errors.New("a stored webhook's URL is damaged") // err would quote the URL
	}
	return client.Webhook{
		Origin:      u.Scheme + "://" + u.Host,
		UpdatedAt:   record.UpdatedAt,
		AttemptedAt: record.AttemptedAt,
		Failure:     record.Failure,
	}, nil
}

// Delete removes a tenant's webhook, and its queued messages.
func (s *Sender) Delete(ctx context.Context, tenant string) error {
	err := s.store.Webhooks.Delete(ctx, tenant)
	if errors.Is(err, store.ErrNotFound) {
		return errNoWebhook
	}
	return err
}
