package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/core/standalone"
	"cubby/internal/fleet"
	"cubby/internal/host"
	"cubby/internal/host/records"
	"cubby/internal/network/egress"
	"cubby/internal/network/writes"
	"cubby/internal/server/auth"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// fakeRouter sends every request to one host, and notes what it was asked.
type fakeRouter struct {
	host       string
	forwardErr error
	asked      []fleet.Target
}

func (f *fakeRouter) Route(ctx context.Context, target fleet.Target) (string, error) {
	f.asked = append(f.asked, target)
	return f.host, context.Cause(ctx)
}

func (f *fakeRouter) Forward(w http.ResponseWriter, _ *http.Request, _, _ string) error {
	if f.forwardErr == nil {
		w.WriteHeader(http.StatusTeapot)
	}
	return f.forwardErr
}

// testAPI is an API on loopback with real credentials and no sandboxes.
type testAPI struct {
	*httptest.Server
	bearer http.Header
	secret string
	keys   *auth.Keys
	store  *store.Store
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startAPI(t *testing.T, router Router) testAPI {
	t.Helper()
	dataKey, err := seal.Parse([]byte(strings.Repeat("k", 32)))
	check(t, err)
	database, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "cubby.db"))
	check(t, err)
	t.Cleanup(func() { check(t, database.Close()) })
	database.UseKey(dataKey)
	credentials := auth.New(auth.Config{Store: database, DataKey: dataKey, Fleet: standalone.Fleet{}})
	_, secret, err := credentials.Keys.Create(t.Context(), core.Key{Tenant: "acme"})
	check(t, err)
	served := httptest.NewServer(New(Config{
		Host:   &host.Host{Records: records.New(t.Context(), records.Config{Store: database})},
		Egress: &egress.Manager{Store: database, Writes: writes.New(database, slog.New(slog.DiscardHandler))},
		Store:  database, Auth: credentials, Fleet: standalone.Fleet{}, Router: router,
		Logger: slog.New(slog.DiscardHandler), Observe: func(string, int, time.Duration) {},
	}))
	t.Cleanup(served.Close)
	return testAPI{Server: served, bearer: http.Header{"Authorization": {"Bearer " + secret}}, secret: secret, keys: credentials.Keys, store: database}
}

// expect sends a request such as "GET /v1/me", and checks the status of the reply.
func (a testAPI) expect(t *testing.T, status int, request string, header http.Header, text string) (http.Header, []byte) {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(t.Context(), method, a.URL+path, strings.NewReader(text))
	check(t, err)
	maps.Copy(r.Header, header)
	response, err := a.Client().Do(r)
	check(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode != status {
		t.Fatalf("%s gave %d, not %d: %s", request, response.StatusCode, status, content)
	}
	return response.Header, content
}

func TestEachRouteTakesOnlyItsCredentials(t *testing.T) {
	api := startAPI(t, fleet.NoRouter{})
	api.expect(t, http.StatusOK, "GET /healthz", nil, "")
	api.expect(t, http.StatusMethodNotAllowed, "POST /healthz", nil, "")
	api.expect(t, http.StatusUnauthorized, "GET /v1/me", nil, "")
	api.expect(t, http.StatusUnauthorized, "GET /openapi.json", nil, "")
	api.expect(t, http.StatusOK, "GET /v1/me", api.bearer, "")
	api.expect(t, http.StatusForbidden, "GET /v1/keys", api.bearer, "")
	api.expect(t, http.StatusNotImplemented, "POST /v1/sandboxes/sb-a/repl", api.bearer, "")
	api.expect(t, http.StatusUnauthorized, "GET /v1/me?token="+api.secret, nil, "")
	api.expect(t, http.StatusUnauthorized, "GET /v1/sandboxes/sb-a/cdp?token="+api.secret, nil, "")
	// The key is accepted, and the handler then wants a WebSocket.
	api.expect(t, http.StatusBadRequest, "GET /v1/cdp?token="+api.secret, nil, "")
}

// signIn returns the headers that a signed-in browser sends by itself, and the proof that the console's script adds.
func (a testAPI) signIn(t *testing.T) (browser http.Header, proof string) {
	t.Helper()
	browser = http.Header{"Origin": {a.URL}}
	header, content := a.expect(t, http.StatusCreated, "POST /console/session", browser, `{"key": "`+a.secret+`"}`)
	var signedIn struct{ Proof string }
	check(t, json.Unmarshal(content, &signedIn))
	cookie, _, _ := strings.Cut(header.Get("Set-Cookie"), ";")
	browser.Set("Cookie", cookie)
	return browser, signedIn.Proof
}

func TestAConsoleSessionWorksUntilItIsSignedOut(t *testing.T) {
	api := startAPI(t, fleet.NoRouter{})
	browser, proof := api.signIn(t)
	api.expect(t, http.StatusUnauthorized, "GET /v1/me", browser, "")
	api.expect(t, http.StatusOK, "GET /v1/me?proof="+proof, browser, "")
	browser.Set("Cubby-Proof", proof)
	api.expect(t, http.StatusForbidden, "POST /v1/console-links", browser, "")
	api.expect(t, http.StatusNoContent, "DELETE /console/session", browser, "")
	api.expect(t, http.StatusUnauthorized, "GET /v1/me", browser, "")
}

// emptyBody is a request's body that calls its function when the server reads it.
type emptyBody func()

func (onRead emptyBody) Read([]byte) (int, error) {
	onRead()
	return 0, io.EOF
}

func TestASignOutCutsARequestWhoseBodyIsStillArriving(t *testing.T) {
	api := startAPI(t, &fakeRouter{host: "there"})
	browser, proof := api.signIn(t)
	browser.Set("Cubby-Proof", proof)
	api.expect(t, http.StatusTeapot, "POST /v1/sandboxes", browser, "{}")

	signOut := func() { api.expect(t, http.StatusNoContent, "DELETE /console/session", browser, "") }
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, api.URL+"/v1/sandboxes", emptyBody(signOut))
	request.Header = browser.Clone()
	response := httptest.NewRecorder()
	api.Config.Handler.ServeHTTP(response, request)
	if response.Code != http.StatusUnauthorized {
		t.Errorf("the create gave %d, not 401", response.Code)
	}
}

func TestRequestsAreForwardedToTheRoutersHost(t *testing.T) {
	router := &fakeRouter{host: "there"}
	api := startAPI(t, router)
	api.expect(t, http.StatusUnauthorized, "POST /v1/sandboxes/sb-a/exec", nil, "{}")
	api.expect(t, http.StatusTeapot, "POST /v1/sandboxes/sb-a/exec", api.bearer, "{}")
	api.expect(t, http.StatusTeapot, "GET /proxy/sb-b/80/token/", nil, "")
	api.expect(t, http.StatusTeapot, "GET /live/il-c/socket", nil, "")
	api.Close()
	want := []fleet.Target{
		fleet.Sandbox{Tenant: "acme", ID: "sb-a", Access: fleet.Wakes},
		fleet.Sandbox{ID: "sb-b", Access: fleet.NoWake},
		fleet.InteractiveLogin{ID: "il-c"},
	}
	if !reflect.DeepEqual(router.asked, want) {
		t.Errorf("the router was asked about %#v", router.asked)
	}
}

func TestOnlyARequestForTheRecordIsServedHereWhenItsHostIsDown(t *testing.T) {
	router := &fakeRouter{host: "there", forwardErr: core.Errorf(core.CodeNotReady, "down")}
	ctx := context.WithValue(t.Context(), exchangeKey{}, &exchange{})
	r := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
	for access, want := range map[fleet.Access]error{fleet.RecordOnly: nil, fleet.NoWake: router.forwardErr} {
		if forwarded, err := forward(router, r, fleet.Sandbox{Access: access}); forwarded || !errors.Is(err, want) {
			t.Errorf("with access %d: forwarded %v, error %v", access, forwarded, err)
		}
	}
}
