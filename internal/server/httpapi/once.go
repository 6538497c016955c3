package httpapi

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"

	"cubby/internal/core"
	"cubby/internal/server/idempotency"
)

// serveOnce serves a POST that has an idempotency key.
func (s *server) serveOnce(e *exchange, r *http.Request, matched route) error {
	given := idempotencyKeyOf(r)
	if len(given) > maxIdempotencyKey {
		return core.Errorf(core.CodeInvalid, "%s is over %d bytes; use a UUID", idempotencyHeader, maxIdempotencyKey)
	}
	request := []byte(r.URL.RequestURI() + "\n")
	if matched.consumes == nil {
		// One byte more than any route takes, so that the route itself refuses it.
		body, err := io.ReadAll(io.LimitReader(r.Body, maxExecBody+1))
		if err != nil {
			return err
		}
		request = slices.Concat(request, body)
		r.Body = io.NopCloser(bytes.NewReader(request[len(request)-len(body):]))
	}
	var held *bufferedReply
	earlier, err := s.calls.Do(r.Context(), callID(e.key, given), request, func(ctx context.Context) idempotency.Outcome {
		if matched.writesOwnReply {
			// A stream cannot be given again, so it ends with its caller.
			s.mux.ServeHTTP(e, r)
			return idempotency.Outcome{Refused: e.status >= http.StatusBadRequest && !e.begun}
		}
		held = &bufferedReply{header: e.Header(), status: http.StatusOK}
		s.mux.ServeHTTP(held, r.WithContext(ctx))
		return outcomeOf(e, held)
	})
	switch {
	case earlier != nil:
		e.Header().Set(replayedHeader, "true")
		if earlier.ContentType != "" {
			e.Header().Set("Content-Type", earlier.ContentType)
		}
		e.WriteHeader(earlier.Status)
		_, _ = e.Write(earlier.Body) // the caller can ask again
	case held != nil:
		e.WriteHeader(held.status)
		_, _ = e.Write(held.Bytes()) // as above
	}
	return err
}

func outcomeOf(e *exchange, held *bufferedReply) idempotency.Outcome {
	if held.status == http.StatusTooManyRequests || held.status == http.StatusServiceUnavailable {
		// This reply is not stored, or every retry would be told again that nothing was done.
		return idempotency.Outcome{Refused: !e.begun}
	}
	return idempotency.Outcome{
		Status: held.status, ContentType: held.header.Get("Content-Type"), Body: held.Bytes(), Sandboxes: e.made,
	}
}

// bufferedReply takes a reply whole, so that no caller that is slow or gone delays its being recorded.
type bufferedReply struct {
	header http.Header
	status int
	bytes.Buffer
}

func (h *bufferedReply) Header() http.Header    { return h.header }
func (h *bufferedReply) WriteHeader(status int) { h.status = status }
