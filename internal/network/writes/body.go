package writes

import (
	"bytes"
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
)

// bodyBudget bounds the memory that one sandbox's request bodies take.
type bodyBudget struct{ used atomic.Int64 }

// read reads a request's body whole, and makes the request send those very bytes. They count against the budget until
// release. A limit gives a web.WriteRefusal.
func (b *bodyBudget) read(out *http.Request) (body []byte, release func(), err error) {
	if out.Body == nil {
		return nil, func() {}, nil
	}
	if out.ContentLength > maxBodyBytes {
		return nil, nil, errBodyTooLarge
	}
	counted := &countedReader{from: out.Body, budget: b}
	release = sync.OnceFunc(func() { b.used.Add(-counted.size) })
	body, err = io.ReadAll(counted)
	if err != nil {
		release()
		return nil, nil, err
	}
	replaceBody(out, body)
	return body, release, nil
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

// countedReader charges a budget for bytes as they arrive, so that a stated length alone takes nothing.
type countedReader struct {
	from   io.Reader
	budget *bodyBudget
	size   int64
}

func (r *countedReader) Read(p []byte) (int, error) {
	size, err := r.from.Read(p)
	r.size += int64(size)
	total := r.budget.used.Add(int64(size))
	switch {
	case r.size > maxBodyBytes:
		return 0, errBodyTooLarge
	case total > maxBodiesBytes && size > 0:
		return 0, errBodiesTooLarge
	}
	return size, err
}
