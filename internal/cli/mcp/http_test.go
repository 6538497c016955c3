package mcp

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cubby/e2e/fixture"
	"cubby/internal/cli/fakeapi"
)

const token = "0123456789abcdef"

type withToken struct{}

func (withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	return http.DefaultTransport.RoundTrip(r)
}

func (r *rig) listen(t *testing.T, idle time.Duration) (transport *sdk.StreamableClientTransport, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r.On("GET "+browser+"downloads", fakeapi.Reply(nil))
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() {
		served <- ServeHTTP(ctx, r.config, listener, HTTPOptions{Token: token, MaxSessions: 2, IdleTimeout: idle})
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		r.Must(<-served)
	})
	t.Cleanup(stop)
	return &sdk.StreamableClientTransport{Endpoint: "http://" + listener.Addr().String() + Path, HTTPClient: &http.Client{Transport: withToken{}}, MaxRetries: -1}, stop
}

func send(t *testing.T, method, url, body string, headers map[string]string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	request.Host = headers["Host"]
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.Status + " " + string(text)
}

func TestHTTPRunsNoToolOutsideASession(t *testing.T) {
	r := newRig(t)
	transport, _ := r.listen(t, time.Hour)
	const (
		plain     = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"downloads"}}`
		stateless = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"downloads","_meta":{` +
			`"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`
	)
	for _, c := range []struct {
		body    string
		headers map[string]string
		want    string
	}{
		{plain, map[string]string{"Authorization": ""}, "401 "},
		{plain, map[string]string{"Authorization": "Bearer " + token + "0"}, "401 "},
		{plain, map[string]string{"Origin": "https://site.example"}, "403 "},
		{plain, map[string]string{"Host": "rebound.example"}, "403 "},
		{plain, map[string]string{sessionHeader: "unknown"}, "404 "},
		{plain + strings.Repeat(" ", maxMessageBytes), nil, "413 "},
		{plain, nil, "invalid during session initialization"},
		{stateless, nil, `"supported":["2025-11-25"`},
		{stateless, map[string]string{"Mcp-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "downloads"}, `"supported":["2025-11-25"`},
	} {
		expect(t, send(t, http.MethodPost, transport.Endpoint, c.body, c.headers), c.want)
	}
	if r.launched.Load() != 0 {
		t.Error("a sandbox was made")
	}
}

func TestHTTPSessionsAreCountedAndEndWithTheirCalls(t *testing.T) {
	r := newRig(t)
	began, ended := r.hang()
	transport, stop := r.listen(t, time.Hour)
	first, second := connect(t, transport), connect(t, transport)
	if _, err := dial(t, transport); err == nil || !strings.Contains(err.Error(), "--max-sessions") {
		t.Errorf("a third session: %v", err)
	}
	call(t, second, "downloads", nil)
	callInBackground(t.Context(), first, "tabs")
	<-began
	expect(t, send(t, http.MethodDelete, transport.Endpoint, "", map[string]string{sessionHeader: first.ID()}), "204 ")
	<-ended
	if r.launched.Load() != 2 || r.destroyed.Load() != 1 {
		t.Errorf("launched %d, destroyed %d", r.launched.Load(), r.destroyed.Load())
	}
	callInBackground(t.Context(), connect(t, transport), "tabs")
	<-began
	if stop(); r.destroyed.Load() != 3 {
		t.Errorf("destroyed %d of 3", r.destroyed.Load())
	}
}

func TestAnIdleHTTPSessionLosesItsSandbox(t *testing.T) {
	r := newRig(t)
	transport, _ := r.listen(t, 200*time.Millisecond)
	// On a busy machine, a session may be idle before its first call.
	fixture.Eventually(t, "a call is made", func() bool {
		model, err := dial(t, transport)
		if err == nil {
			t.Cleanup(func() { _ = model.Close() }) // the server has ended it
			_, err = model.CallTool(t.Context(), &sdk.CallToolParams{Name: "downloads"})
		}
		return err == nil
	})
	fixture.Eventually(t, "it is destroyed", func() bool { return r.destroyed.Load() == 1 })
}
