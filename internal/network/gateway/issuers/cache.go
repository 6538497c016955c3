package issuers

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"cubby/internal/sys/syncx"
)

const (
	maxURLBytes   = 1024
	maxReplyBytes = 64 << 10
	maxRedirects  = 3
	fetchTimeout  = 10 * time.Second
	// maxEntries bounds the rate of fetches too, since no entry is dropped before it expires.
	maxEntries = 64
	// A certificate is kept for successLife, and an error for failureLife.
	successLife = time.Hour
	failureLife = 30 * time.Second
)

// Cache fetches certificates for one sandbox. The zero Cache is ready for use.
type Cache struct {
	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	// lock is held during a fetch, so that connections which start together share the fetch.
	lock         syncx.Semaphore
	certificates []*x509.Certificate
	err          error
	fetched      bool
	// expires is guarded by the cache's mutex.
	expires time.Time
}

// Fetch returns the certificates at a URL. The transport decides which hosts may be reached.
func (c *Cache) Fetch(ctx context.Context, address string, transport http.RoundTripper) ([]*x509.Certificate, error) {
	if len(address) > maxURLBytes {
		return nil, errors.New("its URL is over 1,024 bytes")
	}
	e, err := c.entryFor(address)
	if err != nil {
		return nil, err
	}
	unlock, err := e.lock.Acquire(ctx)
	if err != nil {
		return nil, ctx.Err()
	}
	defer unlock()
	if e.fetched {
		return e.certificates, e.err
	}
	e.certificates, e.err = download(ctx, address, transport)
	// A fetch that was cut short by its own connection's end is not cached, so that it cannot fail other connections.
	e.fetched = ctx.Err() == nil
	if e.err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		e.expires = time.Now().Add(successLife)
	}
	return e.certificates, e.err
}

func (c *Cache) entryFor(address string) (*entry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, e := range c.entries {
		if time.Now().After(e.expires) {
			delete(c.entries, key)
		}
	}
	if e := c.entries[address]; e != nil {
		return e, nil
	}
	if len(c.entries) == maxEntries {
		return nil, errors.New("too many have been fetched for this sandbox")
	}
	if c.entries == nil {
		c.entries = map[string]*entry{}
	}
	c.entries[address] = &entry{lock: syncx.NewSemaphore(1), expires: time.Now().Add(failureLife)}
	return c.entries[address], nil
}

// download fetches and parses certificates. Its errors quote nothing of the reply,
// so that a site cannot use them to read another server's reply.
func download(ctx context.Context, address string, transport http.RoundTripper) ([]*x509.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || request.URL.User != nil {
		return nil, errors.New("its URL is malformed")
	}
	client := http.Client{Transport: transport, CheckRedirect: checkRedirect}
	reply, err := client.Do(request)
	if refused, ok := errors.AsType[Refusal](err); ok {
		return nil, refused
	}
	if err != nil {
		return nil, errors.New("its server did not answer")
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, errNoCertificate
	}
	data, err := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes+1))
	if err != nil || len(data) > maxReplyBytes {
		return nil, errors.New("the answer is cut short, or over 64 KiB")
	}
	return parse(data)
}

// Refusal is an error from the transport that is safe to show to the guest.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > maxRedirects || !isPlainHTTP(next.URL) {
		return Refusal(fmt.Sprintf("it redirects more than %d times, or away from plain HTTP", maxRedirects))
	}
	return nil
}

func isPlainHTTP(address *url.URL) bool { return address.Scheme == "http" && address.User == nil }
