package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"net/http"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host"
	"cubby/internal/host/records"
	"cubby/internal/server/recording"
)

// InSandbox is the part of a request that names a sandbox. Huma fills only exported types.
type InSandbox struct {
	ID string `path:"id"`
}

// sandboxHandlers creates, lists and destroys sandboxes.
type sandboxHandlers struct {
	records  *records.Service
	host     *host.Host
	recorder *recording.Recorder
	views    sandboxViews
	creator  sandboxCreator
	errors   errorPresenter
}

func (h sandboxHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "POST /v1/sandboxes", id: "createSandbox", resource: newSandboxInBody, status: http.StatusCreated,
		summary: "Create a sandbox, and return when it can run a command",
	}, h.createSandbox)
	handle(api, route{
		pattern: "GET /v1/sandboxes", id: "listSandboxes", resource: anyHost,
		summary: "List sandboxes, oldest first",
	}, h.listSandboxes)
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}", id: "getSandbox", resource: aSandbox(fleet.RecordOnly),
		summary: "Describe a sandbox",
	}, h.views.getSandbox)
	handle(api, route{
		pattern: "DELETE /v1/sandboxes/{id}", id: "deleteSandbox", resource: aSandbox(fleet.NoWake),
		summary: "Destroy a sandbox",
	}, h.deleteSandbox)

	produces := eventsOf(api, "With follow: `event` for each, then `done` when the sandbox has ended.", eventData{
		"event": schemaOf[client.Event](api), "done": noData,
	})
	produces["application/json"] = jsonOf[[]client.Event](api)["application/json"]
	handleRaw(api, route{
		pattern: "GET /v1/sandboxes/{id}/events", id: "listEvents", resource: aSandbox(fleet.RecordOnly),
		produces: produces,
		summary:  "List a sandbox's events, up to a day after its end",
	}, h.listEvents)
}

func networkFrom(network *client.Network) core.Network {
	if network == nil {
		return core.Network{}
	}
	return core.Network(*network)
}

// createBody tells a null allow list from one that was left out. A null is most often a variable that
// was never set, and where there is no policy to keep, it must not pass for the public internet.
type createBody struct {
	client.CreateRequest
	hasNullAllow bool
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *createBody) UnmarshalJSON(data []byte) error {
	var raw struct {
		Network struct{ Allow json.RawMessage }
	}
	if err := json.Unmarshal(data, &raw); err != nil {
		return err
	}
	b.hasNullAllow = string(raw.Network.Allow) == "null"
	return json.Unmarshal(data, &b.CreateRequest)
}

func (h sandboxHandlers) createSandbox(
	ctx context.Context, key core.Key, in *struct{ Body *createBody },
) (*body[client.Sandbox], error) {
	request := orZero(in.Body)
	if request.hasNullAllow && !orZero(request.Network).Open && request.Profile == "" && request.FromSnapshot == "" {
		return nil, core.Errorf(core.CodeInvalid,
			`network.allow is null; give a list of hosts, or "open": true for the public internet`)
	}
	record, err := h.creator.create(ctx, key, request.CreateRequest)
	if err != nil {
		return nil, err
	}
	noteMade(ctx, record)
	return reply(h.views.showSandbox(ctx, record), nil)
}

func (h sandboxHandlers) listSandboxes(ctx context.Context, key core.Key, in *struct {
	Limit int    `query:"limit" minimum:"0" maximum:"10000" doc:"Return at most so many. Default: all."`
	After string `query:"after" maxLength:"64" doc:"Begin after the one with this id, the last of the page before."`
},
) (*body[[]client.Sandbox], error) {
	records, err := h.records.Page(ctx, key.Tenant, ownerFilter(key), in.After, cmp.Or(in.Limit, math.MaxInt32))
	return reply(h.views.showSandboxes(ctx, records), err)
}

func (h sandboxHandlers) deleteSandbox(ctx context.Context, key core.Key, in *InSandbox) (*none, error) {
	err := h.host.Delete(ctx, key.Tenant, in.ID)
	if err == nil {
		h.recorder.Finish(ctx, in.ID)
	}
	return nil, err
}

func showEvent(event core.Event) client.Event {
	return client.Event{
		Time: event.Time, Type: string(event.Type), Reason: event.Reason, SnapshotID: event.SnapshotID,
		LostSeconds: event.Lost.Seconds(),
	}
}

func (h sandboxHandlers) listEvents(w http.ResponseWriter, r *http.Request, key core.Key, in *struct {
	InSandbox
	Follow bool `query:"follow"`
},
) error {
	var past []core.Event
	err := h.records.Events(r.Context(), key.Tenant, in.ID, false, func(events []core.Event) error {
		past = events
		return nil
	})
	if err != nil {
		return err
	}
	if !in.Follow {
		return writeJSON(w, http.StatusOK, convertAll(past, showEvent))
	}
	return h.errors.stream(w, r, func(out *eventStream) error {
		err := h.records.Events(r.Context(), key.Tenant, in.ID, true, func(events []core.Event) error {
			for _, event := range events {
				if err := out.send("event", showEvent(event)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		return out.send("done", none{})
	})
}
