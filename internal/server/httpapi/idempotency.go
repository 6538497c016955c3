package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"cubby/internal/core"
	"cubby/internal/server/idempotency"
)

const (
	idempotencyHeader = "Idempotency-Key"
	replayedHeader    = "Idempotent-Replayed"
	maxIdempotencyKey = 255
)

func (s *server) addCallRoutes() {
	handle(s, route{
		pattern: "DELETE /v1/calls/{key}", id: "abandonCall", resource: workOn(s.hostOfCall),
		summary: "Stop the call that has this Idempotency-Key, or keep it from beginning, and destroy the sandboxes that it made",
	}, s.abandonCall)
	for _, item := range s.huma.OpenAPI().Paths {
		if item.Post != nil {
			item.Post.Parameters = append(item.Post.Parameters, &huma.Param{
				Name: idempotencyHeader, In: "header", Schema: &huma.Schema{Type: huma.TypeString, MaxLength: new(maxIdempotencyKey)},
				Description: "A new random text for each call. Sent again within an hour, the request gets the first reply, and does not run twice.",
			})
		}
	}
}

// callID keeps one API key from another's replies.
func callID(key core.Key, given string) string {
	return key.ID + " " + key.CreatedAt.UTC().String() + " " + given
}

// idempotencyKeyOf returns the Idempotency-Key of a POST. Other methods are safe to repeat without one.
func idempotencyKeyOf(r *http.Request) string {
	if r.Method != http.MethodPost {
		return ""
	}
	return r.Header.Get(idempotencyHeader)
}

func (s *server) hostOfCall(r *http.Request) (string, error) {
	return s.Calls.Host(r.Context(), callID(exchangeOf(r.Context()).key, r.PathValue("key")))
}

func (s *server) abandonCall(ctx context.Context, key core.Key, in *struct {
	Key string `path:"key" maxLength:"255"`
},
) (*none, error) {
	made, err := s.Calls.Abandon(ctx, callID(key, in.Key))
	for _, id := range made {
		if failure := s.Host.Delete(ctx, key.Tenant, id); core.CodeOf(failure) != core.CodeNotFound {
			err = cmp.Or(err, failure)
		}
	}
	return nil, err
}

// heldReply takes a reply whole, so that no caller that is slow or gone delays its being recorded.
type heldReply struct {
	header http.Header
	status int
	bytes.Buffer
}

func (h *heldReply) Header() http.Header    { return h.header }
func (h *heldReply) WriteHeader(status int) { h.status = status }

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
	var held *heldReply
	earlier, err := s.Calls.Do(r.Context(), callID(e.key, given), request, func(ctx context.Context) idempotency.Outcome {
		if matched.writesOwnReply {
			// A stream cannot be given again, so it ends with its caller.
			s.mux.ServeHTTP(e, r)
			return idempotency.Outcome{Refused: e.status >= http.StatusBadRequest && !e.begun}
		}
		held = &heldReply{header: e.Header(), status: http.StatusOK}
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

func outcomeOf(e *exchange, held *heldReply) idempotency.Outcome {
	if held.status == http.StatusTooManyRequests || held.status == http.StatusServiceUnavailable {
		// Given again, it would say for ever that nothing was done.
		return idempotency.Outcome{Refused: !e.begun}
	}
	return idempotency.Outcome{Status: held.status, ContentType: held.header.Get("Content-Type"), Body: held.Bytes(), Sandboxes: e.made}
}

// noteWork records whether work in a guest, which has ended with err, may have changed anything.
func noteWork(ctx context.Context, err error) {
	if refusal, ok := errors.AsType[*core.Error](err); !ok || refusal.Code != core.CodeGuestBusy {
		exchangeOf(ctx).begun = true
	}
}

// noteMade records sandboxes that are to go if the call is abandoned.
func noteMade(ctx context.Context, records ...core.Sandbox) {
	e := exchangeOf(ctx)
	e.made = append(e.made, convertAll(records, func(record core.Sandbox) string { return record.ID })...)
}
