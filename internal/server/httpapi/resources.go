package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"cubby/client"
	"cubby/internal/core"
	"cubby/internal/fleet"
)

// resource is what a route is about. The fleet's router finds the host that has it.
type resource struct {
	// target names the resource of one request. The request's path values are set.
	target func(r *http.Request, tenant string) (fleet.Target, error)
	// hasHost is false if the resource is on no particular host. The repeat of an idempotent call then goes to the
	// host that took the first call.
	hasHost bool
	// access is set only for a sandbox.
	access fleet.Access
}

// aSandbox is the resource of a route under /v1/sandboxes/{id}. The access says whether the route wakes the sandbox.
// A route with fleet.RecordOnly must have no body, since a failed attempt to forward may have consumed the body.
func aSandbox(access fleet.Access) resource {
	sandbox := onItsHost(func(r *http.Request, tenant string) fleet.Target {
		wantedHost := r.URL.Query().Get("host")
		return fleet.Sandbox{Tenant: tenant, ID: r.PathValue("id"), Access: access, WantedHost: wantedHost}
	})
	sandbox.access = access
	return sandbox
}

var (
	// anyHost is for a route that needs only the database, or only the host that receives the request.
	anyHost = resource{target: func(*http.Request, string) (fleet.Target, error) { return fleet.AnyHost{}, nil }}

	aProfile = onItsHost(func(r *http.Request, tenant string) fleet.Target {
		return fleet.Profile{Tenant: tenant, Name: r.PathValue("profile")}
	})
	anInteractiveLogin = onItsHost(func(r *http.Request, _ string) fleet.Target {
		return fleet.InteractiveLogin{ID: r.PathValue("login")}
	})
	aVolume = onItsHost(func(r *http.Request, tenant string) fleet.Target {
		return fleet.Volume{Tenant: tenant, Name: r.PathValue("volume")}
	})
	aRecording = onItsHost(func(r *http.Request, tenant string) fleet.Target {
		return fleet.Recording{Tenant: tenant, ID: r.PathValue("recording"), Deleting: r.Method == http.MethodDelete}
	})

	newSandboxInBody  = resource{target: readNewSandbox}
	newSandboxInQuery = resource{target: func(r *http.Request, tenant string) (fleet.Target, error) {
		query := r.URL.Query()
		return fleet.NewSandbox{
			Tenant: tenant, Profile: query.Get("profile"), Snapshot: query.Get("from_snapshot"),
			Template: query.Get("template"),
		}, nil
	}}
)

func onItsHost(target func(r *http.Request, tenant string) fleet.Target) resource {
	return resource{
		hasHost: true,
		target:  func(r *http.Request, tenant string) (fleet.Target, error) { return target(r, tenant), nil },
	}
}

// workOn is the resource of a route about a build or a call. Find returns the host that has the work, or "".
func workOn(find func(*http.Request) (host string, err error)) resource {
	return onItsHost(func(r *http.Request, _ string) fleet.Target {
		return fleet.Work{Find: func(context.Context) (string, error) { return find(r) }, Otherwise: fleet.AnyHost{}}
	})
}

// readNewSandbox reads the body of a create, and puts the body back for the handler.
func readNewSandbox(r *http.Request, tenant string) (fleet.Target, error) {
	text, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if err != nil {
		return nil, err
	}
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(text), r.Body))
	var request client.CreateRequest
	if len(text) > 0 && json.Unmarshal(text, &request) != nil {
		return fleet.AnyHost{}, nil //nolint:nilerr // the handler says what is wrong with the body
	}
	return fleet.NewSandbox{
		Tenant: tenant, Profile: request.Profile, Snapshot: request.FromSnapshot, Template: request.Template,
		Volumes:   convertAll(request.Volumes, func(mount client.VolumeMount) string { return mount.Name }),
		Isolation: core.Isolation(request.RequireIsolation), WantedHost: request.Host,
	}, nil
}
