package httpapi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"cubby/internal/core"
	"cubby/internal/core/coretest"
	"cubby/internal/core/standalone"
	"cubby/internal/fleet"
	"cubby/internal/host"
	"cubby/internal/network/egress"
	"cubby/internal/network/writes"
)

// newTestServer returns an API that has its routes and its OpenAPI document, but nothing behind its handlers.
func newTestServer() *server {
	return New(Config{
		Host: &host.Host{}, Egress: &egress.Manager{Writes: writes.New(nil, nil)}, Fleet: standalone.Fleet{}, Router: fleet.NoRouter{},
	}).(*server)
}

// targetFor returns what the router is asked about a request of tenant "t".
func targetFor(t *testing.T, s *server, r *http.Request) fleet.Target {
	t.Helper()
	target, err := s.targetOf(r, core.Key{Tenant: "t"}, s.match(r).resource)
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func TestARequestNamesItsTarget(t *testing.T) {
	sandbox := func(access fleet.Access) fleet.Target { return fleet.Sandbox{Tenant: "t", ID: "sb-a", Access: access} }
	s := newTestServer()
	for request, want := range map[string]fleet.Target{
		"GET /v1/sandboxes/sb-a":              sandbox(fleet.RecordOnly),
		"DELETE /v1/sandboxes/sb-a":           sandbox(fleet.NoWake),
		"GET /v1/sandboxes/sb-a/thumbnail":    sandbox(fleet.NoWake),
		"POST /v1/sandboxes/sb-a/exec":        sandbox(fleet.Wakes),
		"POST /v1/sandboxes/sb-a/resume":      sandbox(fleet.Resumes),
		"POST /v1/sandboxes/sb-a/fork":        sandbox(fleet.SavedState),
		"POST /v1/sandboxes/sb-a/wake?host=b": fleet.Sandbox{Tenant: "t", ID: "sb-a", Access: fleet.Wakes, WantedHost: "b"},
		"GET /v1/profiles/shop":               fleet.AnyHost{},
		"POST /v1/profiles/shop/login":        fleet.Profile{Tenant: "t", Name: "shop"},
		"GET /v1/interactive-logins/il-a":     fleet.InteractiveLogin{ID: "il-a"},
		"GET /v1/volumes/data/export":         fleet.Volume{Tenant: "t", Name: "data"},
		"GET /v1/recordings/rec-a":            fleet.Recording{Tenant: "t", ID: "rec-a"},
		"DELETE /v1/recordings/rec-a":         fleet.Recording{Tenant: "t", ID: "rec-a", Deleting: true},
		"GET /v1/cdp?from_snapshot=s":         fleet.NewSandbox{Tenant: "t", Snapshot: "s"},
		"GET /openapi.json":                   fleet.AnyHost{},
	} {
		method, path, _ := strings.Cut(request, " ")
		if got := targetFor(t, s, httptest.NewRequest(method, path, nil)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s is about %#v", request, got)
		}
	}
}

func TestARepeatedCreateLooksForItsFirstCallAndKeepsItsBody(t *testing.T) {
	const text = `{"template": "base", "host": "b", "volumes": [{"name": "data"}]}`
	r := httptest.NewRequest(http.MethodPost, "/v1/sandboxes", strings.NewReader(text))
	r.Header.Set(idempotencyHeader, "once")
	work, _ := targetFor(t, newTestServer(), r).(fleet.Work)
	want := fleet.NewSandbox{Tenant: "t", Template: "base", WantedHost: "b", Volumes: []string{"data"}}
	if !reflect.DeepEqual(work.Otherwise, want) {
		t.Errorf("with no first call, it is about %#v", work.Otherwise)
	}
	if left, err := io.ReadAll(r.Body); err != nil || string(left) != text {
		t.Errorf("the handler gets %q: %v", left, err)
	}
}

func TestEachRouteOfASandboxGoesToThatSandbox(t *testing.T) {
	s := newTestServer()
	for path, item := range s.huma.OpenAPI().Paths {
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if op == nil {
				continue
			}
			access := s.routes[op.Method+" "+path].resource.access
			if strings.HasPrefix(path, "/v1/sandboxes/{id}") != (access != 0) {
				t.Errorf("%s has the wrong kind of resource", op.OperationID)
			}
			if access == fleet.RecordOnly && op.RequestBody != nil {
				t.Errorf("%s has a body, which a failed attempt to forward may consume", op.OperationID)
			}
		}
	}
}

func shapeOf[Request, Result any](t *testing.T, call fleet.Call[Request, Result]) string {
	return "# " + call.Name + "\n" + coretest.Shape[Request](t, "request") + coretest.Shape[Result](t, "result")
}

// Hosts of two releases work together, so a field may be added to a call, but none may change.
func TestCallsDoNotChange(t *testing.T) {
	coretest.Golden(t, "testdata/calls.txt", shapeOf(t, loadCall)+shapeOf(t, buildsCall)+shapeOf(t, recordCall)+shapeOf(t, approvalsCall))
}
