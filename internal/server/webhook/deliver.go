package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"cubby/internal/storage/store"
	"cubby/internal/sys/tail"
	"cubby/internal/sys/version"
)

const (
	attemptTimeout = 15 * time.Second
	pollInterval   = 5 * time.Second
)

// retryDelays are the pauses after each failed attempt. A message that fails once more after the last is dropped.
var retryDelays = []time.Duration{
	5 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 6 * time.Hour, 15 * time.Hour,
}

// notify wakes Run.
func (s *Sender) notify() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Busy reports whether a message is being sent, or is about to be.
func (s *Sender) Busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sending) > 0 || len(s.wake) > 0
}

// tryBeginSending marks a tenant's messages as being sent. It returns false if they already are.
func (s *Sender) tryBeginSending(tenant string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sending[tenant] {
		return false
	}
	s.sending[tenant] = true
	return true
}

func (s *Sender) endSending(tenant string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sending, tenant)
}

// Run sends messages as they become due, until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	var senders sync.WaitGroup
	defer senders.Wait()
	for {
		tenants, err := s.store.Deliveries.DueTenants(ctx, time.Now())
		s.logError(ctx, err)
		for _, tenant := range tenants {
			if !s.tryBeginSending(tenant) {
				continue
			}
			senders.Go(func() {
				defer s.endSending(tenant)
				s.logError(ctx, s.sendDue(ctx, tenant))
			})
		}
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-time.After(pollInterval):
		}
	}
}

// logError logs a failure, unless the server is stopping.
func (s *Sender) logError(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		s.logger.Error("could not send a webhook", "error", err)
	}
}

// sendDue sends a tenant's messages until none is due.
func (s *Sender) sendDue(ctx context.Context, tenant string) error {
	unlock, err := s.Fleet.TryLock(ctx, "webhook "+tenant)
	if errors.Is(err, store.ErrLocked) {
		return nil // another host is sending them
	}
	if err != nil {
		return err
	}
	defer unlock()
	// A host with no lease may have lost the lock. Its message could arrive after a later message from another host.
	for s.Fleet.Leased() {
		err := s.sendNext(ctx, tenant)
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, errNoWebhook) {
			return nil // nothing more is due, or the webhook has been deleted
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sendNext makes one attempt for the message that has been due longest. It returns store.ErrNotFound if none is due.
//
// If an older message about the same profile is waiting for a retry, the attempt sends the older message instead. So
// messages arrive in order, and once the receiver is back, a new message does not wait hours for that retry.
func (s *Sender) sendNext(ctx context.Context, tenant string) error {
	now := time.Now()
	due, err := s.store.Deliveries.Due(ctx, tenant, now)
	if err != nil {
		return err
	}
	oldest, err := s.store.Deliveries.First(ctx, due)
	if err != nil {
		return err
	}
	if !oldest.DueAt.After(now) {
		due = oldest
	}
	body, err := s.key.Open(bodyPurpose(oldest.ID), oldest.SealedBody)
	if err != nil {
		// The message can never be sent, and would block the later messages.
		return errors.Join(fmt.Errorf("decrypt a message: %w", err), s.store.Deliveries.Delete(ctx, oldest.ID))
	}
	accepted, err := s.attempt(ctx, tenant, oldest.ID, body)
	if err != nil {
		return err
	}
	if accepted {
		return s.store.Deliveries.Finish(ctx, oldest, time.Now())
	}
	if due.ID == oldest.ID && due.Attempts >= len(retryDelays) {
		s.logger.Warn("a webhook has refused a message for a day; the message is dropped", "tenant", tenant)
		return s.store.Deliveries.Finish(ctx, due, time.Now())
	}
	due.DueAt = time.Now().Add(retryDelays[min(due.Attempts, len(retryDelays)-1)])
	due.Attempts++
	return s.store.Deliveries.Postpone(ctx, due)
}

// attempt posts a message once, and stores the outcome with the webhook. A failed delivery is not an error.
func (s *Sender) attempt(ctx context.Context, tenant, id string, body []byte) (accepted bool, err error) {
	_, to, err := s.load(ctx, tenant)
	if err != nil {
		return false, err
	}
	failure := s.post(ctx, to, id, body)
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	return failure == nil, s.store.Webhooks.SetOutcome(ctx, tenant, describeFailure(failure))
}

// describeFailure returns a short text for the tenant, or "" for nil. It leaves out the URL, which may be a credential.
func describeFailure(err error) string {
	if err == nil {
		return ""
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Sprintf("%.300s", tail.Clean(err.Error()))
}

// post signs and sends a message. It fails unless the receiver answers with a 2xx status.
func (s *Sender) post(ctx context.Context, to endpoint, id string, body []byte) error {
	key, err := parseSecret(to.Secret)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header = http.Header{
		"Content-Type":      {"application/json"},
		"User-Agent":        {"cubby/" + version.String()},
		"Webhook-Id":        {id},
		"Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {sign(key, id, timestamp, body)},
	}
	response, err := s.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}

// sign returns a message's signature, as Standard Webhooks defines it.
func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
