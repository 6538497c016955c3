package fleet

import (
	"context"
	"errors"
	"net/http"

	"cubby/internal/core"
	"cubby/internal/storage/store"
)

// Router decides which host serves a request of the API.
type Router struct {
	Member    *Member
	Needs     Needs
	Sandboxes Releaser
}

// Target is what a request is about: a Sandbox, a NewSandbox, a Profile, a Volume and so on.
type Target interface {
	// locate returns the host that is to serve the request, or "" if any host can.
	locate(ctx context.Context, r Router) (host string, err error)
}

// Route returns the other host that must serve a request, or "" if this host is to serve it.
// A target that does not exist is served here, where the request's handler says what is wrong.
func (r Router) Route(ctx context.Context, target Target) (string, error) {
	host, err := target.locate(ctx, r)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return "", nil
	case err != nil:
		return "", err
	case !r.Member.Elsewhere(host):
		return "", nil
	}
	return host, nil
}

// Forward has the host that Route has returned answer a request. See Member.Forward.
func (r Router) Forward(w http.ResponseWriter, request *http.Request, host, origin string) error {
	return r.Member.Forward(w, request, host, origin)
}

// unlessGone returns a host's name, or "" if that host is lost or forgotten.
func (r Router) unlessGone(ctx context.Context, host string) string {
	if r.Member.Elsewhere(host) && r.Member.Gone(ctx, host) {
		return ""
	}
	return host
}

// NoRouter takes the place of a Router on a server that is by itself.
type NoRouter struct{}

// Route always chooses this host.
func (NoRouter) Route(context.Context, Target) (string, error) { return "", nil }

// Forward fails, since there is no other host.
func (NoRouter) Forward(_ http.ResponseWriter, _ *http.Request, host, _ string) error {
	return errNoHost(core.CodeInvalid, host)
}

// AnyHost is the target of a request that the host which receives it can serve.
type AnyHost struct{}

func (AnyHost) locate(context.Context, Router) (string, error) { return "", nil }

// Profile is the target of a change to a profile, which its host makes.
type Profile struct{ Tenant, Name string }

func (p Profile) locate(ctx context.Context, r Router) (string, error) {
	profile, err := r.Needs.Records.Profile(ctx, p.Tenant, p.Name)
	return profile.Host, err
}

// InteractiveLogin is the target of a request about a login by hand. Its host holds a lock with the login's id.
type InteractiveLogin struct{ ID string }

func (l InteractiveLogin) locate(ctx context.Context, r Router) (string, error) {
	if !core.IsInteractiveLoginID(l.ID) {
		return "", nil // the id might be the name of another lock
	}
	return r.Needs.Records.LockHolder(ctx, l.ID)
}

// Volume is the target of a request about a volume. Any host can take over the volume of a lost host.
type Volume struct{ Tenant, Name string }

func (v Volume) locate(ctx context.Context, r Router) (string, error) {
	volume, err := r.Needs.Records.Volume(ctx, v.Tenant, v.Name)
	if err != nil {
		return "", err
	}
	return r.unlessGone(ctx, volume.Host), nil
}

// Recording is the target of a request about a recording, whose files are only on the host that made it.
type Recording struct {
	Tenant, ID string
	// Deleting lets any host serve the request if the recording's host is lost.
	Deleting bool
}

func (rec Recording) locate(ctx context.Context, r Router) (string, error) {
	host, err := r.Needs.Records.RecordingHost(ctx, rec.Tenant, rec.ID)
	if err != nil || !rec.Deleting {
		return host, err
	}
	return r.unlessGone(ctx, host), nil
}

// Work is the target of a request about work that one host has begun, such as a build or an idempotent call.
// The host that first receives the request looks for the work. A host to which the request is forwarded serves it.
type Work struct {
	// Find returns the host that has the work, or "" if it finds none.
	Find func(context.Context) (host string, err error)
	// Otherwise is the target if no host has the work, or that host is lost.
	Otherwise Target
}

func (w Work) locate(ctx context.Context, r Router) (string, error) {
	if wasForwarded(ctx) {
		return "", nil
	}
	host, err := w.Find(ctx)
	if err != nil {
		return "", err
	}
	if r.unlessGone(ctx, host) != "" {
		return host, nil
	}
	return w.Otherwise.locate(ctx, r)
}

// NewSandbox is the target of a create. Its fields are those of the caller's request, and have not been validated.
type NewSandbox struct {
	Tenant string
	// Profile wins over Snapshot, and Snapshot over Template.
	Profile, Snapshot, Template string
	Volumes                     []string
	Isolation                   core.Isolation
	// WantedHost is the host that the caller has asked for, if any.
	WantedHost string
}

func (n NewSandbox) locate(ctx context.Context, r Router) (string, error) {
	if wasForwarded(ctx) {
		return "", nil // the host that forwarded the request has chosen this one
	}
	need, err := r.Needs.ofNew(ctx, n)
	if err != nil {
		return "", err
	}
	for _, name := range n.Volumes {
		volume, err := r.Needs.Records.Volume(ctx, n.Tenant, name)
		if err != nil {
			return "", err
		}
		if r.unlessGone(ctx, volume.Host) != "" {
			need = r.Needs.withVolume(ctx, need, volume)
		}
	}
	if !core.KVM.AtLeast(n.Isolation) {
		return "", nil // the name is no isolation's, and the create says so
	}
	need.Isolation = n.Isolation
	return r.Member.Place(ctx, need.On(n.WantedHost))
}
