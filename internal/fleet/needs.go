package fleet

import (
	"cmp"
	"context"

	"cubby/internal/core"
	"cubby/internal/host/template"
	"cubby/internal/storage/store"
)

// Needs works out what a sandbox asks of its host. What it cannot read it leaves out, and the start then says why.
type Needs struct {
	Store     *store.Store
	Templates *template.Catalog
}

// OfWake is the need of a hibernated sandbox that is to wake.
func (n Needs) OfWake(ctx context.Context, record core.Sandbox) Need {
	only := n.hostOfProfile(ctx, record.Binding)
	if only == "" && len(record.Volumes) > 0 {
		only, _ = n.Store.SharedVolumeHost(ctx, record.ID)
	}
	return Need{
		Host:      only,
		Isolation: record.Isolation,
		Platform:  core.Platform{Driver: record.Driver, CPU: record.Platform.CPU},
		Baked:     n.Templates.HostsWith(ctx, record.Tenant, record.Template, record.GenerationID),
	}
}

// OfFork is the need of a new sandbox from a snapshot.
func (n Needs) OfFork(ctx context.Context, from core.Snapshot) Need {
	return Need{
		Host:     n.hostOfProfile(ctx, from.Binding),
		Platform: from.Platform,
		Holder:   cmp.Or(from.Host, n.Store.HostName()),
		Baked:    n.Templates.HostsWith(ctx, from.Tenant, from.Template, from.GenerationID),
	}
}

// OfProfile is the need of a new sandbox of a profile, whose current login is given.
func (n Needs) OfProfile(ctx context.Context, p core.Profile, login core.Login) Need {
	from, err := n.Store.SnapshotIncludingDeleted(ctx, login.SnapshotID)
	if err == nil {
		need := n.OfFork(ctx, from)
		need.Platform.Driver = "" // any driver will do, since a generation can be built again from its cookies
		return need
	}
	need := Need{Baked: n.Templates.HostsWith(ctx, p.Tenant, p.Template, "")}
	if p.Pinned() {
		need.Host = p.Host
	}
	return need
}

// hostOfProfile returns the host on which all of a profile's sandboxes must run, or "".
func (n Needs) hostOfProfile(ctx context.Context, binding core.Binding) string {
	if binding.ProfileID == "" {
		return ""
	}
	p, err := n.Store.ProfileByID(ctx, binding.ProfileID)
	if err != nil || !p.Pinned() {
		return ""
	}
	return p.Host
}
