package httpapi

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host"
)

// forkHandlers forks sandboxes and snapshots.
type forkHandlers struct {
	fleet   Fleet
	host    *host.Host
	creator sandboxCreator
	views   sandboxViews
	errors  errorPresenter
}

func (h forkHandlers) addRoutes(api *routeTable) {
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/fork", id: "fork", resource: aSandbox(fleet.SavedState),
		status:  http.StatusCreated,
		summary: "Copy a sandbox as it is now",
	}, h.fork)
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/fork-tree", id: "forkTree", resource: aSandbox(fleet.SavedState),
		status:  http.StatusCreated,
		summary: "Make several copies of one instant",
	}, h.forkTree)
	handle(api, route{
		pattern: "POST /v1/snapshots/{snapshot}/fork-tree", id: "forkSnapshot", resource: anyHost,
		status:  http.StatusCreated,
		summary: "Make several copies of a snapshot",
	}, h.forkSnapshot)
	handle(api, route{
		pattern: "POST /v1/sandboxes/{id}/promote", id: "promote", resource: aSandbox(fleet.NoWake),
		summary: "Keep one fork of a tree, and delete its siblings",
	}, h.promote)
}

// forkSpec refuses a fork that the key may not make, or whose host cannot exist.
func (h forkHandlers) forkSpec(key core.Key, fork client.ForkRequest) (host.Spec, error) {
	request := client.CreateRequest{
		TTLSeconds: fork.TTLSeconds, MaxLifetimeSeconds: fork.MaxLifetimeSeconds, Persistent: fork.Persistent,
		Reason:                fork.Reason,
		HibernateAfterSeconds: fork.HibernateAfterSeconds, AutosaveSeconds: fork.AutosaveSeconds,
		Network: fork.Network, Proxy: fork.Proxy, Secrets: fork.Secrets, Env: fork.Env, Metadata: fork.Metadata,
		Writes: fork.Writes, Host: fork.Host,
	}
	if err := authorizeSettings(key, request); err != nil {
		return host.Spec{}, err
	}
	return specFrom(key, request), h.fleet.CheckWantedHost(fork.Host)
}

func (h forkHandlers) fork(
	ctx context.Context, key core.Key, in *WithBody[client.ForkRequest],
) (*body[client.Fork], error) {
	spec, err := h.forkSpec(key, orZero(in.Body))
	if err != nil {
		return nil, err
	}
	forks, err := h.host.Fork(ctx, in.ID, spec, 1, false)
	if err != nil {
		return nil, err
	}
	if err := h.creator.recordIf(ctx, orZero(in.Body).Record, forks.Children...); err != nil {
		return nil, err
	}
	noteMade(ctx, forks.Children...)
	child := h.views.showSandbox(ctx, forks.Children[0])
	return reply(client.Fork{
		ParentID: in.ID, SnapshotID: forks.Snapshot.ID, Children: []string{child.ID}, Sandbox: child,
		At: forks.Snapshot.CreatedAt,
	}, nil)
}

func (h forkHandlers) showTree(ctx context.Context, forks host.Forks) client.ForkTree {
	noteMade(ctx, forks.Children...)
	tree := client.ForkTree{
		TreeID: forks.TreeID, ParentID: forks.Snapshot.SandboxID, SnapshotID: forks.Snapshot.ID,
		Children: h.views.showSandboxes(ctx, forks.Children), At: forks.Snapshot.CreatedAt,
	}
	for _, index := range slices.Sorted(maps.Keys(forks.Failures)) {
		failure := h.errors.present(ctx, forks.Failures[index])
		tree.Errors = append(tree.Errors, client.ForkError{Index: index, Message: failure.Message, Code: failure.Code})
	}
	return tree
}

func (h forkHandlers) forkTree(ctx context.Context, key core.Key, in *struct {
	InSandbox
	Body client.ForkTreeRequest
},
) (*body[client.ForkTree], error) {
	spec, err := h.forkSpec(key, in.Body.ForkRequest)
	if err != nil {
		return nil, err
	}
	forks, err := h.host.Fork(ctx, in.ID, spec, in.Body.Count, true)
	if err != nil {
		return nil, err
	}
	if err := h.creator.recordIf(ctx, in.Body.Record, forks.Children...); err != nil {
		return nil, err
	}
	return reply(h.showTree(ctx, forks), nil)
}

func (h forkHandlers) forkSnapshot(ctx context.Context, key core.Key, in *struct {
	InSnapshot
	Body client.ForkTreeRequest
},
) (*body[client.ForkTree], error) {
	spec, err := h.forkSpec(key, in.Body.ForkRequest)
	if err != nil {
		return nil, err
	}
	spec.FromSnapshot = in.Snapshot
	forks, err := h.host.ForkSnapshot(ctx, spec, in.Body.Count)
	if err != nil {
		return nil, err
	}
	if err := h.creator.recordIf(ctx, in.Body.Record, forks.Children...); err != nil {
		return nil, err
	}
	return reply(h.showTree(ctx, forks), nil)
}

func (h forkHandlers) promote(
	ctx context.Context, key core.Key, in *WithBody[client.PromoteRequest],
) (*body[client.Promotion], error) {
	request, dropSiblings := orZero(in.Body), true
	setIfGiven(&dropSiblings, request.CleanupSiblings)
	promotion, err := h.host.Promote(ctx, key.Tenant, in.ID, request.TreeID, dropSiblings)
	shown := client.Promotion{
		Winner: in.ID, TreeID: promotion.TreeID, Deleted: promotion.Deleted, Failures: map[string]string{},
	}
	for id, failure := range promotion.Failures {
		shown.Failures[id] = h.errors.present(ctx, failure).Message
	}
	return reply(shown, err)
}
