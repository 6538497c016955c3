package writes

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cubby/internal/core"
	"cubby/internal/network/gateway/jar"
	"cubby/internal/network/gateway/web"
	"cubby/internal/storage/store"
	"cubby/internal/sys/seal"
)

// waitLimit bounds waits that should end at once. It only keeps a failure from hanging.
const waitLimit = 30 * time.Second

const boundSecret = "the-value-of-a-bound-secret"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitLimit); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func ruleList(texts ...string) (list []core.WriteRule) {
	for _, text := range texts {
		list = append(list, must(core.ParseWriteRule(text)))
	}
	return list
}

// rig has the gateway's HTTP server between a client and a site, with a real gate and a real store.
type rig struct {
	t        *testing.T
	database string
	store    *store.Store
	service  *Service
	gate     *Gate
	// address is where the guest connects, whatever the URL.
	address string

	mu       sync.Mutex
	received []string
	outcomes []core.ApprovalOutcome
}

var sandbox = core.Sandbox{ID: "sb-a", Tenant: "acme", Binding: core.Binding{Profile: "shop"}, Status: core.Running}

// newRig gives the rules to the sandbox's profile.
func newRig(t *testing.T, writes core.Writes) *rig {
	r := &rig{t: t, database: filepath.Join(t.TempDir(), "db")}
	r.store = must(store.Open(t.Context(), r.database))
	t.Cleanup(func() { check(t, r.store.Close()) })
	r.store.UseKey(must(seal.Parse([]byte(strings.Repeat("k", 32)))))
	check(t, r.store.Tenants.Put(t.Context(), core.Tenant{Name: sandbox.Tenant}))
	check(t, r.store.Sandboxes.Add(t.Context(), sandbox))
	r.start(writes)
	return r
}

// start begins with a new service, as a server does after a crash.
func (r *rig) start(writes core.Writes) {
	r.service = New(r.store, slog.New(slog.DiscardHandler))
	r.service.Observe(r)
	r.gate = r.service.Open(sandbox)
	r.t.Cleanup(r.gate.Close)
	r.setRules(writes)
	site := httptest.NewServer(http.HandlerFunc(r.answer))
	r.t.Cleanup(site.Close)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	r.address = listener.Addr().String()
	ctx, gate := r.t.Context(), r.gate
	var serving sync.WaitGroup
	serving.Go(func() {
		for guest, err := listener.Accept(); err == nil; guest, err = listener.Accept() {
			context.AfterFunc(ctx, func() { _ = guest.Close() }) // it may be closed already
			serving.Go(func() { siteBehind(gate, site.Listener.Addr().String()).ServePlain(ctx, guest, false) })
		}
	})
	r.t.Cleanup(func() {
		check(r.t, listener.Close())
		serving.Wait()
	})
}

func siteBehind(gate *Gate, address string) web.Site {
	dial := func(context.Context) (net.Conn, error) { return net.Dial("tcp", address) }
	return web.Site{
		Host: "shop.example", Port: "80", Conn: must(dial(context.Background())), Dial: dial, Writes: gate,
		Admit:      func(string) (func(), error) { return func() {}, nil },
		Secrets:    func() []web.Secret { return []web.Secret{{Name: "KEY", StandIn: "stand-in", Value: boundSecret}} },
		BasicLogin: func(bool) *web.BasicLogin { return nil }, Jar: func() *jar.Jar { return nil },
		Keep: func(web.Pass) bool { return true }, PendingReplies: new(web.PendingReplies), Note: func(bool, string) {},
	}
}

func (r *rig) setRules(writes core.Writes) {
	must(r.gate.SetRules(r.t.Context(), writes, core.SandboxWrites{}))
}

// answer is the site. It hangs up on a request for /flaky.
func (r *rig) answer(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body) // a cut body shows in what was received
	r.mu.Lock()
	r.received = append(r.received, strings.TrimSpace(request.Method+" "+request.RequestURI+" "+string(body)+request.Trailer.Get("X-Late")))
	r.mu.Unlock()
	if request.URL.Path == "/flaky" {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(http.StatusCreated)
}

func (r *rig) expectReceived(want ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.received, want) {
		r.t.Errorf("the site got %.200q, not %.200q", r.received, want)
	}
}

func (r *rig) Recorded(string, core.Write) {}
func (r *rig) Asked(core.Approval)         {}
func (r *rig) Answered(_ core.Approval, outcome core.ApprovalOutcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcomes = append(r.outcomes, outcome)
}

func (r *rig) awaitOutcomes(want ...core.ApprovalOutcome) {
	r.t.Helper()
	eventually(r.t, "the outcomes", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return slices.Equal(r.outcomes, want)
	})
}

// reply is what the guest gets. Its status is 0 if the request has failed.
type reply struct {
	status int
	text   string
}

func (r *rig) client() *http.Client {
	transport := &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, r.address)
	}}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: waitLimit}
}

// request takes a line such as "POST /cart", a form, and headers as names and values in turn.
func request(ctx context.Context, line, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	out := must(http.NewRequestWithContext(ctx, method, "http://shop.example"+path, strings.NewReader(body)))
	out.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		out.Header.Set(pair[0], pair[1])
	}
	return out
}

func do(client *http.Client, out *http.Request) reply {
	response, err := client.Do(out)
	if err != nil {
		return reply{0, err.Error()}
	}
	text, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return reply{0, err.Error()}
	}
	return reply{response.StatusCode, string(text)}
}

func (r *rig) send(line, body string, headers ...string) reply {
	return do(r.client(), request(r.t.Context(), line, body, headers...))
}

// hold sends a request, and returns once it waits for a person.
func (r *rig) hold(out *http.Request) (core.Approval, <-chan reply) {
	r.t.Helper()
	before := len(r.service.Approvals.List(sandbox.Tenant))
	answered, client := make(chan reply, 1), r.client()
	go func() { answered <- do(client, out) }()
	eventually(r.t, "a held request", func() bool { return len(r.service.Approvals.List(sandbox.Tenant)) > before })
	return r.service.Approvals.List(sandbox.Tenant)[before], answered
}

func (r *rig) decide(approval core.Approval, approve bool) error {
	return r.service.Approvals.Decide(r.t.Context(), sandbox.Tenant, approval.ID, Decision{Approve: approve, By: "Ann's key"})
}

func (r *rig) record() []core.Write {
	return must(r.service.List(r.t.Context(), sandbox.Tenant, sandbox.ID, 0, 100_000))
}

func expect(t *testing.T, got reply, status int, words string) {
	t.Helper()
	if got.status != status || !strings.Contains(got.text, words) {
		t.Errorf("got %d %.400q, want %d %q", got.status, got.text, status, words)
	}
}
