package host

import (
	"cmp"
	"context"
	"time"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// errandLifetime is above the longest login.
const errandLifetime = 2 * time.Hour

// Errand is a sandbox that the server uses for a profile's own needs. No list shows
// it, and it is never saved unless Keep says so, since it may hold a password.
type Errand struct{ *Session }

// ErrandSpec describes one. It has its profile's policy, proxy and browser settings.
type ErrandSpec struct {
	Profile core.Profile
	// SnapshotID, if set, is a generation's, which wins over the profile's template.
	SnapshotID string
	// Network, if it states its reach, takes the place of the hosts that a fenced profile has learnt.
	Network core.Network
	JarID   string
}

// RunErrand calls work with a new sandbox, which is gone when it returns.
func (h *Host) RunErrand(ctx context.Context, e ErrandSpec, work func(*Errand) error) error {
	p := e.Profile
	spec := Spec{Tenant: p.Tenant, Template: p.Template, Network: &e.Network, Browser: p.Browser, Lifecycle: core.Lifecycle{MaxLifetime: errandLifetime}}
	amend := func(b *blueprint) { b.Binding, b.Errand, b.JarID = p.Binding(), true, e.JarID }
	var record core.Sandbox
	var err error
	if e.SnapshotID == "" {
		record, err = h.create(ctx, spec, amend)
	} else {
		record, err = h.createFromHeld(ctx, spec, e.SnapshotID, amend)
	}
	if err != nil {
		return err
	}
	defer func() {
		// If the server is stopping, its keeper destroys it.
		_ = h.delete(h.ctx, p.Tenant, record.ID, "it had done its work for profile "+p.Name)
	}()
	session, err := h.Use(ctx, p.Tenant, record.ID)
	if err != nil {
		return err
	}
	defer session.Close()
	return session.Explain(work(&Errand{session}))
}

// Keep captures the errand as a profile's snapshot. That is collected after release, unless a generation has it by then.
func (e *Errand) Keep() (taken core.Snapshot, release func(), err error) {
	h, c := e.host, newCapture(core.ProfileSnapshot)
	release = h.pins.add(c.taken.ID)
	err = e.live.do(e.Context, func(l *live) (err error) {
		if err = h.withinStorageQuota(l.ctx, l.tenant, 0); err == nil && l.run == e.run {
			taken, err = h.capture(l.ctx, l, c, func(*store.Change) {})
		}
		return cmp.Or(err, e.whyCut())
	})
	return taken, release, err
}

// CreateFromLogin is Create from a profile's snapshot. If that has just been collected, the error is store.ErrNotFound.
func (h *Host) CreateFromLogin(ctx context.Context, spec Spec, snapshotID string, renewed bool) (core.Sandbox, error) {
	return h.createFromHeld(ctx, spec, snapshotID, func(b *blueprint) {
		if renewed {
			b.Login = core.LoginRenewed
		}
	})
}

func (h *Host) createFromHeld(ctx context.Context, spec Spec, snapshotID string, amend func(*blueprint)) (core.Sandbox, error) {
	defer h.pins.add(snapshotID)()
	from, err := h.Store.HeldSnapshot(ctx, snapshotID)
	if err != nil {
		return core.Sandbox{}, err
	}
	return h.createFrom(ctx, spec, from, amend)
}

// TemplateGeneration names what a template is baked as now. It waits for a bake if need be.
func (h *Host) TemplateGeneration(ctx context.Context, tenant, name string) (string, error) {
	lease, err := h.Templates.Acquire(ctx, tenant, name)
	if err != nil {
		return "", err
	}
	lease.Release()
	return lease.Generation.ID, nil
}

// RequireBrowser refuses a template that does not exist, or could hold no login.
func (h *Host) RequireBrowser(ctx context.Context, tenant, name string) error {
	found, err := h.Templates.Get(ctx, tenant, name)
	if err == nil && found.Browser == core.NoBrowser {
		return core.Errorf(core.CodeInvalid, "template %s has no resident browser, which a profile needs", name)
	}
	return err
}
