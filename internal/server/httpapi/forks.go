package httpapi

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
	"cubby/internal/host"
)

func (s *server) addForkRoutes() {
	handle(s, route{
		pattern: "POST /v1/sandboxes/{id}/fork", id: "fork", resource: aSandbox(fleet.SavedState),
		status:  http.StatusCreated,
		summary: "Copy a sandbox as it is now",
	}, s.fork)
	handle(s, route{
		pattern: "POST /v1/sandboxes/{id}/fork-tree", id: "forkTree", resource: aSandbox(fleet.SavedState),
		status:  http.StatusCreated,
		summary: "Make several copies of one instant",
	}, s.forkTree)
	handle(s, route{
		pattern: "POST /v1/snapshots/{snapshot}/fork-tree", id: "forkSnapshot", resource: anyHost,
		status:  http.StatusCreated,
		summary: "Make several copies of a snapshot",
	}, s.forkSnapshot)
	handle(s, route{
		pattern: "POST /v1/sandboxes/{id}/promote", id: "promote", resource: aSandbox(fleet.NoWake),
		summary: "Keep one fork of a tree, and delete its siblings",
	}, s.promote)
}

func forkSpec(key core.Key, fork client.ForkRequest) host.Spec {
	return specFrom(key, client.CreateRequest{
		TTLSeconds: fork.TTLSeconds, MaxLifetimeSeconds: fork.MaxLifetimeSeconds, Persistent: fork.Persistent, Reason: fork.Reason,
		HibernateAfterSeconds: fork.HibernateAfterSeconds, AutosaveSeconds: fork.AutosaveSeconds,
		Network: fork.Network, Proxy: fork.Proxy, Secrets: fork.Secrets, Env: fork.Env, Metadata: fork.Metadata, Host: fork.Host,
	})
}

func (s *server) fork(ctx context.Context, key core.Key, in *WithBody[client.ForkRequest]) (*body[client.Fork], error) {
	if err := s.Fleet.CheckWantedHost(orZero(in.Body).Host); err != nil {
		return nil, err
	}
	forks, err := s.Host.Fork(ctx, in.ID, forkSpec(key, orZero(in.Body)), 1, false)
	if err = cmp.Or(err, s.recordIf(ctx, orZero(in.Body).Record, forks.Children...)); err != nil {
		return nil, err
	}
	noteMade(ctx, forks.Children...)
	child := s.showSandbox(ctx, forks.Children[0])
	return reply(client.Fork{ParentID: in.ID, SnapshotID: forks.Snapshot.ID, Children: []string{child.ID}, Sandbox: child, At: forks.Snapshot.CreatedAt}, nil)
}

func (s *server) showTree(ctx context.Context, forks host.Forks) client.ForkTree {
	noteMade(ctx, forks.Children...)
	tree := client.ForkTree{
		TreeID: forks.TreeID, ParentID: forks.Snapshot.SandboxID, SnapshotID: forks.Snapshot.ID,
		Children: s.showSandboxes(ctx, forks.Children), At: forks.Snapshot.CreatedAt,
	}
	for _, index := range slices.Sorted(maps.Keys(forks.Failures)) {
		failure := s.present(ctx, forks.Failures[index])
		tree.Errors = append(tree.Errors, client.ForkError{Index: index, Message: failure.Message, Code: failure.Code})
	}
	return tree
}

func (s *server) forkTree(ctx context.Context, key core.Key, in *struct {
	InSandbox
	Body client.ForkTreeRequest
},
) (*body[client.ForkTree], error) {
	if err := s.Fleet.CheckWantedHost(in.Body.Host); err != nil {
		return nil, err
	}
	forks, err := s.Host.Fork(ctx, in.ID, forkSpec(key, in.Body.ForkRequest), in.Body.Count, true)
	if err = cmp.Or(err, s.recordIf(ctx, in.Body.Record, forks.Children...)); err != nil {
		return nil, err
	}
	return reply(s.showTree(ctx, forks), nil)
}

func (s *server) forkSnapshot(ctx context.Context, key core.Key, in *struct {
	InSnapshot
	Body client.ForkTreeRequest
},
) (*body[client.ForkTree], error) {
	if err := s.Fleet.CheckWantedHost(in.Body.Host); err != nil {
		return nil, err
	}
	spec := forkSpec(key, in.Body.ForkRequest)
	spec.FromSnapshot = in.Snapshot
	forks, err := s.Host.ForkSnapshot(ctx, spec, in.Body.Count)
	if err = cmp.Or(err, s.recordIf(ctx, in.Body.Record, forks.Children...)); err != nil {
		return nil, err
	}
	return reply(s.showTree(ctx, forks), nil)
}

func (s *server) promote(ctx context.Context, key core.Key, in *WithBody[client.PromoteRequest]) (*body[client.Promotion], error) {
	request, dropSiblings := orZero(in.Body), true
	setIfGiven(&dropSiblings, request.CleanupSiblings)
	promotion, err := s.Host.Promote(ctx, key.Tenant, in.ID, request.TreeID, dropSiblings)
	shown := client.Promotion{Winner: in.ID, TreeID: promotion.TreeID, Deleted: promotion.Deleted, Failures: map[string]string{}}
	for id, failure := range promotion.Failures {
		shown.Failures[id] = s.present(ctx, failure).Message
	}
	return reply(shown, err)
}
