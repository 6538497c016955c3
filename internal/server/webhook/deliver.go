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
	attemptLimit = 15 * time.Second
	pollInterval = 5 * time.Second
)

// waits follow each failed attempt. After the last, the message is dropped.
var waits = []time.Duration{5 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 6 * time.Hour, 15 * time.Hour}

func (s *Sender) ring() {
	select {
	case s.queued <- struct{}{}:
	default:
	}
}

// Busy reports whether a message is going out.
func (s *Sender) Busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sending)+len(s.queued) > 0
}

func (s *Sender) claim(tenant string) (release func(), ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ok, s.sending[tenant] = !s.sending[tenant], true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.sending, tenant)
	}, ok
}

// Run sends what is due, until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	var senders sync.WaitGroup
	defer senders.Wait()
	for {
		tenants, err := s.store.TenantsWithDeliveries(ctx, time.Now())
		s.report(ctx, err)
		for _, tenant := range tenants {
			if release, ok := s.claim(tenant); ok {
				senders.Go(func() {
					defer release()
					s.report(ctx, s.drain(ctx, tenant))
				})
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-s.queued:
		case <-time.After(pollInterval):
		}
	}
}

func (s *Sender) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, errNone) {
		s.logger.Error("could not send a webhook", "error", err)
	}
}

// drain ends with an error, which is store.ErrNotFound when nothing more is due.
func (s *Sender) drain(ctx context.Context, tenant string) error {
	unlock, err := s.Fleet.TryLock(ctx, "webhook "+tenant)
	if errors.Is(err, store.ErrLocked) {
		return nil // another host is sending them
	}
	if err != nil {
		return err
	}
	defer unlock()
	// A host with no lease may have lost the lock. Its message could arrive after a later one from another host.
	for s.Fleet.Leased() {
		if err := s.sendNext(ctx, tenant); err != nil {
			return err
		}
	}
	return store.ErrNotFound
}

// sendNext makes one attempt for the message that has been due longest.
//
// If an older message about the same subject is waiting, the attempt sends that one instead. So messages arrive
// in order, and a new one does not wait hours for an old one's next retry when the listener is back.
func (s *Sender) sendNext(ctx context.Context, tenant string) error {
	now := time.Now()
	due, err := s.store.DueDelivery(ctx, tenant, now)
	if err != nil {
		return err
	}
	first, err := s.store.FirstDelivery(ctx, due)
	if err != nil {
		return err
	}
	if !first.DueAt.After(now) {
		due = first
	}
	body, err := s.key.Open("delivery "+first.ID, first.SealedBody)
	if err != nil {
		return errors.Join(err, s.store.DeleteDelivery(ctx, first.ID))
	}
	accepted, err := s.attempt(ctx, tenant, first.ID, body)
	if err != nil {
		return err
	}
	if accepted {
		return s.store.FinishDelivery(ctx, first, time.Now())
	}
	if due.ID == first.ID && due.Attempts >= len(waits) {
		s.logger.Warn("a webhook has refused a message for a day, which is dropped", "tenant", tenant)
		return s.store.FinishDelivery(ctx, due, time.Now())
	}
	due.DueAt = time.Now().Add(waits[min(due.Attempts, len(waits)-1)])
	due.Attempts++
	return s.store.PostponeDelivery(ctx, due)
}

func (s *Sender) attempt(ctx context.Context, tenant, id string, body []byte) (accepted bool, err error) {
	_, to, err := s.open(ctx, tenant)
	if err != nil {
		return false, err
	}
	var failure string
	if err := s.post(ctx, to, id, body); ctx.Err() != nil {
		return false, context.Cause(ctx)
	} else if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		failure = fmt.Sprintf("%.300s", tail.Clean(err.Error()))
	}
	return failure == "", s.store.SetWebhookOutcome(ctx, tenant, failure)
}

func (s *Sender) post(ctx context.Context, to target, id string, body []byte) error {
	key, keyErr := parseSecret(to.Secret)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err := errors.Join(keyErr, err); err != nil {
		return err
	}
	timestamp, mac := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, key)
	_, _ = fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"cubby/" + version.String()},
		"Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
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
