package host

import (
	"context"
	"fmt"
	"time"

	"cubby/internal/core"
	"cubby/internal/host/supervisor"
)

// loginSandboxLifetime is above the longest login.
const loginSandboxLifetime = 2 * time.Hour

// LoginSpec describes a login sandbox, which the server uses to log a profile in or to check it. The sandbox has its
// profile's policy, proxy and browser settings. No list shows it. It may hold a password, so it is saved only by
// Session.SnapshotForProfile.
type LoginSpec struct {
	Profile core.Profile
	// SnapshotID, if set, is the snapshot of one of the profile's generations. It wins over the profile's template.
	SnapshotID string
	// Network, if it states its reach, takes the place of the hosts that a fenced profile has learnt.
	Network core.Network
	// JarID names the sealed cookie jar that the sandbox uses in place of the profile's.
	JarID string
}

// WithLoginSandbox calls work with a new login sandbox, and deletes the sandbox afterwards.
func (h *Host) WithLoginSandbox(ctx context.Context, spec LoginSpec, work func(*supervisor.Session) error) error {
	record, err := h.createLoginSandbox(ctx, spec)
	if err != nil {
		return err
	}
	return h.useOnce(ctx, record, "it had done its work for profile "+spec.Profile.Name, work)
}

func (h *Host) createLoginSandbox(ctx context.Context, login LoginSpec) (_ core.Sandbox, err error) {
	spec := Spec{
		Tenant:    login.Profile.Tenant,
		Template:  login.Profile.Template,
		Network:   &login.Network,
		Browser:   login.Profile.Browser,
		Lifecycle: core.Lifecycle{MaxLifetime: loginSandboxLifetime},
	}
	var b blueprint
	var release func()
	if login.SnapshotID == "" {
		b, release, err = h.planFromTemplate(ctx, spec)
	} else {
		b, release, err = h.planFromSnapshotID(ctx, spec, login.SnapshotID)
	}
	if err != nil {
		return core.Sandbox{}, err
	}
	defer release()
	b.Record.Binding = login.Profile.Binding()
	b.Record.ForLogin = true
	b.Record.JarID = login.JarID
	return h.createPlanned(ctx, spec, b)
}

// useOnce calls work with a session on a sandbox that the server has made for itself, and then deletes the sandbox.
func (h *Host) useOnce(
	ctx context.Context, record core.Sandbox, endReason string, work func(*supervisor.Session) error,
) error {
	defer func() {
		// If this fails, the server's stop or the sandbox's own time limits end it.
		_ = h.Sandboxes.Delete(h.ctx, record.Tenant, record.ID, endReason)
	}()
	session, err := h.Sandboxes.Use(ctx, record.Tenant, record.ID)
	if err != nil {
		return err
	}
	defer session.Close()
	return session.Explain(work(session))
}

// CreateFromLogin is Create from a profile's snapshot. Renewed says that the profile has just logged in for it.
// If the snapshot has just been collected, the error is store.ErrNotFound.
func (h *Host) CreateFromLogin(ctx context.Context, spec Spec, snapshotID string, renewed bool) (core.Sandbox, error) {
	b, unpin, err := h.planFromSnapshotID(ctx, spec, snapshotID)
	if err != nil {
		return core.Sandbox{}, err
	}
	defer unpin()
	if renewed {
		b.Record.Login = core.LoginRenewed
	}
	return h.createPlanned(ctx, spec, b)
}

// PurgeProfile destroys every sandbox and snapshot that descends from a profile, except the profile's own generations.
func (h *Host) PurgeProfile(ctx context.Context, profile core.Profile, reason string) error {
	h.Pool.DrainProfile(profile.ID)
	ids, err := h.config.Store.Profiles.BoundSandboxes(ctx, profile.ID)
	if err != nil {
		return fmt.Errorf("list the profile's sandboxes: %w", err)
	}
	var firstFailure error
	for _, id := range ids {
		err := h.deleteAnywhere(ctx, profile.Tenant, id, reason)
		if firstFailure == nil && core.CodeOf(err) != core.CodeNotFound {
			firstFailure = err
		}
	}
	if firstFailure != nil {
		return firstFailure
	}
	defer h.Collect()
	return h.config.Store.Profiles.ReleaseBoundSnapshots(ctx, profile.ID)
}

// TemplateGeneration returns the id of a template's current generation. It waits for a bake if need be.
func (h *Host) TemplateGeneration(ctx context.Context, tenant, name string) (string, error) {
	lease, err := h.config.Templates.Acquire(ctx, tenant, name)
	if err != nil {
		return "", err
	}
	lease.Release()
	return lease.Generation.ID, nil
}

// RequireBrowser refuses a template that does not exist, or that could hold no login.
func (h *Host) RequireBrowser(ctx context.Context, tenant, name string) error {
	found, err := h.config.Templates.Get(ctx, tenant, name)
	if err != nil {
		return err
	}
	if found.Browser == core.NoBrowser {
		return core.Errorf(core.CodeInvalid, "template %s has no resident browser, which a profile needs", name)
	}
	return nil
}
