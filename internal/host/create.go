package host

import (
	"cmp"
	"context"
	"fmt"

	"cubby/internal/core"
	"cubby/internal/host/launch"
	"cubby/internal/host/netpolicy"
	"cubby/internal/host/records"
	"cubby/internal/host/supervisor"
	"cubby/internal/network/egress"
	"cubby/internal/network/gateway"
	"cubby/internal/network/writes/rules"
)

// Spec describes a sandbox to create. It goes between hosts as JSON, so its tags never change.
type Spec struct {
	Tenant string `json:"Tenant"`
	// KeyID names the API key that asks for the sandbox.
	KeyID    string `json:"KeyID"`
	Template string `json:"Template"`
	// FromSnapshot, an id or a name, wins over Template.
	FromSnapshot string         `json:"FromSnapshot"`
	Lifecycle    core.Lifecycle `json:"Lifecycle"`
	// Network, unless nil, is a change to the snapshot's policy, or to the empty policy.
	Network *core.Network `json:"Network"`
	// Writes are the sandbox's own write rules. The snapshot's apply too.
	Writes core.Writes `json:"Writes"`
	// Proxy and Secrets, if nil, are the snapshot's, or else none.
	Proxy   *egress.ProxyRequest `json:"Proxy"`
	Secrets []string             `json:"Secrets"`
	// Volumes need only their names, paths and modes.
	Volumes []core.Attachment `json:"Volumes"`
	// Env is stored only encrypted, and never returned.
	Env              map[string]string `json:"Env"`
	Metadata         map[string]string `json:"Metadata"`
	RequireIsolation core.Isolation    `json:"RequireIsolation"`
	// Host, if set, is the host of a fleet that a fork is to run on.
	Host string `json:"Host"`
	// Browser's zero fields are the snapshot's.
	Browser core.BrowserSettings `json:"Browser"`
}

// Create restores a template or a snapshot, and returns when a command can run.
// If it fails, or ctx ends first, nothing is left.
//
// A create has three steps. planFromTemplate or planFromSnapshot makes a blueprint, finishPlan adds the rest of the
// spec and checks it, and the registry starts it. Each variant of a create changes the blueprint after the first step.
func (h *Host) Create(ctx context.Context, spec Spec) (core.Sandbox, error) {
	if err := h.Validate(spec); err != nil {
		return core.Sandbox{}, err
	}
	if spec.FromSnapshot == "" {
		b, release, err := h.planFromTemplate(ctx, spec)
		if err != nil {
			return core.Sandbox{}, err
		}
		defer release()
		return h.createPlanned(ctx, spec, b)
	}
	from, unpin, err := h.Snapshots.GetPinned(ctx, spec.Tenant, spec.FromSnapshot)
	if err != nil {
		return core.Sandbox{}, err
	}
	defer unpin()
	b, err := h.planFromSnapshot(ctx, spec, from)
	if err != nil {
		return core.Sandbox{}, err
	}
	return h.createPlanned(ctx, spec, b)
}

// Validate finds what is wrong with a spec by itself.
func (h *Host) Validate(spec Spec) error {
	if _, err := spec.Browser.Clean(); err != nil {
		return err
	}
	if spec.Network != nil {
		if _, err := gateway.ParsePolicy(*spec.Network); err != nil {
			return err
		}
	}
	if spec.Writes.None {
		return core.Errorf(core.CodeInvalid, "writes.none is for a profile; a sandbox cannot shed the rules that bind it")
	}
	if err := rules.Validate(spec.Writes); err != nil {
		return err
	}
	if err := core.ValidateEnv(spec.Env); err != nil {
		return err
	}
	if err := core.ValidateMetadata(spec.Metadata); err != nil {
		return err
	}
	return h.retention.CheckLifecycle(spec.Lifecycle)
}

// blueprint is a sandbox that is being planned.
type blueprint struct {
	supervisor.Blueprint
	// beyondQuota exempts the sandbox's cloned volumes from the storage quota.
	beyondQuota bool
}

func newBlueprint(spec Spec, origin core.Origin, generation core.Generation) blueprint {
	var b blueprint
	b.Record = core.Sandbox{
		ID:        core.NewID("sb"),
		Tenant:    spec.Tenant,
		KeyID:     spec.KeyID,
		Writes:    core.SandboxWrites{Own: core.Writes{}.Amended(spec.Writes)},
		Status:    core.Creating,
		Origin:    origin,
		Lifecycle: spec.Lifecycle,
		Metadata:  spec.Metadata,
	}
	launch.Rebase(&b.Record, origin, generation)
	if spec.Network != nil {
		b.Record.Network = b.Record.Network.Amended(*spec.Network)
	}
	return b
}

// planFromTemplate plans a sandbox from the spec's template. It waits for a bake if need be.
// The template's generation is kept until release.
func (h *Host) planFromTemplate(ctx context.Context, spec Spec) (_ blueprint, release func(), _ error) {
	lease, err := h.config.Templates.Acquire(ctx, spec.Tenant, cmp.Or(spec.Template, core.BrowserTemplate))
	if err != nil {
		return blueprint{}, nil, err
	}
	origin := core.Origin{Template: lease.Template.Name, GenerationID: lease.Generation.ID}
	b := newBlueprint(spec, origin, lease.Generation)
	b.Record.Volumes, err = h.Volumes.Resolve(ctx, spec.Tenant, spec.Volumes)
	if err != nil {
		lease.Release()
		return blueprint{}, nil, err
	}
	return b, lease.Release, nil
}

// planFromSnapshot plans a sandbox from a snapshot that the caller has pinned.
func (h *Host) planFromSnapshot(ctx context.Context, spec Spec, from core.Snapshot) (blueprint, error) {
	generation, err := h.config.Store.Templates.Generation(ctx, from.GenerationID)
	if err != nil {
		return blueprint{}, fmt.Errorf("read the snapshot's template: %w", err)
	}
	b := newBlueprint(spec, originOf(from), generation)
	b.From = from
	b.Record.Binding = from.Binding
	// A profile's snapshot has the policy of the sandbox that logged in. Its forks are bound by the profile's own policy.
	if from.Kind != core.ProfileSnapshot {
		b.Record.Network = from.Network.Forked(*cmp.Or(spec.Network, &core.Network{}))
	}
	b.Record.Writes, err = b.Record.Writes.Inheriting(from.Writes)
	if err != nil {
		return blueprint{}, err
	}
	if err := h.planVolumes(ctx, spec, &b); err != nil {
		return blueprint{}, err
	}
	return b, nil
}

// planFromSnapshotID is planFromSnapshot for a snapshot that may have no name, or may have been deleted while in use.
// The snapshot is pinned until unpin. If it has just been collected, the error is store.ErrNotFound.
func (h *Host) planFromSnapshotID(ctx context.Context, spec Spec, id string) (_ blueprint, unpin func(), _ error) {
	unpin = h.Snapshots.Pin(id)
	from, err := h.config.Store.Snapshots.GetIncludingDeleted(ctx, id)
	if err != nil {
		unpin()
		return blueprint{}, nil, err
	}
	b, err := h.planFromSnapshot(ctx, spec, from)
	if err != nil {
		unpin()
		return blueprint{}, nil, err
	}
	return b, unpin, nil
}

func originOf(s core.Snapshot) core.Origin {
	return core.Origin{Template: s.Template, GenerationID: s.GenerationID, SnapshotID: s.ID}
}

// createPlanned finishes a blueprint, and starts it.
func (h *Host) createPlanned(ctx context.Context, spec Spec, b blueprint) (core.Sandbox, error) {
	if err := h.finishPlan(ctx, spec, &b); err != nil {
		return core.Sandbox{}, err
	}
	return h.Sandboxes.Create(ctx, b.Blueprint)
}

// finishPlan gives a blueprint its variables, browser settings, proxy and secrets, and refuses what is not allowed.
func (h *Host) finishPlan(ctx context.Context, spec Spec, b *blueprint) (err error) {
	record := &b.Record
	record.SealedEnv, err = records.EncryptEnv(h.config.Key, b.From.SealedEnv, spec.Env)
	if err != nil {
		return err
	}
	record.Browser, err = spec.Browser.Or(b.From.Browser).Clean()
	if err != nil {
		return err
	}
	if err := core.CleanAttachments(record.Volumes); err != nil {
		return err
	}
	if err := h.launcher.RequireIsolation(ctx, record.Isolation, spec.RequireIsolation); err != nil {
		return err
	}
	network := netpolicy.Request{Proxy: spec.Proxy, Secrets: spec.Secrets, Env: spec.Env, Volumes: spec.Volumes}
	if err := h.Network.Plan(ctx, record, b.From, network); err != nil {
		return err
	}
	clonedMB := 0
	for _, clone := range b.Clones {
		clonedMB += clone.SizeMB
	}
	if (clonedMB > 0 && !b.beyondQuota) || record.Lifecycle.Lasting() {
		return h.retention.CheckQuota(ctx, record.Tenant, clonedMB)
	}
	return nil
}
