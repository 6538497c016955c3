package httpapi

import (
	"maps"
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
)

// eventData gives the schema of each event's data, by the event's name.
type eventData map[string]*huma.Schema

var noData = &huma.Schema{Type: huma.TypeObject, AdditionalProperties: false}

// eventsOf documents a stream of server-sent events.
// Its schema is that of one event, in the form that OpenAPI 3.2 gives it.
func eventsOf(api *routeTable, description string, data eventData) map[string]*huma.MediaType {
	data["error"] = schemaOf[client.ErrorBody](api)
	event := &huma.Schema{Description: description}
	for _, name := range slices.Sorted(maps.Keys(data)) {
		event.OneOf = append(event.OneOf, &huma.Schema{
			Type: huma.TypeObject, Required: []string{"event", "data"},
			Properties: map[string]*huma.Schema{
				"event": {Type: huma.TypeString, Enum: []any{name}},
				"data": {Type: huma.TypeString, Extensions: map[string]any{
					"contentMediaType": "application/json", "contentSchema": data[name],
				}},
			},
		})
	}
	return map[string]*huma.MediaType{"text/event-stream": {Schema: event}}
}

// documentFailures replaces huma's catch-all reply, under which any status at all would be a documented one.
func documentFailures(api *routeTable) {
	header := func(description, kind string) *huma.Header {
		return &huma.Header{Description: description, Schema: &huma.Schema{Type: kind}}
	}
	retryAfter := header("With 429 and 503: the seconds to wait. Nothing was started.", huma.TypeInteger)
	refused := &huma.Response{
		Description: "The request was refused", Content: jsonOf[client.ErrorBody](api),
		Headers: map[string]*huma.Header{
			"Retry-After": retryAfter, "WWW-Authenticate": header("With 401.", huma.TypeString),
		},
	}
	failed := &huma.Response{
		Description: "The server, the sandbox or a site failed", Content: jsonOf[client.ErrorBody](api),
		Headers: map[string]*huma.Header{"Retry-After": retryAfter},
	}
	for _, item := range api.huma.OpenAPI().Paths {
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if op != nil {
				delete(op.Responses, "default")
				op.Responses["4XX"] = refused
				op.Responses["5XX"] = failed
			}
		}
	}
	// Failure is ErrorBody under another name.
	delete(api.huma.OpenAPI().Components.Schemas.Map(), "Failure")
}

func schemaOf[T any](api *routeTable) *huma.Schema {
	return api.huma.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

func jsonOf[T any](api *routeTable) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{"application/json": {Schema: schemaOf[T](api)}}
}

var rawBytes = map[string]*huma.MediaType{
	"application/octet-stream": {Schema: &huma.Schema{Type: "string", Format: "binary"}},
}
