package httpapi

import (
	"context"
	"net/http"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
)

// Fleet is what the API needs of the other hosts.
type Fleet interface {
	fleet.Transport
	// Elsewhere reports whether the host that a record names is another host than this one.
	Elsewhere(host string) bool
	// ShownHost returns the name that clients see for the host in a sandbox's record.
	ShownHost(recorded string) string
	// CheckWantedHost refuses a request that asks for a host which cannot exist.
	CheckWantedHost(name string) error
	// ListHosts returns the hosts by name. A server that is by itself has none.
	ListHosts(ctx context.Context) ([]core.Host, error)
	SetDraining(ctx context.Context, name string, draining bool) error
	ForgetHost(ctx context.Context, name string) error
}

// Router chooses the host that serves a request, and passes the request on.
type Router interface {
	// Route returns the other host that must serve a request, or "" for this host.
	Route(ctx context.Context, target fleet.Target) (host string, err error)
	// Forward has that host answer. After an error, nothing has been written to w.
	Forward(w http.ResponseWriter, r *http.Request, host, origin string) error
}

// The calls that this package makes between hosts. testdata/calls.txt pins their form.
var (
	// loadCall returns a host's load, as the given API key may see it.
	loadCall = fleet.Call[core.Key, client.HostLoad]{Name: "load"}
	// buildsCall returns the given tenant's builds on a host.
	buildsCall = fleet.Call[string, []client.Build]{Name: "builds"}
	// approvalsCall returns the given tenant's requests that a host holds for a person.
	approvalsCall = fleet.Call[string, []core.Approval]{Name: "approvals"}
	// recordCall has a host start to record one of its sandboxes.
	recordCall = fleet.Call[core.Sandbox, core.Recording]{Name: "record"}
)

// forward has another host answer a request, if the router chooses one. If it returns false and no error, the request
// is this host's to serve.
func forward(router Router, r *http.Request, target fleet.Target) (forwarded bool, err error) {
	host, err := router.Route(r.Context(), target)
	if err != nil || host == "" {
		return false, err
	}
	e := exchangeOf(r.Context())
	if e.body != nil {
		e.body.account = nil // the body is streamed, not held
	}
	err = router.Forward(e, r, host, e.origin)
	if err == nil {
		e.body = nil // the other host has dealt with the rest of the body, and the proxy may still be reading it
		return true, nil
	}
	if sandbox, ok := target.(fleet.Sandbox); ok && sandbox.Access == fleet.RecordOnly {
		return false, nil
	}
	return false, err
}

// tokenTarget is the target of a proxy URL or a live link. Only the host that has the sandbox checks the token, so
// nothing is woken or moved for the request until then.
func tokenTarget(id string) fleet.Target {
	if core.IsInteractiveLoginID(id) {
		return fleet.InteractiveLogin{ID: id}
	}
	return fleet.Sandbox{ID: id, Access: fleet.NoWake}
}
