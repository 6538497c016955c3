package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"cubby/internal/core"
	"cubby/internal/host"
	"cubby/internal/server/idempotency"
)

const (
	idempotencyHeader = "Idempotency-Key"
	replayedHeader    = "Idempotent-Replayed"
	maxIdempotencyKey = 255
)

// callHandlers abandons idempotent calls.
type callHandlers struct {
	calls *idempotency.Journal
	host  *host.Host
}

func (h callHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "DELETE /v1/calls/{key}", id: "abandonCall", resource: workOn(h.hostOfCall),
		summary: "Stop the call that has this Idempotency-Key, or keep it from beginning, " +
			"and destroy the sandboxes that it made",
	}, h.abandonCall)
}

// documentIdempotencyKey adds the header to every POST.
func documentIdempotencyKey(api *routeTable) {
	for _, item := range api.huma.OpenAPI().Paths {
		if item.Post != nil {
			item.Post.Parameters = append(item.Post.Parameters, &huma.Param{
				Name: idempotencyHeader, In: "header",
				Schema: &huma.Schema{Type: huma.TypeString, MaxLength: new(maxIdempotencyKey)},
				Description: "A new random text for each call. " +
					"Sent again within an hour, the request gets the first reply, and does not run twice.",
			})
		}
	}
}

// callID names a call in the journal. It includes the API key, so that no key gets another key's replies.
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

func (h callHandlers) hostOfCall(r *http.Request) (string, error) {
	return h.calls.Host(r.Context(), callID(exchangeOf(r.Context()).key, r.PathValue("key")))
}

func (h callHandlers) abandonCall(ctx context.Context, key core.Key, in *struct {
	Key string `path:"key" maxLength:"255"`
},
) (*none, error) {
	made, err := h.calls.Abandon(ctx, callID(key, in.Key))
	for _, id := range made {
		if failure := h.host.Delete(ctx, key.Tenant, id); core.CodeOf(failure) != core.CodeNotFound {
			err = cmp.Or(err, failure)
		}
	}
	return nil, err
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
