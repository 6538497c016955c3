package httpapi

import (
	"cmp"
	"context"
	"math"

	"github.com/danielgtaylor/huma/v2"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host/records"
	"cubby/internal/network/egress"
	"cubby/internal/network/writes"
)

// writeHandlers serves a sandbox's record of writes.
type writeHandlers struct {
	records *records.Service
	egress  *egress.Manager
}

func (h writeHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}/writes", id: "listWrites", resource: aSandbox(fleet.RecordOnly),
		summary: "List the writes that a sandbox with write rules has made or been refused, up to 30 days after its end",
	}, h.listWrites)
	handle(api, route{
		pattern: "GET /v1/sandboxes/{id}/writes/suggestion", id: "suggestWrites", resource: aSandbox(fleet.RecordOnly),
		summary: "Give the write rules that allow just what the sandbox has done",
	}, h.suggestWrites)
	documentGraphQLNames(api)
}

// documentGraphQLNames lets a rule have one name in place of a list, as client.WriteRule decodes it.
func documentGraphQLNames(api *routeTable) {
	rule := api.huma.OpenAPI().Components.Schemas.Map()["WriteRule"]
	either := &huma.Schema{
		Description: "The GraphQL operations that the rule is for, by their top-level fields, such as addToCart. " +
			"The name query allows only queries.",
		AnyOf: []*huma.Schema{rule.Properties["graphql"], {Type: huma.TypeString}},
	}
	either.PrecomputeMessages()
	rule.Properties["graphql"] = either
}

func (h writeHandlers) listWrites(ctx context.Context, key core.Key, in *struct {
	InSandbox
	After int64 `query:"after" minimum:"0" doc:"Begin after the write that has this number."`
	Limit int   `query:"limit" minimum:"0" maximum:"10000" doc:"Return at most so many. Default: all."`
},
) (*body[[]client.Write], error) {
	if _, err := h.sandboxOf(ctx, key, in.ID); err != nil {
		return nil, err
	}
	made, err := h.egress.Writes.List(ctx, key.Tenant, in.ID, in.After, cmp.Or(in.Limit, math.MaxInt32))
	return reply(convertAll(made, showWrite), err)
}

// sandboxOf returns the sandbox that a record is about. It returns nil for one of which only that record is left.
func (h writeHandlers) sandboxOf(ctx context.Context, key core.Key, id string) (*core.Sandbox, error) {
	record, err := h.records.Stored(ctx, key.Tenant, id)
	if core.CodeOf(err) != core.CodeNotFound {
		return &record, err
	}
	first, listErr := h.egress.Writes.List(ctx, key.Tenant, id, 0, 1)
	if listErr == nil && len(first) == 0 {
		return nil, err
	}
	return nil, listErr
}

func (h writeHandlers) suggestWrites(ctx context.Context, key core.Key, in *InSandbox) (*body[client.Writes], error) {
	record, err := h.sandboxOf(ctx, key, in.ID)
	if err != nil {
		return nil, err
	}
	suggestion, err := h.egress.Writes.Suggest(ctx, key.Tenant, in.ID)
	if err != nil {
		return nil, err
	}
	if record != nil && len(suggestion.Allow) == 0 {
		err = h.requireRules(ctx, *record)
	}
	return reply(showWrites(suggestion), err)
}

// requireRules keeps a sandbox whose writes were not recorded from passing for one that made none.
func (h writeHandlers) requireRules(ctx context.Context, record core.Sandbox) error {
	ofProfile, err := h.egress.ProfileWrites(ctx, record)
	if err != nil || ofProfile.IsSet() || len(record.Writes.Heritable()) > 0 {
		return err
	}
	return core.Errorf(core.CodeConflict, "sandbox %s has no write rules, so its writes are not recorded; "+
		`to learn rules, run the task with --learn-writes, or with "writes": {"default": "allow"}`, record.ID)
}

// callWrites implements drive.Writes.
type callWrites struct{ writes.Follower }

func (w callWrites) Made(ctx context.Context) ([]client.Write, error) {
	const maxShown = 20
	made, err := w.Writes(ctx, maxShown)
	return convertKeepingNil(made, showWrite), err
}

func showWrite(w core.Write) client.Write {
	return client.Write{
		Number: w.Number, Time: w.Time, Method: w.Method, URL: w.URL, Allowed: w.Allowed, Reason: w.Reason,
		Status: w.Status, Remedy: w.Remedy, DuringCheck: w.DuringCheck, Omitted: w.Omitted,
		Rule: unlessZero(client.WriteRule(w.Rule)),
	}
}

// convertKeepingNil keeps the difference between a nil list and an empty one.
func convertKeepingNil[From, To any](list []From, convert func(From) To) []To {
	if list == nil {
		return nil
	}
	return convertAll(list, convert)
}

func writesFrom(given *client.Writes) core.Writes {
	w, convert := orZero(given), func(rule client.WriteRule) core.WriteRule { return core.WriteRule(rule) }
	return core.Writes{
		Default: core.WriteAction(w.Default), AskSeconds: w.AskSeconds, None: w.None,
		Allow: convertKeepingNil(w.Allow, convert),
		Ask:   convertKeepingNil(w.Ask, convert),
		Deny:  convertKeepingNil(w.Deny, convert),
	}
}

func showWrites(w core.Writes) client.Writes {
	convert := func(rule core.WriteRule) client.WriteRule { return client.WriteRule(rule) }
	return client.Writes{
		Default: string(w.Default), AskSeconds: w.AskSeconds,
		Allow: convertKeepingNil(w.Allow, convert),
		Ask:   convertKeepingNil(w.Ask, convert),
		Deny:  convertKeepingNil(w.Deny, convert),
	}
}
