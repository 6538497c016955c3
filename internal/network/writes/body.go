package writes

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"cubby/internal/network/gateway/web"
)

var (
	errBodyTooLarge = web.WriteRefusal{
		Status: http.StatusRequestEntityTooLarge,
		Reason: fmt.Sprintf("its body is over %d MiB, which is the most that write rules can judge", maxBodyBytes>>20),
	}
	errBodiesTooLarge = web.WriteRefusal{
		Status: http.StatusTooManyRequests,
		Reason: fmt.Sprintf("the sandbox has over %d MiB of requests in the gateway at once", maxBodiesBytes>>20),
	}
	// An upgrade's request stays in memory for as long as its connection, where no budget counts it.
	errUpgradeWithBody = web.WriteRefusal{Status: http.StatusBadRequest, Reason: "it asks for an upgrade, and has a body"}
)

// bodyBudget bounds the memory that one sandbox's requests take.
type bodyBudget struct{ used atomic.Int64 }

// charge is one request's share of a bodyBudget.
type charge struct {
	budget *bodyBudget

	mu       sync.Mutex
	size     int64
	released bool
}

// chargeUntil returns an empty charge, which is released when ctx ends. A request's body stays in memory until its
// reply has ended, however slowly the guest reads that.
func (b *bodyBudget) chargeUntil(ctx context.Context) *charge {
	c := &charge{budget: b}
	context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.released = true
		b.used.Add(-c.size)
	})
	return c
}

// add returns a web.WriteRefusal if the budget has no room for size more bytes.
func (c *charge) add(size int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.released {
		return context.Canceled
	}
	c.size += int64(size)
	if c.budget.used.Add(int64(size)) > maxBodiesBytes && size > 0 {
		return errBodiesTooLarge
	}
	return nil
}

// readBody reads a request's body whole, and makes the request send those very bytes. A limit gives a web.WriteRefusal.
func readBody(out *http.Request, paid *charge) ([]byte, error) {
	if out.Body == nil {
		return nil, nil
	}
	if out.ContentLength > maxBodyBytes {
		return nil, errBodyTooLarge
	}
	body, err := io.ReadAll(chargedReader{io.LimitReader(out.Body, maxBodyBytes+1), paid})
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxBodyBytes:
		return nil, errBodyTooLarge
	case len(body) > 0 && out.Header.Get("Upgrade") != "":
		return nil, errUpgradeWithBody
	}
	replaceBody(out, body)
	return body, nil
}

// replaceBody also drops trailers, which the rules do not see, and which some servers merge into the headers.
func replaceBody(out *http.Request, body []byte) {
	out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	out.Body = io.NopCloser(bytes.NewReader(body))
	if len(body) == 0 {
		out.Body, out.GetBody = nil, nil
	}
	out.ContentLength = int64(len(body))
	out.TransferEncoding, out.Trailer = nil, nil
	out.Header.Del("Expect")
}

// chargedReader pays for bytes as they arrive, so that a stated length alone takes nothing.
type chargedReader struct {
	from io.Reader
	paid *charge
}

func (r chargedReader) Read(p []byte) (int, error) {
	size, err := r.from.Read(p)
	if overBudget := r.paid.add(size); overBudget != nil {
		return 0, overBudget
	}
	return size, err
}
