package fleet

import (
	"cmp"
	"context"

	"cubby/internal/core"
)

// Needs works out what a sandbox needs of its host.
// It leaves out a detail that it cannot read. The start reads the same records, and then says what is wrong.
type Needs struct {
	Records   Records
	Templates Templates
	// CurrentLogin returns a profile and the login that is in service. Only the Router uses it.
	CurrentLogin func(ctx context.Context, tenant, profile string) (core.Profile, core.Login, error)
}

// Templates says which hosts have a template ready. The catalog of templates implements it.
type Templates interface {
	HostsWith(ctx context.Context, tenant, name, generationID string) []string
}

// ofNew is the need of a create, without its volumes. It fails if the profile or the snapshot cannot be read.
func (n Needs) ofNew(ctx context.Context, sandbox NewSandbox) (Need, error) {
	switch {
	case sandbox.Profile != "":
		profile, login, err := n.CurrentLogin(ctx, sandbox.Tenant, sandbox.Profile)
		if err != nil {
			return Need{}, err
		}
		return n.ofProfile(ctx, profile, login), nil
	case sandbox.Snapshot != "":
		from, err := n.Records.Snapshot(ctx, sandbox.Tenant, sandbox.Snapshot)
		if err != nil {
			return Need{}, err
		}
		return n.OfFork(ctx, from), nil
	default:
		template := cmp.Or(sandbox.Template, core.BrowserTemplate)
		return Need{Baked: n.Templates.HostsWith(ctx, sandbox.Tenant, template, "")}, nil
	}
}

// withVolume prefers a volume's host. It requires that host if the volume is in use, since its readers share one host.
func (n Needs) withVolume(ctx context.Context, need Need, volume core.Volume) Need {
	holders, _ := n.Records.VolumeHolders(ctx, volume.ID) // the create reads the holders again
	if len(holders) > 0 {
		need.Host = cmp.Or(need.Host, volume.Host)
	}
	need.Holder = volume.Host
	return need
}

// OfWake is the need of a hibernated sandbox that is to wake.
func (n Needs) OfWake(ctx context.Context, record core.Sandbox) Need {
	only := n.hostOfProfile(ctx, record.Binding)
	if only == "" && len(record.Volumes) > 0 {
		only, _ = n.Records.SharedVolumeHost(ctx, record.ID) // the error usually means that no volume is shared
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
		Holder:   cmp.Or(from.Host, n.Records.HostName()),
		Baked:    n.Templates.HostsWith(ctx, from.Tenant, from.Template, from.GenerationID),
	}
}

// ofProfile is the need of a new sandbox of a profile, whose current login is given.
func (n Needs) ofProfile(ctx context.Context, p core.Profile, login core.Login) Need {
	from, err := n.Records.SnapshotIncludingDeleted(ctx, login.SnapshotID)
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
	p, err := n.Records.ProfileByID(ctx, binding.ProfileID)
	if err != nil || !p.Pinned() {
		return ""
	}
	return p.Host
}
