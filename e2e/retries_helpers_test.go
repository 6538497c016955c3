package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"cubby/client"
)

// lossyProxy stands between a client and the shared server.
type lossyProxy struct {
	*httptest.Server
	// toDrop is how many of the next replies to a POST are lost.
	toDrop atomic.Int32
	// posts counts the POSTs that have been passed on, and replays the replies that were marked as given before.
	posts, replays atomic.Int32
}

func newLossyProxy(t *testing.T) *lossyProxy {
	p, target := &lossyProxy{}, must(url.Parse(shared.URL))(t)
	p.Server = httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			if r.In.Method == http.MethodPost {
				p.posts.Add(1)
			}
		},
		ModifyResponse: func(reply *http.Response) error {
			if reply.Header.Get("Idempotent-Replayed") == "true" {
				p.replays.Add(1)
			}
			if reply.Request.Method == http.MethodPost && p.toDrop.Add(-1) >= 0 {
				return io.ErrUnexpectedEOF
			}
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	t.Cleanup(func() { p.CloseClientConnections(); p.Close() })
	return p
}

// losing returns a client of the proxy, and makes the proxy drop that many of the next replies to a POST.
func (p *lossyProxy) losing(t *testing.T, replies int32, key string, opts ...client.Option) *client.Client {
	p.toDrop.Store(replies)
	return must(client.New(p.URL, key, opts...))(t)
}

// postOnce makes a POST by hand, with an idempotency key.
func (s *server) postOnce(t *testing.T, key, call, path, body string) httpReply {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+path, strings.NewReader(body)))(t)
	request.Header = http.Header{"Authorization": {"Bearer " + key}, "Idempotency-Key": {call}}
	return doRequest(t, request)
}

func (s *server) abandon(t *testing.T, key, call string) {
	t.Helper()
	wantEqual(t, "abandoning "+call, s.send(t, key, http.MethodDelete, "/v1/calls/"+call, "").status, http.StatusNoContent)
}

func wantReplay(t *testing.T, again, first httpReply) {
	t.Helper()
	wantEqual(t, "the replay's status", again.status, first.status)
	wantEqual(t, "its type", again.header.Get("Content-Type"), first.header.Get("Content-Type"))
	wantEqual(t, "its body", again.body, first.body)
	wantEqual(t, "the marks", first.header.Get("Idempotent-Replayed")+","+again.header.Get("Idempotent-Replayed"), ",true")
}

// inBackground starts a call, and returns a function that waits for its error.
func inBackground(call func() error) (wait func() error) {
	ended := make(chan error, 1)
	go func() { ended <- call() }()
	return func() error { return <-ended }
}
